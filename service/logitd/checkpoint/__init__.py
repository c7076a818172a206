"""A model and its place in the stream, saved together: the schema, the file, and where files are kept."""
