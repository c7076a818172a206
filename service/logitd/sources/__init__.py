"""Where messages come from: Kafka, files and the demo stream, behind one protocol."""
