from logitd.cli import main

main()
