"""Where the rows of a CSV file end, so that it can be read a block at a time."""

from enum import IntEnum

import numpy as np

from logitd.compiled.jit import Array, at, inline, kernel
from logitd.compiled.primitives import BLOCK, bytes_between, copy_bytes, trailing_zeros
from logitd.sources.files.lines import NEWLINE, RETURN
from logitd.sources.files.streams import Rewritten, Stream, Unreadable

_STATE = np.dtype([("place", np.int64), ("previous", np.int64), ("has_newline", np.bool_)], align=True)
NO_QUOTE = 256  # no byte is this
_STRAY_QUOTE = "has a stray quote that would swallow the rows after it; mend it, or set --literal-quotes"


class Place(IntEnum):
    OUTSIDE = 0
    IN_QUOTES = 1
    JUST_CLOSED = 2  # or the first half of a doubled quote


class OneRowALine(Rewritten):
    """Every kind of line end becomes a newline between rows, and a carriage return within a cell."""

    def __init__(self, stream: Stream, separator: int, quote: int) -> None:
        super().__init__(stream)
        self._separator, self._quote = separator, quote
        self._state = np.array([(Place.OUTSIDE, NEWLINE, False)], _STATE)

    def rewrite(self, data: memoryview) -> int:
        if (kept := _rewrite(np.asarray(data), self._separator, self._quote, self._state)) < 0:
            raise Unreadable(_STRAY_QUOTE)
        return kept

    def check_end(self) -> None:
        if self._state["place"][0] == Place.IN_QUOTES:
            raise Unreadable(f"is cut off, or {_STRAY_QUOTE}")


@kernel
def _rewrite(data: Array, separator: int, quote: int, states: Array) -> int:
    state, size = states[0], len(data)
    place, previous, has_newline = state.place, state.previous, state.has_newline
    kept = index = 0
    while index < size:
        plain = _plain_bytes(data, index, quote) if place != Place.JUST_CLOSED else 0
        if plain:
            copy_bytes(data, kept, data, index, plain if kept < index else 0)
            kept, index = kept + plain, index + plain
            previous = data[at(kept - 1)]
        byte, before = data[at(index)], previous
        previous, index = byte, index + 1
        ends_line = (byte == NEWLINE) | (byte == RETURN)
        if place == Place.IN_QUOTES:
            has_newline |= ends_line
            place = Place.JUST_CLOSED.value if byte == quote else place
        elif byte == quote and (place == Place.JUST_CLOSED or before in (separator, NEWLINE, RETURN)):
            place = Place.IN_QUOTES.value
        elif place == Place.JUST_CLOSED:
            if has_newline and byte != separator and not ends_line:
                return -1
            place, has_newline = Place.OUTSIDE.value, False
        if ends_line:
            if byte == NEWLINE and before == RETURN:
                continue
            byte = RETURN if place == Place.IN_QUOTES else NEWLINE
        data[at(kept)] = byte
        kept += 1
    state.place, state.previous, state.has_newline = place, previous, has_newline
    return kept


@inline
def _plain_bytes(data: Array, start: int, quote: int) -> int:
    """How many from here on are surely no quote or line end. The last byte is never among them."""
    index = start
    while index + BLOCK < len(data):
        found = bytes_between(data, index, NEWLINE, RETURN) | bytes_between(data, index, quote, quote)
        if found:
            return int(index - start + trailing_zeros(found))
        index += BLOCK
    return index - start
