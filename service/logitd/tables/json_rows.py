"""Rows as JSON objects, for where they must be sent or kept as messages. Learning reads the columns themselves.

Checkpoints know a table by this spelling of its first row, so changing it changes their format.
"""

import re
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from logitd.compiled.jit import Array
from logitd.tables.arrow import offsets_and_bytes
from logitd.tables.columns import Cell, Columns

_ESCAPED = {Cell.STRING: re.compile(rb'[\0-\x1f"\\]'), Cell.BYTES: re.compile(rb'[\0-\x1f"\\\x80-\xff]')}
_IS_ESCAPED = np.array([bool(_ESCAPED[Cell.BYTES].match(bytes([byte]))) for byte in range(256)])
# What stands before and after a cell's own text, by its kind.
_WORDS = {Cell.NULL: "null", Cell.FALSE: "false", Cell.TRUE: "true"}
_QUOTES = {Cell.STRING: '"', Cell.BYTES: '"'}
_BEFORE, _AFTER = (
    pa.array([texts.get(kind, "") for kind in Cell], pa.large_binary())
    for texts in (_WORDS | _QUOTES, _QUOTES)
)


def json_rows(table: Columns, rows: Array) -> tuple[Array, Array]:
    """The bounds of each of these rows in a text, and that text."""
    return offsets_and_bytes(_node(table, _plain_cells(table), 0, table.rows).take(rows))


def _node(table: Columns, plain: Any, number: int, count: int) -> Any:
    first, first_child, children, *_ = table.nodes[number].item()
    kind = table.kinds[first] if count else Cell.NULL
    if kind < Cell.OBJECT:
        return plain[first : first + count]
    if kind == Cell.OBJECT:
        pieces: list[Any] = []
        for child in range(first_child, first_child + children):
            name = table.text[table.nodes["name_start"][child] : table.nodes["name_stop"][child]]
            key = orjson.dumps(name.tobytes().decode())
            pieces += [b"%b%b:" % (b"," if pieces else b"", key), _node(table, plain, child, count)]
        return _joined(plain[first : first + count], b"{", *pieces, b"}")
    bounds = table.values[first : first + count + 1]
    items = _node(table, plain, first_child, bounds[-1])
    if kind == Cell.MAP:
        keys = pc.replace_substring_regex(items, "^null$", '""')
        items = _joined(keys, b":", _node(table, plain, first_child + 1, bounds[-1]))
    listed = pc.binary_join(pa.LargeListArray.from_arrays(bounds, items), _scalar(b","))
    return _joined(b"{", listed, b"}") if kind == Cell.MAP else _joined(b"[", listed, b"]")


def _plain_cells(table: Columns) -> Any:
    """The JSON of every cell of the table; nothing for a container."""
    kinds = table.kinds
    values = table.values
    texts = pa.repeat(_scalar(b""), len(kinds))
    for chosen, spell in (
        (kinds == Cell.FLOAT, _floats),
        (kinds == Cell.INTEGER, lambda _, cells: pa.array(values[cells]).cast(pa.large_string())),
        ((kinds >= Cell.NUMERAL) & (kinds <= Cell.BYTES), _texts),
    ):
        if chosen.any():
            texts = pc.replace_with_mask(
                texts, chosen, spell(table, np.flatnonzero(chosen)).cast(pa.large_binary())
            )
    return _joined(_BEFORE.take(kinds), texts, _AFTER.take(kinds))


def _floats(table: Columns, cells: Array) -> Any:
    """JSON has no infinity, so it becomes a number that is rejected as too large."""
    texts = pa.array(table.values[cells].view(np.float64)).cast(pa.large_string())
    return pc.replace_substring(pc.replace_substring(texts, "nan", "null"), "inf", "1e300")


def _texts(table: Columns, cells: Array) -> Any:
    starts, stops = table.values[cells], table.values[cells + 1]
    # Every other span is a gap between two of the cells.
    bounds = pa.py_buffer(np.stack([starts, stops], axis=1))
    spans = pa.Array.from_buffers(
        pa.large_binary(), 2 * len(cells) - 1, [None, bounds, pa.py_buffer(table.text)]
    )
    texts = spans.take(np.arange(0, len(spans), 2))
    bounds, text = offsets_and_bytes(texts)
    doubtful = np.zeros(len(cells), np.bool_)
    doubtful[bounds.searchsorted(np.flatnonzero(_IS_ESCAPED[text]), "right") - 1] = True
    escaped = [
        _ESCAPED[kind].sub(lambda match: b"\\u%04x" % ord(match[0]), cell)
        for kind, cell in zip(
            table.kinds[cells[doubtful]].tolist(), texts.filter(doubtful).to_pylist(), strict=True
        )
    ]
    return pc.replace_with_mask(texts, doubtful, pa.array(escaped, pa.large_binary()))


def _joined(*pieces: Any) -> Any:
    """Element by element; a piece is an array, or the same bytes for all."""
    arguments = (_scalar(piece) if isinstance(piece, bytes) else piece for piece in pieces)
    return pc.binary_join_element_wise(*arguments, _scalar(b""))


def _scalar(text: bytes) -> Any:
    return pa.scalar(text, pa.large_binary())
