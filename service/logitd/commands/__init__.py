"""One module a command, each with a `main(settings, files)` that returns the exit code."""
