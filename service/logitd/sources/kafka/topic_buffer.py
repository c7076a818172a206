"""A topic's partition buffers, between the fetcher threads and the reader, within one budget of bytes.

Until the budget is used up, any partition may be fetched. After that, only those that hold back the earlier half
of the records may be, so that the reader can take that half at once. At twice the budget, the latest are evicted.
"""

import math
import threading

import numpy as np

from logitd.messages import Cursor, Position
from logitd.sources.kafka.order import BEFORE_ALL, Key, key_at
from logitd.sources.kafka.partition_buffer import PartitionBuffer, Piece
from logitd.sources.kafka.records.records import KEY, TAIL
from logitd.sources.kafka.records.runs import Run

BYTES_A_PARTITION = 2**19
LEAST_BYTES, MOST_BYTES = 8 * 2**20, 48 * 2**20
_BOOKKEEPING = 80  # bytes for each record, beside its own


class TopicBuffer:
    """Hold `changed` to use it or its partitions. A partition's name is `prefix` and its number."""

    def __init__(self, position: Position, prefix: str = "") -> None:
        self.prefix = prefix
        self.identity = position.identity
        self.losses = position.losses
        self.partitions: dict[int, PartitionBuffer] = {}
        self.changed = threading.Condition()
        self.closed = threading.Event()
        self.error: Exception | None = None  # for the reader, once it has taken what it can
        self.is_verified = False  # a broker has confirmed that this is the model's topic
        self._size = 0
        self._reach: Key | None = None  # the key that the earlier half reaches up to, once it has been found
        with self.changed:
            self.add_partitions({int(name.removeprefix(prefix)): at for name, at in position.cursors.items()})
        self.has_news = False  # the position has changed other than by reading

    @property
    def budget(self) -> int:
        return min(max(LEAST_BYTES, BYTES_A_PARTITION * len(self.partitions)), MOST_BYTES)

    def position(self) -> Position:
        """The place after all that was handed on."""
        cursors = {partition.name: partition.taken for partition in self.partitions.values()}
        return Position(dict(self.identity), cursors, list(self.losses))

    def begin(self, identity: dict[str, str], cursors: dict[int, Cursor]) -> None:
        """Switch to another topic, at these cursors."""
        self.identity = identity
        self.partitions = {}
        self.add_partitions(cursors)

    def add_partitions(self, cursors: dict[int, Cursor]) -> None:
        added = {number: PartitionBuffer(f"{self.prefix}{number}", at) for number, at in cursors.items()}
        # A new dict, since the metrics read it without the lock.
        self.partitions = dict(sorted((self.partitions | added).items()))
        self.note_taken({})
        self.has_news = True

    def append(self, partition: PartitionBuffer, run: Run) -> None:
        """A batch comes whole, however large, so this is where memory is kept within bounds."""
        before = partition.size
        partition.append(run)
        self._size += partition.size - before
        if self._size >= 2 * self.budget and (cut := self._key_at_bytes(0.75 * self.budget)):
            self._reach = cut
            for each in self.partitions.values():
                each.evict_after(cut)
            self._size = sum(each.size for each in self.partitions.values())

    def note_taken(self, taken: dict[int, list[Piece]]) -> None:
        """Share out the budget anew: half of it evenly, and half by what was lately taken of each partition."""
        partitions = self.partitions.values()
        self._size = sum(partition.size for partition in partitions)
        self._reach = None
        sizes = {number: sum(map(_own_size, pieces)) for number, pieces in taken.items()}
        budget = self.budget
        fade = math.exp(-sum(sizes.values()) / budget)
        for number, partition in self.partitions.items():
            partition.demand = fade * partition.demand + sizes.get(number, 0)
        demand = sum(partition.demand for partition in partitions)
        even = 1 / max(1, len(partitions))
        for partition in partitions:
            partition.share = int(budget * (even + (partition.demand / demand if demand else even)) / 2)
        self.changed.notify_all()

    def await_records(self, partition: PartitionBuffer) -> None:
        """Have it fetched whatever the budget says, since the reader cannot go on without it."""
        if not partition.is_awaited:
            partition.is_awaited = True
            self.changed.notify_all()

    def wanted(self, partitions: dict[int, PartitionBuffer]) -> list[int]:
        """Those of these partitions that may be fetched now."""
        if self._size < self.budget:
            return list(partitions)
        reach = self._reach = self._reach or self._key_at_bytes(self.budget / 2) or BEFORE_ALL
        return [number for number, each in partitions.items() if each.bound < reach or each.is_awaited]

    def fail(self, error: Exception) -> None:
        with self.changed:
            self.error = error
            self.changed.notify_all()

    def _key_at_bytes(self, size: float) -> Key | None:
        """The first key past so many bytes, if there is one. It is never the lowest, or nothing could be taken."""
        pieces = [piece for partition in self.partitions.values() for piece in partition.pieces]
        keys = np.concatenate([piece.keys for piece in pieces])
        sizes = np.concatenate([piece.records.columns[TAIL] - piece.records.columns[KEY] for piece in pieces])
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        count = max(
            np.cumsum(sizes[order] + _BOOKKEEPING).searchsorted(size), keys.searchsorted(keys[0], "right")
        )
        if count < len(keys):
            return key_at(keys, int(count))
        return None


def _own_size(piece: Piece) -> int:
    extent = piece.records.extent()
    return int(extent.stop - extent.start + _BOOKKEEPING * len(piece.keys))
