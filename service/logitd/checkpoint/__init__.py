"""The model and its place in the stream, kept together on disk."""
