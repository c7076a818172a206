"""Records as spans of one buffer, from when they are parsed until they are decoded."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from kafka.record.util import decode_varint

from logitd.compiled.jit import Array
from logitd.messages import Messages, Partition

# The rows of `Records.columns`. A record runs from KEY to TAIL, and its value from START to END.
ROWS = 8
KEY, START, END, TAIL, OFFSET, TIME, TIES, OWNER = range(ROWS)
SPANS = slice(KEY, TAIL + 1)
RecordHeader = tuple[str, bytes | None]


class KafkaRecord(NamedTuple):
    """One record, as its producer sent it."""

    key: bytes | None
    value: bytes | None
    headers: list[RecordHeader]


@dataclass(frozen=True)
class Records:
    """Has a column for each record. Once they are handed on, OWNER is an index into `partitions`."""

    data: Array
    columns: Array
    partitions: tuple[Partition, ...] = ()

    def __len__(self) -> int:
        return int(self.columns.shape[1])

    def __getitem__(self, chosen: slice | Array) -> "Records":
        columns = self.columns[:, chosen] if isinstance(chosen, slice) else self.columns.take(chosen, axis=1)
        return Records(self.data, columns, self.partitions)

    def record(self, index: int) -> KafkaRecord:
        """A copy of one record's key, value and headers."""
        encoded = self.data[self.columns[KEY, index] : self.columns[TAIL, index]].tobytes()
        key, position = _field(encoded, 0)
        value, position = _field(encoded, position)
        return KafkaRecord(key, value, headers(encoded[position:]))

    def tombstones(self) -> Array:
        """A mask of those with no value. The length before it is then -1, and 0 before an empty one."""
        starts, ends = self.columns[START], self.columns[END]
        found: Array = starts == ends
        found[found] = self.data[starts[found] - 1] != 0
        return found

    def messages(self) -> Messages:
        """Their values as they are, in their places."""
        starts, ends, offsets, owners = self.columns[[START, END, OFFSET, OWNER]]
        stamps = self.columns[TIME : TIES + 1]
        return Messages(self.data, starts, ends, offsets, owners, self.partitions, stamps=stamps, raw=self)

    def extent(self) -> slice:
        """The part of the buffer that they take, while they are in one partition's order."""
        return slice(int(self.columns[KEY, 0]), int(self.columns[TAIL, -1])) if len(self) else slice(0, 0)


NO_RECORDS = Records(np.zeros(0, np.uint8), np.zeros((ROWS, 0), np.int64))


def gathered(parts: Sequence[Records]) -> Records:
    """A copy of them all, one after another, which keeps none of their buffers alive."""
    extents = [part.extent() for part in parts]
    data = np.concatenate([part.data[extent] for part, extent in zip(parts, extents, strict=True)])
    columns = np.concatenate([part.columns for part in parts], axis=1)
    shifts = np.cumsum([extent.stop - extent.start for extent in extents]) - [each.stop for each in extents]
    columns[SPANS] += np.repeat(shifts, [len(part) for part in parts])
    return Records(data, columns)


def headers(encoded: bytes) -> list[RecordHeader]:
    """A record's headers, from the bytes that follow its value, which `parse_records` has checked."""
    count, position = decode_varint(encoded, 0)
    found = []
    for _ in range(count):
        name, position = _field(encoded, position)
        value, position = _field(encoded, position)
        found.append(((name or b"").decode(errors="replace"), value))
    return found


def _field(record: bytes, position: int) -> tuple[bytes | None, int]:
    size, start = decode_varint(record, position)
    return (None, start) if size < 0 else (record[start : start + size], start + size)
