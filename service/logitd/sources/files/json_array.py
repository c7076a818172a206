"""A file that is one JSON array, read as if each element stood on a line of its own."""

import re

import numpy as np

from logitd.compiled.jit import Array, at, kernel
from logitd.sources.files.lines import NEWLINE, SPACE, is_space
from logitd.sources.files.streams import Rewritten, Stream

OPENING = re.compile(rb"\s*\[(?=\s*[{\]])")
_QUOTE, _BACKSLASH, _COMMA, _OPEN_LIST, _CLOSE_LIST, _OPEN_OBJECT, _CLOSE_OBJECT = b'"\\,[]{}'
_STATE = np.dtype([("depth", np.int64), ("in_string", np.bool_), ("escaped", np.bool_)], align=True)


class ArrayAsLines(Rewritten):
    """Wraps a stream that is just past the opening bracket. What follows the array is left as it is."""

    def __init__(self, stream: Stream) -> None:
        super().__init__(stream)
        self._state = np.array([(1, False, False)], _STATE)

    def rewrite(self, data: memoryview) -> int:
        return _rewrite(np.asarray(data), self._state)

    def check_end(self) -> None:
        if self._state["depth"][0]:
            raise EOFError


@kernel
def _rewrite(data: Array, states: Array) -> int:
    """Work in place, and return the new length. Judging the elements is left to the JSON decoder."""
    state = states[0]
    kept = 0
    depth = state.depth
    in_string = state.in_string
    escaped = state.escaped
    for index in range(len(data)):
        byte = data[at(index)]
        if in_string:
            in_string = escaped or byte != _QUOTE
            escaped = not escaped and byte == _BACKSLASH
            if byte == NEWLINE:
                byte = 0  # as wrong in a string, but it does not end the line
        elif depth:
            in_string = byte == _QUOTE
            depth += (byte == _OPEN_LIST) | (byte == _OPEN_OBJECT)
            depth -= (byte == _CLOSE_LIST) | (byte == _CLOSE_OBJECT)
            if depth == 0 or (depth == 1 and byte == _COMMA):
                byte = NEWLINE
            elif is_space(byte):
                if depth == 1:
                    continue  # so that the array still starts the same once more elements are added
                byte = SPACE
        data[at(kept)] = byte
        kept += 1
    state.depth = depth
    state.in_string = in_string
    state.escaped = escaped
    return kept
