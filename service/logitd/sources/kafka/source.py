"""A Kafka topic as a source."""

import logging
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from threading import Event
from typing import Self

from logitd.faults import Stopped
from logitd.join_counts import JoinCounts
from logitd.messages import Messages, Position
from logitd.settings.model import Settings
from logitd.sources.kafka.commits import OffsetCommitter
from logitd.sources.kafka.dead_letters import DeadLetterQueue
from logitd.sources.kafka.join.join import LabelJoin
from logitd.sources.kafka.lag import EndWatcher
from logitd.sources.kafka.merge import Merge
from logitd.sources.kafka.records.records import Records
from logitd.sources.kafka.share import WHOLE, Assigned, Share
from logitd.sources.kafka.supervisor import FetchSupervisor, may_move
from logitd.sources.kafka.topic_buffer import TopicBuffer
from logitd.sources.kafka.topic_config import ConfigProblem
from logitd.sources.kafka.values import ValueReader
from logitd.sources.kafka.wire.cluster import required_topic, start_of
from logitd.sources.protocol import Rejection, Source

log = logging.getLogger("logitd.kafka")
_WARNING_SECONDS = 60.0


class KafkaSource(Source):
    kind = "kafka"
    topic: str

    def __init__(self, settings: Settings, share: Share = WHOLE) -> None:
        self._share = share
        self._is_assigned = isinstance(share, Assigned)
        self.topic = required_topic(settings)
        self._settings = settings
        self._values = ValueReader(settings)
        self._committer = OffsetCommitter(settings)
        self._dead_letters = (
            DeadLetterQueue(settings, topic) if (topic := settings.dead_letter_topic) else None
        )
        self.join = (
            LabelJoin(settings, self._values) if settings.label_topic and not self._is_assigned else None
        )
        if self.join:
            self.join_on = settings.join_on
            self.delay = settings.window_seconds
        self._buffer = TopicBuffer(Position())
        self._supervisor: FetchSupervisor | None = None
        self._ends: EndWatcher | None = None
        self._compacted_told = 0
        self._compacted_told_at = -_WARNING_SECONDS

    @classmethod
    def read_only(cls, settings: Settings) -> Self:
        """One that reads the topic as far as it goes now, and writes no dead letters."""
        return cls(settings.model_copy(update={"stop_at_end": True, "dead_letter_topic": None}))

    def read(self, position: Position, stop: Event) -> Generator[Messages | Position, None, None]:
        settings = self._settings
        labels = None if may_move(settings, position.identity) else position.labels
        own = {name: cursor for name, cursor in position.cursors.items() if self._share.holds(int(name))}
        self._buffer = TopicBuffer(replace(position, cursors=own))
        self._supervisor = FetchSupervisor(
            settings, self.topic, self._buffer, start_of(settings), self._share
        )
        self._supervisor.start()
        self._watch_ends_of(self._buffer)
        if not position.cursors or may_move(settings, position.identity):
            log.info("starting topic %s from: %s", self.topic, settings.start_from)
        merge = Merge(self._buffer, settings.stop_at_end, keeps_order=not self._is_assigned)
        runs = merge.runs(stop)
        entries = (
            self.join.read(runs, labels, merge.is_caught_up, stop)
            if self.join
            else self._as_they_are(runs, stop)
        )
        try:
            with suppress(Stopped):
                for entry in entries:
                    if self._dead_letters:
                        self._dead_letters.wait_for_room(stop)
                    if time.monotonic() - self._compacted_told_at > _WARNING_SECONDS:
                        self._tell_of_compaction()
                    yield entry
        finally:
            self._tell_of_compaction()
            self._stop_fetching()

    def watch_ends(self, position: Position) -> None:
        """Follow the ends of these partitions without reading them, as `read` does while it reads."""
        buffer = TopicBuffer(position)
        buffer.is_verified = True
        self._watch_ends_of(buffer)

    def ready(self) -> bool:
        is_fetching = self._supervisor is not None and self._supervisor.ready()
        return is_fetching and not self._values.is_waiting and (self.join is None or self.join.ready())

    def trouble(self) -> str | None:
        if self._supervisor and not self._supervisor.ready():
            return self._supervisor.backoff.last_cause
        if self._values.is_waiting or (self.join and self.join.label_values.is_waiting):
            return "the Schema Registry does not answer"
        if self.join and not self.join.ready():
            return f"the label topic {self._settings.label_topic} cannot be read"
        return None

    def end_offsets(self) -> dict[str, int]:
        return self._ends.end_offsets() if self._ends else {}

    def config_problems(self) -> list[ConfigProblem]:
        return self._supervisor.config_problems if self._supervisor else []

    def compacted(self) -> int:
        return sum(partition.compacted for partition in self._buffer.partitions.values())

    def join_counts(self) -> JoinCounts | None:
        return self.join.counts if self.join else None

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
        self._stop_fetching()
        if self._ends:
            self._ends.closed.set()
        if self._dead_letters:
            self._dead_letters.close()
        self._committer.close(1.5)

    def _watch_ends_of(self, buffer: TopicBuffer) -> None:
        if self._ends:
            self._ends.closed.set()
        self._ends = EndWatcher(self._settings, self.topic, buffer)
        self._ends.start()

    def _stop_fetching(self) -> None:
        if self._supervisor:
            self._supervisor.stop()
        if self.join:
            self.join.close()

    def _as_they_are(
        self, runs: Iterator[Records | Position | None], stop: Event
    ) -> Iterator[Messages | Position]:
        for run in runs:
            if run is not None:
                yield from [run] if isinstance(run, Position) else self._values.runs(run, stop)

    def _tell_of_compaction(self) -> None:
        if more := self.compacted() - self._compacted_told:
            self._compacted_told += more
            self._compacted_told_at = time.monotonic()
            log.warning(
                "compaction removed %s messages of topic %s before they were read", f"{more:,}", self.topic
            )
