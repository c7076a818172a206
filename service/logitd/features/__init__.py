"""From keys to columns, and from numbers to scaled values."""
