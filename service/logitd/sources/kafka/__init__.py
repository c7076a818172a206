"""Reading a Kafka topic exactly once, and writing to one."""
