"""Records as messages that the decoder can read."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from threading import Event

import numpy as np

from logitd.faults import Refusal, Stopped, Unavailable
from logitd.messages import Messages, syntax_of
from logitd.outcomes import Outcome
from logitd.settings.input import SCHEMA_FORMATS, TABLE_FORMATS
from logitd.settings.model import Settings
from logitd.sources.kafka.errors import Backoff
from logitd.sources.kafka.records.records import END, START, Records
from logitd.sources.kafka.schemas.frames import is_framed

_BINARY = re.compile(rb"[\x00-\x08\x0e-\x1f]")


class ValueReader:
    """Reads one topic's values in its --format. It waits for a Schema Registry that is away."""

    def __init__(self, settings: Settings, type_setting: str = "message_type") -> None:
        if settings.format in TABLE_FORMATS:
            raise Refusal(
                f"a topic cannot hold --format {settings.format}; `logitd produce` sends such files as JSON"
            )
        self.is_waiting = False
        self._syntax = syntax_of(settings.format)
        self._backoff = Backoff("waiting")
        self._read: Callable[[Records], Messages] = self._as_text
        if settings.format in SCHEMA_FORMATS:
            from logitd.sources.kafka.schemas.reader import SchemaReader  # kept out of start-up

            self._read = SchemaReader(settings, type_setting).first_as_json

    def runs(self, records: Records, stop: Event) -> Iterator[Messages]:
        """All of them, in one run or more."""
        while True:
            yield (messages := self.first_run(records, stop))
            if not (records := records[len(messages.offsets) :]):
                return

    def first_run(self, records: Records, stop: Event) -> Messages:
        """As many as make a run. Avro and Protobuf can grow manyfold as they are read."""
        while True:
            try:
                messages = self._read(records)
            except Unavailable as cause:
                self.is_waiting = True
                if stop.wait(self._backoff.record_failure(cause)):
                    raise Stopped from None
            else:
                self.is_waiting = False
                self._backoff.reset()
                return messages

    def _as_text(self, records: Records) -> Messages:
        messages = records.messages()
        empty = np.flatnonzero((messages.starts == messages.ends) & ~records.tombstones())
        return replace(
            messages,
            syntax=self._syntax,
            refused=dict.fromkeys(empty.tolist(), Outcome.MALFORMED.name),
            why_malformed=lambda index: _why_not_text(records, index),
        )


def _why_not_text(records: Records, index: int) -> str | None:
    start, end = records.columns[[START, END], index]
    value = records.data[start:end].tobytes()  # less any frame, if it was read as JSON
    if value.startswith(b'{"'):
        return None
    if is_framed(records.record(index)):
        return (
            "it has a Schema Registry frame, and looks like Avro or Protobuf; "
            "set --format avro or --format protobuf, with --schema-registry-url"
        )
    if _BINARY.search(value):
        return "it is binary; if it is bare Protobuf, set --format protobuf and --descriptor-set"
    return None
