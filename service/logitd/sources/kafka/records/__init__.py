"""From the bytes of record batches to the spans of their values."""
