"""Reading each Avro or Protobuf message by the schema that wrote it."""

import importlib
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from logitd.faults import Refusal
from logitd.messages import Messages
from logitd.outcomes import Outcome
from logitd.settings.model import Settings, flag
from logitd.sources.kafka.errors import log
from logitd.sources.kafka.records.records import END, Records
from logitd.sources.kafka.schemas.frames import frames_of, message_indexes, schema_id
from logitd.sources.kafka.schemas.plan import NO_NODE, Node, Plan
from logitd.sources.kafka.schemas.registry import SchemaRegistry
from logitd.sources.kafka.schemas.transcoder import Transcoder

_LIBRARIES = {"avro": "fastavro", "protobuf": "google.protobuf"}
_MOST_SCHEMAS = 1024  # that are remembered
_MOST_NAMED = 20
_NO_FRAME = {
    "avro": "it has no Schema Registry frame, so it is not Avro as Confluent's serializers write it",
    "protobuf": "it has no Schema Registry frame; if it is bare Protobuf, set --descriptor-set",
}


class _Schema(NamedTuple):
    root: int  # in the plan; NO_NODE if its messages cannot be read
    hint: str  # for one that is malformed


class SchemaReader:
    """`type_setting` is the setting that names the type of the topic's bare Protobuf messages."""

    def __init__(self, settings: Settings, type_setting: str) -> None:
        self._format = settings.format or ""
        _check_settings(settings)
        self._registry = SchemaRegistry(settings) if settings.schema_registry_url else None
        self._bare = _bare_type(settings, type_setting)
        self._transcoder = Transcoder(self._format)
        self._plan = Plan()
        self._schemas: dict[bytes, _Schema] = {}  # by frame; an unknown one is asked for again
        self._named: set[bytes] = set()  # those that the log has said cannot be read

    def first_as_json(self, records: Records) -> Messages:
        """The first few megabytes of them. Raises `Unavailable` while the registry is."""
        if len(self._schemas) > _MOST_SCHEMAS:
            self._plan, self._schemas = Plan(), {}
        frames = frames_of(records, has_indexes=self._format == "protobuf")
        schemas = [self._schemas.get(frame) or self._load(frame) for frame in frames.distinct]
        roots = np.array([schema.root for schema in schemas], np.int64)[frames.which]
        is_tombstone = records.tombstones()
        roots[is_tombstone] = NO_NODE
        text, bounds, faults = self._transcoder.texts(
            self._plan, records.data, frames.starts, records.columns[END].copy(), roots
        )
        count = len(faults)
        faults[((roots == NO_NODE) & ~is_tombstone)[:count]] = Outcome.MALFORMED
        return replace(
            records[:count].messages(),
            data=text,
            starts=bounds[:-1],
            ends=bounds[1:],
            refused={index: Outcome(faults[index]).name for index in faults.nonzero()[0].tolist()},
            why_malformed=lambda index: schemas[frames.which[index]].hint,
        )

    def _load(self, frame: bytes) -> _Schema:
        if not frame:
            if not self._bare:
                return _Schema(NO_NODE, _NO_FRAME[self._format])
            name, root = self._bare
            return self._add(frame, root, f"it is not a Protobuf message of the type {name}")
        if not self._registry:
            return _Schema(NO_NODE, "it has a Schema Registry frame; set --schema-registry-url")
        name = f"schema {schema_id(frame)}"
        try:
            root = self._root(self._registry.schemas(schema_id(frame)), frame)
            return self._add(frame, root, f"it does not match {name}, which its frame names")
        except (LookupError, ValueError, TypeError, OverflowError, RecursionError) as error:
            cause = f"{name} cannot be read: {str(error)[:200]}"
        if frame not in self._named and len(self._named) < _MOST_NAMED:
            self._named.add(frame)
            log.warning("messages are rejected, since their %s", cause)
        return _Schema(NO_NODE, f"its {cause}")

    def _add(self, frame: bytes, root: Node, hint: str) -> _Schema:
        self._schemas[frame] = _Schema(self._plan.add(root), hint)
        return self._schemas[frame]

    def _root(self, schemas: list[tuple[str, str]], frame: bytes) -> Node:
        if self._format == "avro":
            from logitd.sources.kafka.schemas.avro_plan import avro_root

            return avro_root([schema for _, schema in schemas])
        from logitd.sources.kafka.schemas.descriptors import registered_type
        from logitd.sources.kafka.schemas.protobuf_plan import protobuf_root

        return protobuf_root(registered_type(schemas, message_indexes(frame)))


def _check_settings(settings: Settings) -> None:
    format = settings.format or ""
    try:
        importlib.import_module(_LIBRARIES[format])
    except ImportError:
        raise Refusal(f'--format {format} needs an extra: pip install ".[{format}]"') from None
    if not (settings.schema_registry_url or settings.descriptor_set):
        other = ", or --descriptor-set for bare messages" * (format == "protobuf")
        raise Refusal(f"--format {format} needs --schema-registry-url{other}")


def _bare_type(settings: Settings, setting: str) -> tuple[str, Node] | None:
    if not settings.descriptor_set:
        return None
    from logitd.sources.kafka.schemas.descriptors import type_in_file
    from logitd.sources.kafka.schemas.protobuf_plan import protobuf_root

    found = type_in_file(settings.descriptor_set, getattr(settings, setting), flag(setting))
    return found.full_name, protobuf_root(found)
