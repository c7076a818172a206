"""Following the ends of a topic's partitions, so that lag is true while nothing is fetched, as in a halt."""

import threading
from contextlib import closing, suppress

from logitd.faults import Halt, Refusal, Unavailable
from logitd.settings.model import Settings
from logitd.sources.kafka.topic_buffer import TopicBuffer
from logitd.sources.kafka.wire.cluster import LAST_STABLE, Cluster, offsets_at, topic_mismatch

REFRESH_SECONDS = 5.0


class EndWatcher(threading.Thread):
    """It logs nothing, since whatever stops it stops the fetchers too."""

    def __init__(self, settings: Settings, topic: str, buffer: TopicBuffer) -> None:
        super().__init__(name="kafka lag", daemon=True)
        self.closed = threading.Event()
        self._cluster = Cluster(settings, topic)
        self._buffer = buffer
        self._ends: dict[int, int] = {}

    def end_offsets(self) -> dict[str, int]:
        """The furthest end that either we or the fetchers have seen."""
        ends = {
            partition.name: max(self._ends.get(number, -1), -1 if partition.end is None else partition.end)
            for number, partition in self._buffer.partitions.items()
        }
        return {name: end for name, end in ends.items() if end >= 0}

    def run(self) -> None:
        with closing(self._cluster), suppress(Halt, Refusal):
            while not self.closed.wait(REFRESH_SECONDS):
                with suppress(Unavailable):
                    if self._buffer.is_verified:
                        self._refresh()

    def _refresh(self) -> None:
        metadata = self._cluster.metadata()
        if topic_mismatch(self._buffer.identity, metadata.identity):
            return
        for address, partitions in metadata.by_leader().items():
            with suppress(Unavailable):
                self._ends |= offsets_at(self._cluster.at(address), metadata, partitions, LAST_STABLE)
