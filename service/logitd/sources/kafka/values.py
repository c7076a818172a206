"""Records as messages that the decoder can read."""

from collections.abc import Callable
from threading import Event

from logitd.faults import Refusal, Unavailable
from logitd.messages import Messages, syntax_of
from logitd.outcomes import Outcome
from logitd.settings.input import TABLE_FORMATS
from logitd.settings.model import Settings
from logitd.sources.kafka.errors import Backoff
from logitd.sources.kafka.records.records import END, OFFSET, OWNER, START, TIES, TIME, Records
from logitd.sources.kafka.registry import SchemaRegistry


class Stopped(Exception):
    """A stop was asked for while the Schema Registry was away."""


class ValueReader:
    """Reads values in the topic's --format. It waits for a Schema Registry that is away."""

    def __init__(self, settings: Settings) -> None:
        if settings.format in TABLE_FORMATS:
            raise Refusal(
                f"a topic cannot hold --format {settings.format}; `logitd produce` sends such files as JSON"
            )
        self.is_waiting = False
        self._syntax = syntax_of(settings.format)
        self._convert = _avro_to_json(settings) if settings.format == "avro" else None
        self._backoff = Backoff("waiting")

    def messages(self, records: Records, stop: Event) -> Messages:
        messages = self._unconverted(records)
        while self._convert:
            try:
                converted = self._convert(messages)
            except Unavailable as cause:
                self.is_waiting = True
                if stop.wait(self._backoff.record_failure(cause)):
                    raise Stopped from None
            else:
                self.is_waiting = False
                self._backoff.reset()
                return converted
        return messages

    def _unconverted(self, records: Records) -> Messages:
        starts, ends, offsets, owners = records.columns[[START, END, OFFSET, OWNER]]
        (empty,) = (starts == ends).nonzero()
        not_null = empty[records.data[starts[empty] - 1] == 0]  # the length before a tombstone is -1
        return Messages(
            records.data,
            starts,
            ends,
            offsets,
            owners,
            records.partitions,
            self._syntax,
            refused=dict.fromkeys(not_null.tolist(), Outcome.MALFORMED.name),
            stamps=records.columns[TIME : TIES + 1],
            raw=records,
        )


def _avro_to_json(settings: Settings) -> Callable[[Messages], Messages]:
    try:
        from logitd.sources.kafka.avro import AvroToJson
    except ImportError:
        raise Refusal('--format avro needs fastavro: pip install ".[avro]"') from None
    return AvroToJson(SchemaRegistry(settings))
