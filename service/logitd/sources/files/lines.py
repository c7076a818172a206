"""A stream of bytes as runs of lines."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import types

from logitd import limits
from logitd.compiled.jit import Array, at, inline, kernel
from logitd.messages import Messages, run_of
from logitd.outcomes import Outcome
from logitd.sources.files.streams import Rewritten, Stream

BLOCK_BYTES = 2**20
NEWLINE, RETURN, SPACE, TAB = b"\n\r \t"
_KEPT_BYTES = limits.MESSAGE_BYTES + 2  # of a longer line: too many, even if the last is a carriage return
_memchr: Any = types.ExternalFunction("memchr", types.uintp(types.uintp, types.intc, types.uintp))


class ReturnsAsNewlines(Rewritten):
    """For a file whose lines end in a carriage return alone."""

    def rewrite(self, data: memoryview) -> int:
        data[:] = data.tobytes().replace(b"\r", b"\n")
        return len(data)


def line_runs(stream: Stream) -> Iterator[Messages]:
    """Each line that is not blank, numbered from 1."""
    spans = np.empty((3, BLOCK_BYTES // 2 + 2), np.int64)
    next_line = 1
    for block in whole_lines(stream, BLOCK_BYTES):
        count, next_line = _find_lines(block, next_line, spans)
        starts, ends, offsets = spans[:, :count].copy()
        yield run_of(block, starts, ends, offsets, refused=_too_large(block, starts, ends))


def _too_large(data: Array, starts: Array, ends: Array) -> dict[int, str]:
    if len(data) <= limits.MESSAGE_BYTES:
        return {}
    indices = np.flatnonzero(ends - starts > limits.MESSAGE_BYTES)
    return dict.fromkeys(indices.tolist(), Outcome.TOO_LARGE.name)


def whole_lines(stream: Stream, size: int) -> Iterator[Array]:
    """Blocks of about this size that end where a line does. A line past the limit loses its end."""
    buffer = np.empty(size, np.uint8)
    held = 0
    while count := stream.readinto(buffer[held : held + size].data):
        first, last = _outer_newlines(buffer, held, held + count)
        if first < 0:
            held = min(held + count, _KEPT_BYTES)
            if len(buffer) < held + size:
                buffer = _with_room(buffer[:held], _KEPT_BYTES + size)
            continue
        block = buffer[: last + 1]
        rest = buffer[last + 1 : held + count]
        yield block if first <= _KEPT_BYTES else np.delete(block, slice(_KEPT_BYTES, first))
        buffer = _with_room(rest, size)
        held = len(rest)
    if held:
        yield buffer[:held]


def _with_room(held: Array, room: int) -> Array:
    buffer = np.empty(len(held) + room, np.uint8)
    buffer[: len(held)] = held
    return buffer


@inline
def is_space(byte: int) -> bool:
    """Whether JSON takes it for white space."""
    return (byte == SPACE) | (byte == TAB) | (byte == RETURN) | (byte == NEWLINE)


@inline
def _find(data: Array, byte: int, start: int, end: int) -> int:
    """Where the byte first is, or else `end`."""
    found = _memchr(data.ctypes.data + at(start), byte, at(end - start))
    return int(np.int64(found - data.ctypes.data)) if found else end


@kernel
def _outer_newlines(data: Array, start: int, end: int) -> tuple[int, int]:
    first, last = _find(data, NEWLINE, start, end), end - 1
    if first == end:
        return -1, -1
    while data[at(last)] != NEWLINE:
        last -= 1
    return first, last


@kernel
def _find_lines(data: Array, line: int, spans: Array) -> tuple[int, int]:
    count = start = 0
    while start < len(data):
        end = _find(data, NEWLINE, start, len(data))
        visible = start
        while visible < end and is_space(data[at(visible)]):
            visible += 1
        if visible < end or end - start >= _KEPT_BYTES:
            spans[0, count] = start
            spans[1, count] = end - (data[at(end - 1)] == RETURN)
            spans[2, count] = line
            count += 1
        start = end + 1
        line += 1
    return count, line
