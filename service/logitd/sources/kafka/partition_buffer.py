"""What has been fetched of one partition and not yet handed on, and what is known of the rest."""

import time
from collections import deque
from typing import Literal, NamedTuple

from logitd.compiled.jit import Array
from logitd.messages import Cursor, Partition
from logitd.sources.kafka.order import BEFORE_ALL, Key, key_at, sort_keys
from logitd.sources.kafka.records.records import NO_RECORDS, OFFSET, TIES, TIME, Records, gathered
from logitd.sources.kafka.records.runs import Run, compacted_in

# As in `searchsorted`: whether records with an equal key count as later or as earlier.
Side = Literal["left", "right"]


class Piece(NamedTuple):
    """Consecutive records. One with none only moves the cursor."""

    records: Records
    keys: Array
    after: Cursor
    is_loss: bool = False  # it passes over records that are gone

    @property
    def size(self) -> int:
        return int(self.records.data.nbytes + self.records.columns.nbytes + self.keys.nbytes)

    def first(self, count: int) -> "Piece":
        offset, moment, ties = self.records.columns[[OFFSET, TIME, TIES], count - 1].tolist()
        return Piece(
            self.records[:count], self.keys[:count], Cursor(offset + 1, self.after.mark, moment, ties)
        )

    def after_first(self, count: int) -> "Piece":
        rest = Piece(self.records[count:], self.keys[count:], self.after)
        extent = rest.records.extent()
        return rest.copy() if 2 * (extent.stop - extent.start) < len(self.records.data) else rest

    def copy(self) -> "Piece":
        """The same, in memory of its own."""
        return self._replace(records=gathered([self.records]), keys=self.keys.copy())


class PartitionBuffer:
    """Hold the topic's lock to use it."""

    def __init__(self, name: str, cursor: Cursor) -> None:
        self.name = name
        self.taken = cursor  # after what was handed on
        self.fetched = cursor  # after the pieces
        self.pieces: deque[Piece] = deque()
        self.size = 0  # in bytes, as are the next two
        self.share = 0  # of the topic's budget, which is how much of it is fetched at once
        self.demand = 0.0  # what was handed on lately
        self.bound: Key = BEFORE_ALL  # no record that is still to be fetched has a lower key
        self.is_awaited = False  # the reader cannot go on without its next record
        self.is_caught_up = False  # it was fetched to its end, and is still being polled
        self.silent_since: float | None = time.monotonic()  # when a wait for its leader began
        self.end: int | None = None  # the last stable offset
        self.first_end: int | None = None  # the same, as first seen
        self.grew_at: int | None = None  # in milliseconds since 1970, as is the next
        self.complete_at: int | None = None  # all that was written before this has been fetched
        self.compacted = 0
        self._counted_until = cursor.offset  # since evicted records are fetched again

    def partition(self) -> Partition:
        return Partition(self.name, f"partition {self.name}", self.taken)

    def append(self, run: Run) -> None:
        """Add the stamped records that follow `fetched`."""
        self.compacted += compacted_in(run, max(self._counted_until, self.fetched.offset))
        self._counted_until = max(self._counted_until, run.after.offset)
        keys = sort_keys(run, self.first_end or 0, self.bound)
        self._add(Piece(run.records, keys, run.after))
        if len(keys):
            self.bound = key_at(keys, -1)
        self.is_awaited = False

    def pass_loss(self, resume: Cursor) -> None:
        self._add(Piece(NO_RECORDS, NO_RECORDS.columns[TIME], resume, is_loss=True))

    def note_end(self, end: int, asked_at: int) -> None:
        if self.first_end is None:
            self.first_end = end
        elif end != self.end:
            self.grew_at = asked_at
        self.end = end
        self.is_caught_up &= self.fetched.offset >= end

    def note_fetch(self, has_open_transaction: bool, asked_at: int) -> None:
        """After all of a reply has been added."""
        self.is_caught_up = self.end is not None and self.fetched.offset >= self.end
        if self.is_caught_up and not has_open_transaction:
            self.complete_at = asked_at

    def take_until(self, key: Key, side: Side) -> list[Piece]:
        """Hand on the records that come before this key."""
        taken = []
        while self.pieces:
            piece = self.pieces[0]
            count = int(piece.keys.searchsorted(complex(*key), side))
            if count < len(piece.keys):
                if count:
                    taken.append(piece.first(count))
                    self.pieces[0] = piece.after_first(count)
                    self.size += self.pieces[0].size - piece.size
                break
            taken.append(self.pieces.popleft())
            self.size -= piece.size
        if taken:
            self.taken = taken[-1].after
        return taken

    def evict_after(self, key: Key) -> None:
        """Forget the records from this key on, so that they are fetched again later."""
        while self.pieces and len(keys := self.pieces[-1].keys) and key_at(keys, -1) >= key:
            count = int(keys.searchsorted(complex(*key)))
            piece = self.pieces.pop()
            self.size -= piece.size
            self.fetched = self.pieces[-1].after if self.pieces else self.taken
            self.bound = key_at(keys, count)
            self.is_caught_up = False
            self.complete_at = None
            if count:
                self._add(piece.first(count).copy())

    def _add(self, piece: Piece) -> None:
        if not (len(piece.keys) or piece.is_loss) and self.pieces and not self.pieces[-1].is_loss:
            self.pieces[-1] = self.pieces[-1]._replace(after=piece.after)
        else:
            self.pieces.append(piece)
            self.size += piece.size
        self.fetched = piece.after
