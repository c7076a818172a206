"""A batch of Arrow columns, with all their buffers joined, so that one compiled kernel reads any schema.

The schema is a tree of nodes, and node 0 is the row. A node's cells lie side by side, from its `first` on.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

PADDING = 32  # bytes after the text, since kernels read it a block at a time

# An object's children are its members, a list's is its items, and a map's are its keys and its values.
NODE = np.dtype([(name, "i8") for name in ("first", "first_child", "children", "name_start", "name_stop")])


class Cell(IntEnum):
    """What a cell holds. It is noted for each cell, since a column of a CSV file may mix several kinds."""

    NULL = 0
    FLOAT = 1  # its value has the bits
    INTEGER = 2
    # These are the text from their value to the next cell's.
    NUMERAL = 3  # a number, spelled as in JSON
    STRING = 4
    BYTES = 5  # read as Latin-1
    FALSE = 6
    TRUE = 7
    # An object's members are its children's cells at the same index.
    OBJECT = 8
    # These are their children's cells from their value to the next cell's.
    LIST = 9
    MAP = 10


class Columns(NamedTuple):
    """A node whose cells are spans has one more cell, a NULL that only ends the last span."""

    nodes: NDArray[Any]
    kinds: NDArray[Any]  # a Cell for each cell
    values: NDArray[Any]  # int64, for each cell
    text: NDArray[Any]  # the strings, then the names of the nodes, then PADDING
    rows: int
    is_ascii: bool


def joined_columns(
    nodes: NDArray[Any],
    names: list[str],
    kinds: NDArray[Any],
    values: NDArray[Any],
    texts: list[Any],
    rows: int,
) -> Columns:
    """Columns whose text is these pieces, followed by a name for each node."""
    encoded = [name.encode(errors="replace") for name in names]
    bounds = np.cumsum([sum(map(len, texts)), *map(len, encoded)])
    nodes["name_start"], nodes["name_stop"] = bounds[:-1], bounds[1:]
    text = np.concatenate([*texts, np.frombuffer(b"".join(encoded) + bytes(PADDING), np.uint8)])
    return Columns(nodes, kinds, values, text, rows, bool(text.max() < 128))
