"""Arrow columns as one JSON text for each row, with no Python for each row."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa

from logitd.compiled.jit import Array, at, kernel
from logitd.compiled.primitives import BLOCK
from logitd.sources.files.streams import Unreadable
from logitd.sources.files.tables.cells import AMBIGUOUS, GROWTH, NULL, Kind, write_cell
from logitd.sources.files.tables.writing import copy, copy_blocks

RUN_BYTES = 2**22
_SLACK = pa.array([" " * BLOCK], pa.large_string())


class Column(NamedTuple):
    texts: Any  # an Arrow array of large strings, in which null and empty both mean no value
    kind: Kind


class Texts(NamedTuple):
    """Text i is `data[bounds[i]:bounds[i + 1]]`."""

    data: Array
    bounds: Array

    @classmethod
    def joining(cls, arrays: Sequence[Any]) -> "Texts":
        joined = pa.concat_arrays([*arrays, _SLACK])
        _, bounds, data = joined.buffers()
        return cls(np.frombuffer(data, np.uint8), np.frombuffer(bounds, np.int64, len(joined)))

    def to_arrow(self) -> Any:
        buffers = [None, pa.py_buffer(self.bounds), pa.py_buffer(self.data)]
        return pa.Array.from_buffers(pa.large_string(), len(self.bounds) - 1, buffers)


class Template:
    """What stands before each of a row's values, and after the last."""

    def __init__(self, pieces: Sequence[bytes]) -> None:
        data = np.frombuffer(b"".join(pieces) + bytes(BLOCK), np.uint8)
        self._pieces = Texts(data, np.cumsum([0, *map(len, pieces)]))
        self.rows_a_run = max(1, RUN_BYTES // len(data))

    @classmethod
    def of_object(cls, names: Sequence[str]) -> "Template":
        keys = [(b"," if index else b"{") + orjson.dumps(name) + b":" for index, name in enumerate(names)]
        return cls([*keys, b"}"])

    def fill(self, columns: Sequence[Column]) -> Texts:
        """A row of typed cells that are all empty gets an empty text."""
        rows, cells = len(columns[0].texts), Texts.joining([column.texts for column in columns])
        room = GROWTH * len(cells.data) + rows * (len(self._pieces.data) + len(NULL) * len(columns))
        out = Texts(np.empty(room, np.uint8), np.zeros(rows + 1, np.int64))
        if not _fill(self._pieces, cells, np.array([column.kind for column in columns]), out):
            raise Unreadable(
                "has a number such as 1,234 or 1.234, which can be read in two ways; "
                "set --decimal point or --decimal comma"
            )
        return Texts(out.data[: out.bounds[-1]], out.bounds)


@kernel
def _fill(pieces: Texts, cells: Texts, kinds: Array, out: Texts) -> bool:
    rows, place = len(out.bounds) - 1, 0
    for row in range(rows):
        blanks = 0
        for column in range(len(kinds)):
            first, last = pieces.bounds[at(column)], pieces.bounds[at(column + 1)]
            before = copy_blocks(pieces.data, first, last, out.data, place)
            start, end = cells.bounds[at(column * rows + row)], cells.bounds[at(column * rows + row + 1)]
            place = write_cell(cells.data, start, end, kinds[at(column)], out.data, before)
            if place == AMBIGUOUS:
                return False
            if place == before:
                place, blanks = copy(NULL, 0, len(NULL), out.data, place), blanks + 1
        place = copy_blocks(pieces.data, pieces.bounds[-2], pieces.bounds[-1], out.data, place)
        place = out.bounds[row + 1] = place if blanks < len(kinds) else out.bounds[row]
    return True
