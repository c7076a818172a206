"""What a person sees of a worker: metrics, logs and the live page."""
