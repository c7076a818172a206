"""Messages as sources hand them on, and places in a stream."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, cast, get_args

import numpy as np
from numpy.typing import NDArray

from logitd.outcomes import HINTS, MALFORMED_HINTS
from logitd.tables.columns import Columns

Syntax = Literal["json", "vw", "libsvm"]


def syntax_of(format: str | None) -> Syntax:
    """Which scanner reads a --format as text. The other formats are written as JSON where text is needed."""
    return cast(Syntax, format if format in get_args(Syntax) else "json")


class Cursor(NamedTuple):
    """A place in one partition or file. It stays valid if `offset` is moved back to an earlier message."""

    offset: int  # of the next message to read
    mark: str = ""  # the source's own proof that this is still the same log: an epoch, a checksum
    time: int = -1  # of the record before it, in milliseconds since 1970
    ties: int = 0  # how many records in a row had that time


@dataclass(frozen=True)
class LabelPosition:
    """Where a restart reads the label topic from. Every label from `since` on lies at or after the cursors."""

    identity: dict[str, str]
    cursors: dict[str, Cursor]
    losses: list[str]
    since: int
    gaps: list[tuple[int, int]]  # the stretches of time whose labels were lost


@dataclass
class Position:
    """A place in a whole stream. A checkpoint keeps one for each kind of source."""

    identity: dict[str, str] = field(default_factory=dict)  # such as the cluster and topic ids
    cursors: dict[str, Cursor] = field(default_factory=dict)  # by partition
    losses: list[str] = field(default_factory=list)  # ranges that were gone, and that the user gave up
    labels: LabelPosition | None = None

    def is_elsewhere(self, other: "Position") -> bool:
        """Whether the two are in different streams. A part of an identity that one lacks proves nothing."""
        return any(
            value and self.identity.get(key) not in (None, "", value) for key, value in other.identity.items()
        )


class Partition(NamedTuple):
    """A partition or file that a run has messages of."""

    name: str = ""
    origin: str = ""  # how a log line names it, such as "partition 3" or a file's path
    cursor: Cursor = Cursor(0)  # after the last of them


# Takes the indices of some of a run's messages and the keys of their ids, and gives their labels.
Labeller = Callable[[NDArray[Any], NDArray[Any]], NDArray[Any]]


@dataclass(frozen=True)
class Messages:
    """A run of messages, in the order of learning. An empty one only moves the cursors of its partitions.

    Message i is `data[starts[i]:ends[i]]`. In a `table`, it is row `starts[i]`, and `ends[i]` is one more.
    The arrays stay unchanged for as long as this object lives.
    """

    data: NDArray[Any]  # uint8, contiguous
    starts: NDArray[Any]  # int64
    ends: NDArray[Any]  # int64; equal to the start where there is nothing to read (a tombstone): skipped
    offsets: NDArray[Any]  # int64, rising within a partition; in a file, line numbers
    owners: NDArray[Any]  # each message's index into `partitions`
    partitions: tuple[Partition, ...] = (Partition(),)
    syntax: Syntax = "json"
    # Messages that the source itself could not read: index -> the name of an `Outcome`.
    refused: dict[int, str] = field(default_factory=dict)
    stamps: NDArray[Any] | None = None  # two rows: the `time` and `ties` of the cursor after each message
    raw: Any = None  # whatever the source needs to set one of these messages aside whole
    table: Columns | None = None
    labeller: Labeller | None = None  # where labels come from another topic
    label_position: LabelPosition | None = None
    read_before: NDArray[Any] | None = None  # a mask of those that an earlier run dealt with
    # Why the source refused some, with none of their contents.
    hints: dict[int, str] = field(default_factory=dict)
    # Takes the index of a malformed message, and gives the cause if the source can tell it.
    why_malformed: Callable[[int], str | None] | None = None
    may_be_cut: bool = False  # the last is a row of a file that ends with no newline

    def hint(self, index: int, reason: str) -> str:
        """What to check for a message that was rejected."""
        if reason == "malformed" and self.table is None:
            known = self.hints.get(index) or (self.why_malformed and self.why_malformed(index))
            return known or MALFORMED_HINTS[self.syntax]
        return self.hints.get(index) or HINTS[reason]

    def partition_of(self, index: int) -> Partition:
        return self.partitions[int(self.owners[index])]

    def cursors_after(self, first: int, stop: int) -> dict[str, Cursor]:
        """The place after these messages, in each partition that has one of them."""
        if not len(self.offsets):
            return {partition.name: partition.cursor for partition in self.partitions}
        lasts = np.full(len(self.partitions), -1)
        # Of several values for one place, the last stays.
        lasts[self.owners[first:stop]] = np.arange(first, stop)
        lasts = lasts[lasts >= 0]
        partitions = [self.partitions[owner] for owner in self.owners[lasts].tolist()]
        stamps = [()] * len(lasts) if self.stamps is None else self.stamps[:, lasts].T.tolist()
        return {
            partition.name: Cursor(offset + 1, partition.cursor.mark, *stamp)
            for partition, offset, stamp in zip(partitions, self.offsets[lasts].tolist(), stamps, strict=True)
        }

    def skipping(self, chosen: NDArray[Any]) -> "Messages":
        """With the messages of this mask emptied, which makes them skipped."""
        refused = {index: reason for index, reason in self.refused.items() if not chosen[index]}
        return replace(self, ends=np.where(chosen, self.starts, self.ends), refused=refused)

    def as_text(self) -> "Messages":
        """The same messages, with a table's rows written as JSON, so that they can be sent or kept."""
        if self.table is None:
            return self
        from logitd.tables.json_rows import json_rows

        has_row = self.ends > self.starts
        bounds, data = json_rows(self.table, self.starts[has_row])
        after = np.cumsum(has_row)
        return replace(self, data=data, starts=bounds[after - has_row], ends=bounds[after], table=None)

    def texts(self) -> list[bytes]:
        run = self.as_text()
        data = run.data.tobytes()
        return [data[start:end] for start, end in zip(run.starts.tolist(), run.ends.tolist(), strict=True)]

    def with_texts(self, texts: list[bytes]) -> "Messages":
        """The same places, with these contents."""
        new = run_of_texts(texts)
        return replace(self, data=new.data, starts=new.starts, ends=new.ends, table=None)


def run_of(
    data: NDArray[Any], starts: NDArray[Any], ends: NDArray[Any], offsets: NDArray[Any], **more: Any
) -> Messages:
    """Messages of one partition, or of none yet."""
    return Messages(data, starts, ends, offsets, np.zeros(len(offsets), np.int64), **more)


def run_of_texts(texts: list[bytes], syntax: Syntax = "json") -> Messages:
    """Each text as a message."""
    bounds = np.cumsum([0, *map(len, texts)])
    data = np.frombuffer(b"".join(texts), np.uint8)
    return run_of(data, bounds[:-1], bounds[1:], np.arange(len(texts)), syntax=syntax)


def run_of_rows(table: Columns, first_offset: int) -> Messages:
    """Each row of a table as a message."""
    rows = np.arange(table.rows)
    return run_of(np.zeros(0, np.uint8), rows, rows + 1, first_offset + rows, table=table)
