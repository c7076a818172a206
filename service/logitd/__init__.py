"""Online logistic regression from a Kafka topic."""
