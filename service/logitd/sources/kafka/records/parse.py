"""The records inside uncompressed batches."""

import numpy as np

from logitd.compiled.jit import Array, at, inline, kernel
from logitd.sources.kafka.records.records import END, KEY, OFFSET, ROWS, START, TAIL, TIME, Records
from logitd.sources.kafka.records.varints import read_zigzag

_SMALLEST_RECORD = 7
_BROKEN = -(2**40)  # below any length or delta, and harmless to add to a position


def parse_records(data: Array, batches: Array, wanted: int, strip_frame: bool) -> tuple[Records, int]:
    """The records from offset `wanted` on, and the number of batches before the first that makes no sense.

    With `strip_frame`, a value begins after its Schema Registry frame, if it has one.
    """
    columns = np.empty((ROWS, min(int(batches["count"].sum()), len(data) // _SMALLEST_RECORD)), np.int64)
    count, readable = _parse_records(data, batches, wanted, strip_frame, columns)
    return Records(data, columns[:, :count]), readable


@inline
def _varlong(data: Array, position: int, end: int) -> tuple[int, int]:
    """A zigzag number and the position after it; `_BROKEN` if it overruns."""
    value, position = read_zigzag(data, position, end)
    return (value, position) if position <= end else (_BROKEN, end)


@inline
def _varint(data: Array, position: int, end: int) -> tuple[int, int]:
    """The same, but also `_BROKEN` if it needs over 32 bits."""
    value, position = _varlong(data, position, end)
    return value if -(2**31) <= value < 2**31 else _BROKEN, position


@inline
def field_span(data: Array, position: int, end: int) -> tuple[int, int]:
    """The bytes of a field that may be null. If they overrun, they end past `end`, as do all that follow."""
    size, start = _varint(data, position, end)
    return start, start + max(size, 0) if size >= -1 else end + 1


@inline
def _headers_fit(data: Array, position: int, end: int) -> bool:
    count, position = _varint(data, position, end)
    while count > 0 and position < end:
        position = field_span(data, field_span(data, position, end)[1], end)[1]
        count -= 1
    return count == 0 and position == end


@inline
def frame_size(data: Array, start: int, end: int) -> int:
    """The size of a Schema Registry frame: a 0 and an id, or a 1 and a GUID. No JSON begins with either."""
    if end - start >= 5 and data[at(start)] == 0:
        return 5
    return 17 if end - start >= 17 and data[at(start)] == 1 else 0


@kernel
def _parse_records(
    data: Array, batches: Array, wanted: int, strip_frame: bool, found: Array
) -> tuple[int, int]:
    count = 0
    for index in range(len(batches)):
        batch = batches[at(index)]
        before = count
        tail = batch.start
        previous = -1
        for _ in range(batch.count):
            position, tail = field_span(data, tail, batch.end)
            if tail > batch.end:
                return before, index
            later, position = _varlong(data, position + 1, tail)  # past the attributes
            delta, key = _varint(data, position, tail)
            start, end = field_span(data, field_span(data, key, tail)[1], tail)
            if not (previous < delta <= batch.last - batch.first and _headers_fit(data, end, tail)):
                return before, index
            previous = delta
            if batch.first + delta >= wanted:
                column = at(count)
                found[KEY, column] = key
                # A frame alone stays, or the value would pass for a tombstone.
                found[START, column] = start + frame_size(data, start, end - 1) if strip_frame else start
                found[END, column] = end
                found[TAIL, column] = tail
                found[OFFSET, column] = batch.first + delta
                found[TIME, column] = batch.timestamp + (0 if batch.has_append_time else later)
                count += 1
        if batch.count and tail != batch.end:
            return before, index
    return count, len(batches)
