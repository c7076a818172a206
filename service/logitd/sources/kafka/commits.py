"""Committing checkpointed offsets to a consumer group that we never join, so that lag tools see them."""

import threading

from kafka.protocol.consumer import OffsetCommitRequest
from kafka.protocol.metadata import FindCoordinatorRequest

from logitd.faults import Halt, Refusal, Unavailable
from logitd.messages import Position
from logitd.settings.model import Settings
from logitd.sources.kafka.errors import Backoff, raise_for_code
from logitd.sources.kafka.wire.cluster import Cluster, topic_mismatch
from logitd.sources.kafka.wire.connection import BrokerAddress

WORKER_MARK = "logitd run"  # beside each offset, so that a scorer does not take them for its own
_QUIET_TRIES = 8  # a cluster's first commit has to wait for the offsets topic; an idle connection gets closed


class OffsetCommitter(threading.Thread):
    """Commits the newest position in the background, with retries."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(name="kafka commits", daemon=True)
        self._topic = settings.topic or ""
        self._group = settings.group or f"logitd-{settings.topic}"
        self._cluster = Cluster(settings, self._topic)
        self._backoff = Backoff("lag tools will be behind, but learning goes on")
        self._changed = threading.Condition()
        self._wanted: Position | None = None
        self._closing = False

    def commit(self, position: Position) -> None:
        """Ask for a commit without waiting. It replaces any that is still unsent."""
        with self._changed:
            self._wanted = Position(dict(position.identity), dict(position.cursors))
            if self.ident is None:
                self.start()
            self._changed.notify()

    def close(self, seconds: float) -> None:
        """Stop, giving the last commit this long to get out."""
        with self._changed:
            self._closing = True
            self._changed.notify()
        if self.is_alive():
            self.join(seconds)

    def run(self) -> None:
        failures = 0
        while position := self._next():
            try:
                self._send(position)
                failures = 0
                self._backoff.reset()
            except Unavailable as cause:
                failures += 1
                if not self._retry(
                    position, 0.15 if failures <= _QUIET_TRIES else self._backoff.record_failure(cause)
                ):
                    break
            except (Halt, Refusal) as cause:
                self._backoff.record_failure(cause)
        self._cluster.close()

    def _next(self) -> Position | None:
        with self._changed:
            self._changed.wait_for(lambda: self._wanted or self._closing)
            position = self._wanted
            self._wanted = None
            return position

    def _retry(self, position: Position, pause: float) -> bool:
        with self._changed:
            self._wanted = self._wanted or position
            self._changed.wait(pause)
            return not (self._closing and pause >= 1)

    def _send(self, position: Position) -> None:
        metadata = self._cluster.metadata()
        if not metadata.leaders or topic_mismatch(position.identity, metadata.identity):
            return
        doing = f"commit offsets to group {self._group}"
        found = self._cluster.ask_any(FindCoordinatorRequest(key=self._group), 2)
        raise_for_code(found.error_code, doing)
        kind = OffsetCommitRequest.OffsetCommitRequestTopic
        partitions = [
            kind.OffsetCommitRequestPartition(
                partition_index=int(name), committed_offset=cursor.offset, committed_metadata=WORKER_MARK
            )
            for name, cursor in position.cursors.items()
        ]
        request = OffsetCommitRequest(
            group_id=self._group, topics=[kind(name=self._topic, partitions=partitions)]
        )
        for result in (
            self._cluster.at(BrokerAddress(found.host, found.port)).ask(request, 7).topics[0].partitions
        ):
            raise_for_code(result.error_code, doing)
