"""The records inside uncompressed batches."""

from typing import NamedTuple

import numpy as np
from kafka.record.util import decode_varint

from logitd.compiled.jit import Array, at, inline, kernel

_SMALLEST_RECORD = 7
_BROKEN = -(2**40)  # below any length or delta, and harmless to add to a position
RecordHeader = tuple[str, bytes | None]


class KafkaRecord(NamedTuple):
    """One record, as its producer sent it."""

    key: bytes | None
    value: bytes | None
    headers: list[RecordHeader]


class RecordSpans(NamedTuple):
    """Spans of `data`: record i runs from `keys[i]` to `tails[i]`, its value from `starts[i]` to `ends[i]`."""

    data: Array
    offsets: Array
    keys: Array
    starts: Array
    ends: Array
    tails: Array

    def record(self, index: int) -> KafkaRecord:
        """A copy of one record's key, value and headers."""
        encoded = self.data[self.keys[index] : self.tails[index]].tobytes()
        key, position = _field(encoded, 0)
        value, position = _field(encoded, position)
        return KafkaRecord(key, value, headers(encoded[position:]))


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


def parse_records(data: Array, batches: Array, wanted: int, strip_frame: bool) -> tuple[RecordSpans, int]:
    """The records from offset `wanted` on, and the number of batches before the first that makes no sense.

    With `strip_frame`, a value begins after its Schema Registry frame, if it has one.
    """
    columns = np.empty((5, min(int(batches["count"].sum()), len(data) // _SMALLEST_RECORD)), np.int64)
    count, readable = _parse_records(batches, wanted, strip_frame, RecordSpans(data, *columns))
    return RecordSpans(data, *columns[:, :count]), readable


@inline
def _varint(data: Array, position: int, end: int) -> tuple[int, int]:
    """A zigzag number and the position after it; `_BROKEN` if it overruns, or needs over 32 bits."""
    value = shift = 0
    while position < end and shift < 70:
        byte = data[at(position)]
        position += 1
        value |= (byte & 127) << shift
        if byte < 128:
            return _BROKEN if value >> 32 else (value >> 1) ^ -(value & 1), position
        shift += 7
    return _BROKEN, end


@inline
def _span(data: Array, position: int, end: int) -> tuple[int, int]:
    """The bytes of a field that may be null. If they overrun, they end past `end`, as do all that follow."""
    size, start = _varint(data, position, end)
    return start, start + max(size, 0) if size >= -1 else end + 1


@inline
def _headers_fit(data: Array, position: int, end: int) -> bool:
    count, position = _varint(data, position, end)
    while count > 0 and position < end:
        position = _span(data, _span(data, position, end)[1], end)[1]
        count -= 1
    return count == 0 and position == end


@inline
def _frame_size(data: Array, start: int, end: int) -> int:
    """The size of a Schema Registry frame: a 0 and an id, or a 1 and a GUID. No JSON begins with either."""
    if end - start > 5 and data[at(start)] == 0:
        return 5
    return 17 if end - start > 17 and data[at(start)] == 1 else 0


@kernel
def _parse_records(batches: Array, wanted: int, strip_frame: bool, found: RecordSpans) -> tuple[int, int]:
    data = found.data
    count = 0
    for index in range(len(batches)):
        batch = batches[at(index)]
        before = count
        tail = batch.start
        previous = -1
        for _ in range(batch.count):
            position, tail = _span(data, tail, batch.end)
            if tail > batch.end:
                return before, index
            position = _varint(data, position + 1, tail)[1]  # past the attributes and the timestamp
            delta, key = _varint(data, position, tail)
            start, end = _span(data, _span(data, key, tail)[1], tail)
            if not (previous < delta <= batch.last - batch.first and _headers_fit(data, end, tail)):
                return before, index
            previous = delta
            if batch.first + delta >= wanted:
                row = at(count)
                found.offsets[row] = batch.first + delta
                found.keys[row] = key
                found.tails[row] = tail
                found.starts[row] = start + _frame_size(data, start, end) if strip_frame else start
                found.ends[row] = end
                count += 1
        if batch.count and tail != batch.end:
            return before, index
    return count, len(batches)
