"""Watching the data itself: each common field, in examples and in requests."""
