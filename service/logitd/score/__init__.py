"""`logitd score`: a prediction for each message of a topic, written to another topic."""
