"""Python's values as JSON, so that the worker's decoder can be the only one."""

import json
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import orjson

from logitd import limits
from logitd.compiled.jit import Array, at, inline, kernel
from logitd.compiled.primitives import WIDE_BLOCK, copy_bytes
from logitd.decode.numbers import write_integer

QUOTE, BACKSLASH, COMMA, COLON, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT = b'"\\,:[]{}'
UNSPELLABLE = (TypeError, ValueError, RecursionError)


def _plain(value: Any) -> Any:
    """The nearest thing that JSON has."""
    if isinstance(value, np.ndarray | np.generic):
        return float(value) if isinstance(value, np.floating) else value.tolist()
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, Mapping) or hasattr(value, "to_dict"):
        return dict(value)
    if hasattr(value, "tocoo") and value.shape[:-1] in ((), (1,)):
        row = value.reshape(1, -1).tocsr().tocoo()
        return dict(zip(row.col.tolist(), row.data.tolist(), strict=True))
    if hasattr(value, "isoformat"):
        return value.isoformat() if value == value else None
    return orjson.loads(orjson.dumps(value))


_standard = json.JSONEncoder(default=_plain, separators=(",", ":")).encode


def spelled(value: Any) -> bytes:
    """orjson is the quicker, but it writes infinity as null, and refuses huge integers and numbers as keys."""
    try:
        text = orjson.dumps(value, _plain)
        if text.find(b"null") < 0:
            return text
    except TypeError:
        pass
    return _standard(value).encode()


def spelled_numbers(array: Array) -> bytes:
    """An infinity becomes a number that is too large, and so keeps its fault."""
    if array.dtype.kind == "f":
        array = np.clip(array, -2 * limits.NUMBER_SIZE, 2 * limits.NUMBER_SIZE, dtype=np.float64)
    kind = {"f": np.float64, "i": np.int64}.get(array.dtype.kind, np.uint64)
    return orjson.dumps(np.ascontiguousarray(array, kind), option=orjson.OPT_SERIALIZE_NUMPY)


def spelled_sparse(matrix: Any) -> bytes:
    """A list with an object for each row of a CSR matrix, whose keys are the numbers of the columns."""
    values = np.frombuffer(spelled_numbers(matrix.data), np.uint8)
    key_bytes = len(f'"{matrix.shape[1]}":')
    text = np.empty(len(values) + key_bytes * matrix.nnz + 3 * matrix.shape[0] + WIDE_BLOCK, np.uint8)
    end = _write_objects(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), values, text)
    return text[:end].tobytes()


@kernel
def _write_objects(stops: Array, columns: Array, values: Array, text: Array) -> int:
    text[0], end, here = OPEN_LIST, 1, 1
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
        text[at(end)], text[at(end + 1)], end = CLOSE_OBJECT, COMMA, end + 2
    text[at(end - 1)] = CLOSE_LIST
    return end


def zipped(lists: dict[str, bytes], count: int) -> tuple[Array, Array]:
    """From JSON lists of `count` items each, as many objects with these keys: their text, and where each ends."""
    keys = [b"," + orjson.dumps(key) + b":" for key in lists]
    pieces = [piece for pair in zip(keys, lists.values(), strict=True) for piece in pair]
    bounds = np.cumsum([0, *map(len, pieces)])
    source = np.frombuffer(b"".join([*pieces, bytes(WIDE_BLOCK)]), np.uint8)
    text, ends = np.empty(len(source) + count * sum(map(len, keys)), np.uint8), np.empty(count, np.int64)
    _zip(source, bounds, bounds[1::2].copy(), text, ends)
    return text, ends


@kernel
def _zip(source: Array, bounds: Array, cursors: Array, text: Array, ends: Array) -> None:
    """Each cursor is at the bracket or comma before its list's next item."""
    end = 0
    for row in range(len(ends)):
        start = end
        for member in range(len(cursors)):
            first, stop = cursors[member] + 1, _item_stop(source, cursors[member] + 1)
            end = _append(text, end, source, bounds[2 * member], bounds[2 * member + 1])
            end, cursors[member] = _append(text, end, source, first, stop), stop
        text[at(start)], text[at(end)], end = OPEN_OBJECT, CLOSE_OBJECT, end + 1
        ends[row] = end


@inline
def _append(text: Array, end: int, source: Array, start: int, stop: int) -> int:
    copy_bytes(text, end, source, start, stop - start)
    return end + stop - start


@inline
def _item_stop(source: Array, index: int) -> int:
    depth = 0
    while depth or (source[at(index)] != COMMA and source[at(index)] != CLOSE_LIST):
        byte, index = source[at(index)], index + 1
        depth += (byte | 32 == OPEN_OBJECT) - (byte | 32 == CLOSE_OBJECT)  # either kind of bracket
        if byte == QUOTE:
            while source[at(index)] != QUOTE:
                index += 2 if source[at(index)] == BACKSLASH else 1
            index += 1
    return index
