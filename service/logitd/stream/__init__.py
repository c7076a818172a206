"""Keeping account of the stream: reading ahead, bad messages, and what guards the model from them."""
