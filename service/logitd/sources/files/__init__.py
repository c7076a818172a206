"""Files and standard input, in every format, as runs of messages."""
