"""Many values as JSON, with no Python step for each.

A column is a JSON list with a line break as an item after each real one, `[a,\\n,b,\\n]`, since a library writes
that in one call and no JSON value holds a raw line break.
"""

from typing import Any

import numpy as np
import orjson

from logitd import limits
from logitd.compiled.jit import Array, at, inline, kernel
from logitd.compiled.primitives import BLOCK, bytes_between, copy_bytes, trailing_zeros
from logitd.decode.numbers import write_integer
from logitd.library.spelling import quickly_spelled, spelled

QUOTE, COMMA, COLON, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT, BREAK = b'",:]{}\n'
_BREAK_ITEM = orjson.Fragment(b"\n")


def of_values(values: list[Any], first_row: int) -> bytes:
    items = [_BREAK_ITEM] * (2 * len(values))
    items[::2] = values
    return quickly_spelled(items) or b"[%b,\n]" % b",\n,".join(
        spelled(value, f"row {row}") for row, value in enumerate(values, first_row)
    )


def of_array(array: Array) -> bytes:
    """Of its numbers, or of its rows of numbers."""
    between = b"," if array.ndim == 1 else b"],"
    return _numbers(array)[:-1].replace(between, between + b"\n,") + b",\n]"


def of_sparse(matrix: Any) -> bytes:
    """Of an object for each row of a CSR matrix, whose keys are the numbers of the columns."""
    values = np.frombuffer(_numbers(matrix.data), np.uint8)
    key_bytes = len(f'"{matrix.shape[1]}":')
    text = np.zeros(len(values) + key_bytes * matrix.nnz + 5 * matrix.shape[0], np.uint8)
    end = _write_objects(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), values, text)
    return b"[%b]" % text[: end - 1].tobytes()


def zipped(columns: dict[str, bytes], count: int) -> tuple[Array, Array]:
    """An object with these keys for each of the columns' `count` rows: their text, and where each ends."""
    keys = [b"," + orjson.dumps(key) + b":" for key in columns]
    pieces = [piece for pair in zip(keys, columns.values(), strict=True) for piece in pair]
    bounds = np.cumsum([0, *map(len, pieces)])
    source = np.frombuffer(b"".join([*pieces, bytes(BLOCK)]), np.uint8)
    text, ends = np.empty(len(source) + count * sum(map(len, keys)), np.uint8), np.empty(count, np.int64)
    _zip(source, bounds, bounds[1::2] + 1, text, ends)
    return text, ends


def _numbers(array: Array) -> bytes:
    """An infinity becomes a number that is too large, and so keeps its fault."""
    if array.dtype.kind == "f":
        array = np.clip(array, -2 * limits.NUMBER_SIZE, 2 * limits.NUMBER_SIZE, dtype=np.float64)
    kind = {"f": np.float64, "i": np.int64}.get(array.dtype.kind, np.uint64)
    return orjson.dumps(np.ascontiguousarray(array, kind), option=orjson.OPT_SERIALIZE_NUMPY)


@kernel
def _write_objects(stops: Array, columns: Array, values: Array, text: Array) -> int:
    end, here = 0, 1
    for row in range(len(stops) - 1):
        text[at(end)], end = OPEN_OBJECT, end + 1
        for entry in range(stops[row], stops[row + 1]):
            text[at(end)] = QUOTE
            end = write_integer(text, end + 1, columns[at(entry)])
            text[at(end)], text[at(end + 1)], end = QUOTE, COLON, end + 2
            while values[at(here)] != COMMA and values[at(here)] != CLOSE_LIST:
                text[at(end)], end, here = values[at(here)], end + 1, here + 1
            text[at(end)], end, here = COMMA, end + 1, here + 1
        end -= stops[row + 1] > stops[row]
        for byte in (CLOSE_OBJECT, COMMA, BREAK, COMMA):
            text[at(end)], end = byte, end + 1
    return end


@kernel
def _zip(source: Array, bounds: Array, cursors: Array, text: Array, ends: Array) -> None:
    """Each cursor is at its column's next item."""
    end = 0
    for row in range(len(ends)):
        start = end
        for column in range(len(cursors)):
            line_break = _next_break(source, cursors[column])
            end = _append(text, end, source, bounds[2 * column], bounds[2 * column + 1])
            end = _append(text, end, source, cursors[column], line_break - 1)
            cursors[column] = line_break + 2
        text[at(start)], text[at(end)], end = OPEN_OBJECT, CLOSE_OBJECT, end + 1
        ends[row] = end


@inline
def _append(text: Array, end: int, source: Array, start: int, stop: int) -> int:
    copy_bytes(text, end, source, start, stop - start)
    return end + stop - start


@inline
def _next_break(source: Array, index: int) -> int:
    while bytes_between(source, index, BREAK, BREAK) == 0:
        index += BLOCK
    return int(index + trailing_zeros(bytes_between(source, index, BREAK, BREAK)))
