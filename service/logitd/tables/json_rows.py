"""Rows as JSON objects, for where they must be sent or kept as messages. Learning reads the columns themselves.

Checkpoints know a table by this spelling of its first row, so changing it changes their format.
"""

import re
from itertools import groupby
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from logitd.compiled.jit import Array
from logitd.tables.arrow import offsets_and_bytes
from logitd.tables.columns import Cell, Columns

_ESCAPED = {Cell.STRING: re.compile(rb'[\0-\x1f"\\]'), Cell.BYTES: re.compile(rb'[\0-\x1f"\\\x80-\xff]')}
# What stands before and after a cell's own text, by its kind.
_AFTER = [b'"' if kind in _ESCAPED else b"" for kind in Cell]
_BEFORE = [
    {Cell.NULL: b"null", Cell.FALSE: b"false", Cell.TRUE: b"true"}.get(kind, _AFTER[kind]) for kind in Cell
]

Pieces = list[Any]  # joined, they give each cell's JSON; a piece is an Arrow array, or the same bytes for all


def json_rows(table: Columns, rows: Array) -> tuple[Array, Array]:
    """The bounds of each of these rows in a text, and that text."""
    return offsets_and_bytes(_joined(_pieces(table, 0, table.rows), table.rows).take(rows))


def _pieces(table: Columns, node: int, count: int) -> Pieces:
    first, first_child, children, *_ = table.nodes[node].item()
    kinds = table.kinds[first : first + count]
    values = table.values[first : first + count + 1]
    if not count or kinds[0] < Cell.OBJECT:
        return [_by_kind(_BEFORE, kinds), _own_texts(table.text, kinds, values), _by_kind(_AFTER, kinds)]
    if kinds[0] == Cell.OBJECT:
        members: Pieces = []
        for child in range(first_child, first_child + children):
            *_, start, stop = table.nodes[child].item()
            key = orjson.dumps(table.text[start:stop].tobytes().decode())
            members += [b"," if members else b"", key, b":", *_pieces(table, child, count)]
        return [b"{", *members, b"}"]
    size = int(values[-1])
    items = _joined(_pieces(table, first_child, size), size)
    if kinds[0] == Cell.MAP:
        keys = pc.replace_substring_regex(items, "^null$", '""')
        items = _joined([keys, b":", *_pieces(table, first_child + 1, size)], size)
    listed = pc.binary_join(pa.LargeListArray.from_arrays(values, items), _scalar(b","))
    return [b"{", listed, b"}"] if kinds[0] == Cell.MAP else [b"[", listed, b"]"]


def _by_kind(choices: list[bytes], kinds: Array) -> Any:
    if len(kinds) and kinds.min() == kinds.max():
        return choices[kinds[0]]
    return pa.array(choices, pa.large_binary()).take(kinds)


def _own_texts(text: Array, kinds: Array, values: Array) -> Any:
    """The digits or the string of each cell that has any."""
    has_own = (kinds >= Cell.FLOAT.value) & (kinds <= Cell.BYTES.value)
    if not has_own.any():
        return b""
    kind = kinds[has_own.argmax()]
    if kind == Cell.INTEGER:
        texts = pa.array(values[: len(kinds)]).cast(pa.large_string())
    elif kind == Cell.FLOAT:  # JSON has no infinity, so it becomes a number that is rejected as too large
        texts = pa.array(values[: len(kinds)].view(np.float64)).cast(pa.large_string())
        texts = pc.replace_substring(pc.replace_substring(texts, "nan", "null"), "inf", "1e300")
    else:
        texts = _escaped(text, values, Cell.BYTES if kind == Cell.BYTES else Cell.STRING)
    texts = texts.cast(pa.large_binary())
    return texts if has_own.all() else pc.if_else(has_own, texts, _scalar(b""))


def _escaped(text: Array, bounds: Array, kind: Cell) -> Any:
    buffers = [None, pa.py_buffer(bounds), pa.py_buffer(text)]
    texts = pa.Array.from_buffers(pa.large_binary(), len(bounds) - 1, buffers)
    own = text[bounds[0] : bounds[-1]]
    if kind == Cell.STRING and not ((own < ord(" ")) | (own == ord('"')) | (own == ord("\\"))).any():
        return texts
    escaped = [
        _ESCAPED[kind].sub(lambda match: b"\\u%04x" % ord(match[0]), cell) for cell in texts.to_pylist()
    ]
    return pa.array(escaped, pa.large_binary())


def _joined(pieces: Pieces, count: int) -> Any:
    arguments = [pa.repeat(_scalar(b""), count)]
    for is_constant, group in groupby(pieces, lambda piece: isinstance(piece, bytes)):
        alike = list(group)
        arguments += [_scalar(b"".join(alike))] if is_constant else alike
    return pc.binary_join_element_wise(*arguments, _scalar(b""))


def _scalar(text: bytes) -> Any:
    return pa.scalar(text, pa.large_binary())
