"""A topic's partition buffers, between the fetcher threads and the reader, within one budget of bytes."""

import math
import threading
from collections.abc import Iterable

import numpy as np

from logitd.messages import Cursor, Position
from logitd.sources.kafka.partition_buffer import PartitionBuffer, Piece
from logitd.sources.kafka.records.records import KEY, TAIL

BYTES_A_PARTITION = 2**18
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
        with self.changed:
            self.add_partitions({int(name.removeprefix(prefix)): at for name, at in position.cursors.items()})
        self.has_news = False  # the position has changed other than by reading

    @property
    def budget(self) -> int:
        return min(max(LEAST_BYTES, BYTES_A_PARTITION * len(self.partitions)), MOST_BYTES)

    @property
    def size(self) -> int:
        return sum(partition.size for partition in self.partitions.values())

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
        self.partitions = dict(
            sorted((self.partitions | added).items())
        )  # a new dict, for those without the lock
        self.note_taken({})
        self.has_news = True

    def note_taken(self, taken: dict[int, list[Piece]]) -> None:
        """Share out the budget anew: half of it evenly, and half by what was lately taken of each partition."""
        sizes = {number: sum(map(_own_size, pieces)) for number, pieces in taken.items()}
        budget = self.budget
        fade = math.exp(-sum(sizes.values()) / budget)
        for number, partition in self.partitions.items():
            partition.demand = fade * partition.demand + sizes.get(number, 0)
        demand = sum(partition.demand for partition in self.partitions.values())
        even = 1 / max(1, len(self.partitions))
        for partition in self.partitions.values():
            partition.capacity = int(budget * (even + (partition.demand / demand if demand else even)) / 2)
        self.changed.notify_all()

    def with_room(self, numbers: Iterable[int]) -> list[int]:
        """Those of these partitions that may be fetched now."""
        is_full = self.size >= self.budget

        def has_room(partition: PartitionBuffer) -> bool:
            if is_full:
                return not partition.size and (partition.is_awaited or not partition.was_evicted)
            return partition.size < partition.capacity * (1 if partition.is_caught_up else 0.5)

        return [number for number in numbers if has_room(self.partitions[number])]

    def evict_if_overfull(self) -> None:
        """A batch comes whole, however large. If that overdraws the budget, only the earliest records stay."""
        if self.size < 2 * self.budget:
            return
        pieces = [piece for partition in self.partitions.values() for piece in partition.pieces]
        keys = np.concatenate([piece.keys for piece in pieces])
        sizes = np.concatenate([piece.records.columns[TAIL] - piece.records.columns[KEY] for piece in pieces])
        order = np.argsort(keys, kind="stable")
        kept = int(np.cumsum(sizes[order] + _BOOKKEEPING).searchsorted(0.75 * self.budget))
        keys = keys[order]
        kept = max(kept, int(keys.searchsorted(keys[0], "right")))  # or a huge record would never get through
        for partition in self.partitions.values() if kept < len(keys) else ():
            partition.evict_after(keys[kept])

    def fail(self, error: Exception) -> None:
        with self.changed:
            self.error = error
            self.changed.notify_all()


def _own_size(piece: Piece) -> int:
    extent = piece.records.extent()
    return int(extent.stop - extent.start + _BOOKKEEPING * len(piece.keys))
