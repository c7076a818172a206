"""A Kafka topic as a source. All waiting on the network is done by other threads, so stopping is quick."""

from collections.abc import Callable, Iterator, Sequence
from threading import Event

from logitd.faults import Refusal
from logitd.messages import Messages, Position, syntax_of
from logitd.settings.input import TABLE_FORMATS
from logitd.settings.model import Settings
from logitd.sources.kafka.commits import OffsetCommitter
from logitd.sources.kafka.dead_letters import DeadLetterQueue
from logitd.sources.kafka.fetch_queue import FetchQueue
from logitd.sources.kafka.fetcher import FetchedBatches
from logitd.sources.kafka.records.runs import runs
from logitd.sources.kafka.registry import SchemaRegistry
from logitd.sources.kafka.supervisor import FetchSupervisor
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
        self._committer = OffsetCommitter(settings)
        self._dead_letters = (
            DeadLetterQueue(settings, topic) if (topic := settings.dead_letter_topic) else None
        )
        self._supervisor: FetchSupervisor | None = None
        self._ends: dict[str, int] = {}

    def read(self, position: Position, stop: Event) -> Iterator[Messages | Position]:
        fetch_queue = FetchQueue(position, self._settings.stop_at_end)
        supervisor = FetchSupervisor(self._settings, fetch_queue, self._to_runs)
        self._supervisor = supervisor
        self._ends = fetch_queue.end_offsets
        supervisor.start()
        try:
            for entry in fetch_queue.entries(stop):
                if self._dead_letters:
                    self._dead_letters.wait_for_room(stop)
                yield entry
        finally:
            supervisor.stop()

    def ready(self) -> bool:
        return self._supervisor is not None and self._supervisor.ready()

    def end_offsets(self) -> dict[str, int]:
        return self._ends.copy()

    def set_aside(self, messages: Messages, rejections: Sequence[Rejection]) -> None:
        if self._dead_letters and rejections:
            self._dead_letters.add(messages, rejections)

    def before_checkpoint(self) -> None:
        if self._dead_letters:
            self._dead_letters.flush()

    def after_checkpoint(self, position: Position) -> None:
        if position.cursors:
            self._committer.commit(position)

    def close(self) -> None:
        if self._supervisor:
            self._supervisor.stop()
        if self._dead_letters:
            self._dead_letters.close()
        self._committer.close(1.5)

    def _to_runs(self, fetched: FetchedBatches) -> Iterator[Messages]:
        syntax = syntax_of(self._settings.format)
        found = runs(*fetched, syntax, strip_frame=syntax == "json" and not self._convert)
        return map(self._convert, found) if self._convert else found


def _avro_to_json(settings: Settings) -> Callable[[Messages], Messages]:
    try:
        from logitd.sources.kafka.avro import AvroToJson
    except ImportError:
        raise Refusal('--format avro needs fastavro: pip install ".[avro]"') from None
    return AvroToJson(SchemaRegistry(settings))
