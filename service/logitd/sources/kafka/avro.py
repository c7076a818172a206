"""Avro in Schema Registry framing, turned into JSON. Each message is read by the schema that wrote it."""

import dataclasses
import functools
from collections.abc import Callable
from decimal import Decimal
from io import BytesIO
from typing import Any

import numpy as np
import orjson
from fastavro import parse_schema, schemaless_reader
from fastavro.schema import SchemaParseException

from logitd.messages import Messages
from logitd.outcomes import Outcome
from logitd.sources.kafka.records.records import END, START, TAIL, Records, headers
from logitd.sources.kafka.registry import SchemaRegistry

_FRAME_SIZES = {b"\x00": 5, b"\x01": 17}  # a schema's id, or its GUID


class AvroToJson:
    def __init__(self, registry: SchemaRegistry) -> None:
        self._registry = registry
        self._schema: Callable[[bytes], Any] = functools.lru_cache(1024)(self._load)

    def __call__(self, messages: Messages) -> Messages:
        """The messages as JSON. Raises `Unavailable` while the registry is."""
        records: Records = messages.raw
        data = records.data.data
        refused = dict(messages.refused)
        texts = [b""] * len(records)
        schemas: dict[bytes, Any] = {}  # holds the unknown ones too, but only for this run
        spans = records.columns[[START, END, TAIL]].T.tolist()
        for index, (start, end, tail) in enumerate(spans):
            if start == end:
                continue
            stream = BytesIO(data[start:end])
            frame = _frame_in_headers(bytes(data[end:tail])) if tail - end > 1 else None
            frame = frame or stream.read(17 if data[start] == 1 else 5)
            if frame not in schemas:
                schemas[frame] = self._find(frame)
            if text := _to_json(stream, schemas[frame]):
                texts[index] = text
            else:
                refused[index] = Outcome.MALFORMED.name
        sizes = np.fromiter(map(len, texts), np.int64, len(texts))
        ends = sizes.cumsum()
        joined = np.frombuffer(bytearray().join(texts), np.uint8)
        return dataclasses.replace(messages, data=joined, starts=ends - sizes, ends=ends, refused=refused)

    def _find(self, frame: bytes) -> Any:
        try:
            return self._schema(frame) if len(frame) == _FRAME_SIZES.get(frame[:1]) else None
        except (LookupError, ValueError, SchemaParseException):
            return None

    def _load(self, frame: bytes) -> Any:
        named: dict[str, Any] = {}
        return [
            parse_schema(_without_logical_types(schema), named)
            for schema in self._registry.avro_schemas(frame)
        ][-1]


@functools.lru_cache(64)
def _frame_in_headers(encoded: bytes) -> bytes | None:
    return dict(headers(encoded)).get("__value_schema_id")


def _to_json(stream: BytesIO, schema: Any) -> bytes | None:
    if schema is None:
        return None
    try:
        text = orjson.dumps(schemaless_reader(stream, schema), _json_default)
    except Exception:  # fastavro raises whatever the bytes lead it into
        return None
    return None if stream.read(1) else text


def _without_logical_types(schema: Any) -> Any:
    """Only decimal is kept, so that a time stays a number and a UUID a string."""
    if isinstance(schema, list):
        return [_without_logical_types(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: value if key == "default" else _without_logical_types(value)
        for key, value in schema.items()
        if key != "logicalType" or value == "decimal"
    }


def _json_default(value: Decimal | bytes) -> float | str:
    """A decimal as a float, and bytes as hex, whose prefix keeps them from passing for a number."""
    return float(value) if isinstance(value, Decimal) else "0x" + value.hex()
