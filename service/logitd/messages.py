"""Messages as sources hand them on, and places in a stream."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, cast, get_args

import numpy as np
from numpy.typing import NDArray

from logitd.tables.columns import Columns

Syntax = Literal["json", "vw", "libsvm"]


def syntax_of(format: str | None) -> Syntax:
    """Which scanner reads a --format as text. Avro and tables are written as JSON where text is needed."""
    return cast(Syntax, format if format in get_args(Syntax) else "json")


class Cursor(NamedTuple):
    """A place in one partition or file. It stays valid if `offset` is moved back to an earlier message."""

    offset: int  # of the next message to read
    mark: str = ""  # the source's own proof that this is still the same log: an epoch, a checksum


@dataclass
class Position:
    """A place in a whole stream. A checkpoint keeps one for each kind of source."""

    identity: dict[str, str] = field(default_factory=dict)  # such as the cluster and topic ids
    cursors: dict[str, Cursor] = field(default_factory=dict)  # by partition
    losses: list[str] = field(default_factory=list)  # ranges that were gone, and that the user gave up


@dataclass(frozen=True)
class Messages:
    """A run of one partition's messages, in order; it may be empty, and only move the cursor.

    Message i is `data[starts[i]:ends[i]]`. In a `table`, it is row `starts[i]`, and `ends[i]` is one more.
    The arrays stay unchanged for as long as this object lives.
    """

    partition: str
    data: NDArray[Any]  # uint8, contiguous
    starts: NDArray[Any]  # int64
    ends: NDArray[Any]  # int64; equal to the start where there is nothing to read (a tombstone): skipped
    offsets: NDArray[Any]  # int64, rising; in a file, line numbers
    cursor: Cursor  # the place after the last of them
    syntax: Syntax = "json"
    # Messages that the source itself could not read: index -> the name of an `Outcome`.
    refused: dict[int, str] = field(default_factory=dict)
    timestamp: float | None = None  # of the last message, in seconds since 1970
    origin: str = ""  # how a log line names the partition, such as "partition 3" or a file's path
    raw: Any = None  # whatever the source needs to set one of these messages aside whole
    table: Columns | None = None

    def as_text(self) -> "Messages":
        """The same messages, with a table's rows written as JSON, so that they can be sent or kept."""
        if self.table is None:
            return self
        from logitd.tables.json_rows import json_rows

        has_row = self.ends > self.starts
        bounds, data = json_rows(self.table, self.starts[has_row])
        after = np.cumsum(has_row)
        return replace(self, data=data, starts=bounds[after - has_row], ends=bounds[after], table=None)


def run_of(
    data: NDArray[Any], starts: NDArray[Any], ends: NDArray[Any], offsets: NDArray[Any], **more: Any
) -> Messages:
    """Messages that belong to no partition, or to none yet."""
    return Messages("", data, starts, ends, offsets, Cursor(0), **more)


def run_of_texts(texts: list[bytes], syntax: Syntax = "json") -> Messages:
    """Each text as a message."""
    bounds = np.cumsum([0, *map(len, texts)])
    data = np.frombuffer(b"".join(texts), np.uint8)
    return run_of(data, bounds[:-1], bounds[1:], np.arange(len(texts)), syntax=syntax)


def run_of_rows(table: Columns, first_offset: int) -> Messages:
    """Each row of a table as a message."""
    rows = np.arange(table.rows)
    return run_of(np.zeros(0, np.uint8), rows, rows + 1, first_offset + rows, table=table)
