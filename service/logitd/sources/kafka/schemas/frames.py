"""Confluent's frames, which name a message's schema: before its value, or in a header."""

from typing import NamedTuple
from uuid import UUID

import numpy as np
from kafka.record.util import decode_varint

from logitd import limits
from logitd.compiled.jit import Array, at, inline, kernel
from logitd.sources.kafka.records.parse import field_span, frame_size
from logitd.sources.kafka.records.records import END, START, TAIL, KafkaRecord, Records
from logitd.sources.kafka.records.varints import read_zigzag

HEADER = "__value_schema_id"
_HEADER = np.frombuffer(HEADER.encode(), np.uint8)
_SIZES = {b"\x00": 5, b"\x01": 17}  # with a schema's id, and with its GUID


class Frames(NamedTuple):
    distinct: list[bytes]  # an empty one stands for none
    which: Array  # each record's index into them
    starts: Array  # of each value, after any frame


def frames_of(records: Records, has_indexes: bool) -> Frames:
    """With `has_indexes`, a frame ends in the indexes of a Protobuf message type."""
    starts, ends, tails = records.columns[[START, END, TAIL]]
    which = np.empty(len(records), np.int64)
    spans = np.empty((len(records), 2), np.int64)
    count = _find_frames(records.data, starts, ends, tails, has_indexes, which, spans)
    return Frames(
        [records.data[start:stop].tobytes() for start, stop in spans[:count].tolist()], which, starts
    )


def is_framed(record: KafkaRecord) -> bool:
    return (record.value or b"")[:1] in _SIZES or HEADER in dict(record.headers)


def schema_id(frame: bytes) -> int | UUID:
    return UUID(bytes=frame[1:17]) if frame[0] else int.from_bytes(frame[1:5])


def message_indexes(frame: bytes) -> list[int]:
    """The type's place in its file, then in the type around it, and so on."""
    count, position = decode_varint(frame, _SIZES[frame[:1]])
    indexes = []
    for _ in range(count):
        index, position = decode_varint(frame, position)
        indexes.append(index)
    return indexes or [0]


@kernel
def _find_frames(
    data: Array, starts: Array, ends: Array, tails: Array, has_indexes: bool, which: Array, spans: Array
) -> int:
    count = 0
    for row in range(len(starts)):
        start, end = _header(data, ends[row], tails[row])
        stop = _frame_stop(data, start, end, has_indexes)
        if stop == start:
            start = starts[row]
            stop = starts[row] = _frame_stop(data, start, ends[row], has_indexes)
        known = 0
        while known < count and not _are_equal(data[start:stop], data[spans[known, 0] : spans[known, 1]]):
            known += 1
        if known == count:
            spans[count, 0], spans[count, 1] = start, stop
            count += 1
        which[row] = known
    return count


@inline
def _header(data: Array, position: int, end: int) -> tuple[int, int]:
    """The span of the last header that names the schema. It is empty if there is none."""
    found = end, end
    count, position = read_zigzag(data, position, end)
    for _ in range(count):
        name_start, name_stop = field_span(data, position, end)
        start, position = field_span(data, name_stop, end)
        if _are_equal(data[name_start:name_stop], _HEADER):
            found = start, position
    return found


@inline
def _frame_stop(data: Array, start: int, end: int, has_indexes: bool) -> int:
    """Where a frame that starts here stops, which is at `start` if there is no whole one."""
    stop = start + frame_size(data, start, end)
    if has_indexes and stop > start:
        count, stop = read_zigzag(data, stop, end)
        if not 0 <= count <= limits.NESTING:
            return start
        for _ in range(count):
            stop = read_zigzag(data, stop, end)[1]
    return stop if stop <= end else start


@inline
def _are_equal(left: Array, right: Array) -> bool:
    index = len(left) if len(left) == len(right) else -1
    while index > 0 and left[at(index - 1)] == right[at(index - 1)]:
        index -= 1
    return index == 0
