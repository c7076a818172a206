"""Where the rows of a CSV file end, so that pyarrow can be handed a block at a time."""

from enum import IntEnum

import numpy as np

from logitd.compiled.jit import Array, at, kernel
from logitd.sources.files.lines import NEWLINE, RETURN, find
from logitd.sources.files.streams import Rewritten, Stream, Unreadable
from logitd.sources.files.tables.cells import QUOTE

_STATE = np.dtype([("place", np.int64), ("previous", np.int64), ("has_newline", np.bool_)], align=True)
_NO_BYTE = 256
_STRAY_QUOTE = "has a stray quote that would swallow the rows after it; mend it, or set --literal-quotes"


class Place(IntEnum):
    OUTSIDE = 0
    IN_QUOTES = 1
    JUST_CLOSED = 2  # or the first half of a doubled quote


class OneRowALine(Rewritten):
    """Every kind of line end becomes a newline between rows, and a carriage return within a cell."""

    def __init__(self, stream: Stream, separator: str, literal_quotes: bool) -> None:
        super().__init__(stream)
        self._separator, self._quote = ord(separator), _NO_BYTE if literal_quotes else QUOTE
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
    kept = 0
    if place == Place.OUTSIDE and previous != RETURN:  # nothing changes before the first quote or return
        kept = find(data, RETURN, 0, find(data, QUOTE, 0, size))
        previous = data[kept - 1] if kept else previous
    for index in range(kept, size):
        byte, before = data[at(index)], previous
        previous = byte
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
