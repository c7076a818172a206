"""The worker's learning, for use from Python."""
