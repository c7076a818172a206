"""Avro and Protobuf, written out as JSON by their schemas.

fastavro and protobuf parse the schemas. The messages are read by a kernel, since those two make a Python object of
every value, and since the libraries that read straight into Arrow hang on some damaged messages, and refuse or drop
recursive types.
"""
