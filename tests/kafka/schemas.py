"""Helpers for topics with schemas."""

import io
import json

import fastavro
from confluent_kafka.schema_registry import header_schema_id_serializer

IN_HEADER = {"schema.id.serializer": header_schema_id_serializer}


def record(name="Click", **fields):
    return json.dumps(
        {"type": "record", "name": name, "fields": [{"name": k, "type": v} for k, v in fields.items()]}
    )


def encoded(schema, value):
    fastavro.schemaless_writer(stream := io.BytesIO(), json.loads(schema), value)
    return stream.getvalue()


def parsed(reading):
    return [json.loads(value) for value in reading.values]
