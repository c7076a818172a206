"""From bytes to labels, 64-bit keys and values. Holds no model state."""
