"""A Kafka topic as a source. All waiting on the network is done by other threads, so stopping is quick."""

from collections.abc import Callable, Iterator, Sequence
from threading import Event

from logitd.faults import Refusal
from logitd.messages import Messages, Position, syntax_of
from logitd.settings.input import TABLE_FORMATS
from logitd.settings.model import Settings
from logitd.sources.kafka.commits import Committer
from logitd.sources.kafka.dead_letters import DeadLetters
from logitd.sources.kafka.fetcher import Fetched
from logitd.sources.kafka.inbox import Inbox
from logitd.sources.kafka.records.runs import runs
from logitd.sources.kafka.registry import Registry
from logitd.sources.kafka.supervisor import Supervisor
from logitd.sources.kafka.wire.cluster import required_topic
from logitd.sources.protocol import Rejection, Source


class KafkaSource(Source):
    kind = "kafka"

    def __init__(self, settings: Settings) -> None:
        required_topic(settings)
        if settings.format in TABLE_FORMATS:
            raise Refusal(
                f"a topic cannot hold --format {settings.format}; `logitd produce` sends such files as JSON"
            )
        self._settings = settings
        self._convert = _avro_to_json(settings) if settings.format == "avro" else None
        self._committer = Committer(settings)
        self._letters = DeadLetters(settings, topic) if (topic := settings.dead_letter_topic) else None
        self._supervisor: Supervisor | None = None
        self._ends: dict[str, int] = {}

    def read(self, position: Position, stop: Event) -> Iterator[Messages | Position]:
        inbox = Inbox(position, self._settings.stop_at_end)
        supervisor = Supervisor(self._settings, inbox, self._to_runs)
        self._supervisor = supervisor
        self._ends = inbox.ends
        supervisor.start()
        try:
            for entry in inbox.entries(stop):
                if self._letters:
                    self._letters.wait_for_room(stop)
                yield entry
        finally:
            supervisor.stop()

    def ready(self) -> bool:
        return self._supervisor is not None and self._supervisor.ready()

    def end_offsets(self) -> dict[str, int]:
        return self._ends.copy()

    def set_aside(self, messages: Messages, rejections: Sequence[Rejection]) -> None:
        if self._letters and rejections:
            self._letters.add(messages, rejections)

    def before_checkpoint(self) -> None:
        if self._letters:
            self._letters.flush()

    def after_checkpoint(self, position: Position) -> None:
        if position.cursors:
            self._committer.commit(position)

    def close(self) -> None:
        if self._supervisor:
            self._supervisor.stop()
        if self._letters:
            self._letters.close()
        self._committer.close(1.5)

    def _to_runs(self, fetched: Fetched) -> Iterator[Messages]:
        syntax = syntax_of(self._settings.format)
        found = runs(*fetched, syntax, unframe=syntax == "json" and not self._convert)
        return map(self._convert, found) if self._convert else found


def _avro_to_json(settings: Settings) -> Callable[[Messages], Messages]:
    try:
        from logitd.sources.kafka.avro import AvroToJson
    except ImportError:
        raise Refusal('--format avro needs fastavro: pip install ".[avro]"') from None
    return AvroToJson(Registry(settings))
