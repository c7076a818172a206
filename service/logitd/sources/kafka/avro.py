"""Avro in Schema Registry framing, turned into JSON. Each message is read by the schema that wrote it."""

import dataclasses
import functools
from collections.abc import Callable
from io import BytesIO
from typing import Any, cast

import numpy as np
import orjson
from fastavro import schemaless_reader
from fastavro.schema import SchemaParseException

from logitd.messages import Messages
from logitd.outcomes import Outcome
from logitd.sources.kafka.avro_schemas import VALUE, parsed
from logitd.sources.kafka.errors import log
from logitd.sources.kafka.records.records import END, START, TAIL, Records, headers
from logitd.sources.kafka.registry import SchemaRegistry, schema_id

_FRAME_SIZES = {b"\x00": 5, b"\x01": 17}  # a schema's id, or its GUID
_MOST_NAMED = 20


class AvroToJson:
    def __init__(self, registry: SchemaRegistry) -> None:
        self._registry = registry
        self._named: set[bytes] = set()  # the schemas that the log has said cannot be read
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
        hints = dict.fromkeys(refused, "it is not Avro in Confluent's framing, by a schema that can be read")
        return dataclasses.replace(
            messages, data=joined, starts=ends - sizes, ends=ends, refused=refused, hints=hints
        )

    def _find(self, frame: bytes) -> Any:
        if len(frame) != _FRAME_SIZES.get(frame[:1]):
            return None
        try:
            return self._schema(frame)
        except (LookupError, ValueError, TypeError, SchemaParseException) as error:
            if frame not in self._named and len(self._named) < _MOST_NAMED:
                self._named.add(frame)
                cause = f"{type(error).__name__}: {str(error)[:200]}"
                log.warning(
                    "the messages of schema %s are rejected, since it cannot be read (%s)",
                    schema_id(frame),
                    cause,
                )
            return None

    def _load(self, frame: bytes) -> Any:
        return parsed(self._registry.avro_schemas(frame))


@functools.lru_cache(64)
def _frame_in_headers(encoded: bytes) -> bytes | None:
    return dict(headers(encoded)).get("__value_schema_id")


def _to_json(stream: BytesIO, schema: Any) -> bytes | None:
    if schema is None:
        return None
    try:
        text = orjson.dumps(cast(Any, schemaless_reader(stream, schema))[VALUE], _as_hex)
    except Exception:  # fastavro raises whatever the bytes lead it into
        return None
    return None if stream.read(1) else text


def _as_hex(value: bytes) -> str:
    """The prefix keeps them from passing for a number."""
    return "0x" + value.hex()
