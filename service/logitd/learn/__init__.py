"""From rows to weights. Knows nothing of Kafka, JSON, files or HTTP."""
