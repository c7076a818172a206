"""What to ask one broker for next: most of the partitions that hold the merge back."""

import time
from typing import NamedTuple

from logitd.messages import Cursor
from logitd.sources.kafka.partition_buffer import PartitionBuffer
from logitd.sources.kafka.records.runs import Run
from logitd.sources.kafka.topic_buffer import TopicBuffer

FETCH_BYTES = 4 * 2**20  # a fetch has a fixed cost, most of it on the broker
POLL_SECONDS = 0.5  # between looks at a partition that was at its end
_BATCH_HEADER = 61


class FetchPlan(NamedTuple):
    """The broker fills the partitions in this order. Only the first is sure to get a batch above its size."""

    cursors: dict[int, Cursor]
    sizes: dict[int, int]
    wait_ms: int
    silent_since: float  # of the first partition


class FetchPlanner:
    def __init__(self, buffer: TopicBuffer) -> None:
        self._buffer = buffer
        self._polled_at = 0.0
        self._expansion = 1.0  # of bytes as they are fetched into bytes as they are held
        self._batch_bytes = 0  # the largest of late

    def note_run(self, run: Run) -> None:
        """Learn from a run how large the next requests should be."""
        sizes = run.batches["end"] - run.batches["start"] + _BATCH_HEADER
        expansion = (run.records.data.nbytes + run.records.columns.nbytes) / int(sizes.sum())
        self._expansion += (expansion - self._expansion) / 4
        self._batch_bytes = max(int(sizes.max()), self._batch_bytes * 15 // 16)

    def next_plan(self, partitions: dict[int, PartitionBuffer]) -> FetchPlan:
        """Waits until there is something to ask. An empty plan only shows that the broker answers."""
        with self._buffer.changed:
            while True:
                wanted = self._buffer.wanted(partitions)
                for number in partitions.keys() - wanted:
                    partitions[number].is_caught_up = False  # we would not notice what is added to it
                behind = [number for number in wanted if not partitions[number].is_caught_up]
                is_idle = not behind and len(wanted) == len(partitions)
                pause = self._polled_at + POLL_SECONDS - time.monotonic()
                if behind or is_idle or pause <= 0:
                    break
                self._buffer.changed.wait(pause)
            sizes = self._sizes(partitions, sorted(behind, key=lambda each: partitions[each].bound))
            now = time.monotonic()
            if is_idle or pause <= 0:
                self._polled_at = now
                sizes |= {
                    each: self._size(partitions[each]) for each in wanted if partitions[each].is_caught_up
                }
            for partition in partitions.values():
                partition.silent_since = partition.silent_since or now
            # A long poll would keep waiting any partition that has more.
            wait_ms = int(1000 * POLL_SECONDS) if is_idle else 0
            silent_since = next((partitions[number].silent_since for number in sizes), None) or now
            return FetchPlan({each: partitions[each].fetched for each in sizes}, sizes, wait_ms, silent_since)

    def _sizes(self, partitions: dict[int, PartitionBuffer], in_turn: list[int]) -> dict[int, int]:
        """For as many of the partitions as fill one fetch, and all whose ends are still unknown."""
        sizes = {}
        room = FETCH_BYTES
        for number in in_turn:
            if room > 0 or partitions[number].end is None:
                sizes[number] = self._size(partitions[number])
                room -= sizes[number]
        return sizes

    def _size(self, partition: PartitionBuffer) -> int:
        room = int(partition.share / max(1.0, self._expansion))
        return min(max(room, self._batch_bytes, 1), FETCH_BYTES)
