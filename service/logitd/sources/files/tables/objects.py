"""Arrow columns as one JSON text for each row, with no Python for each row."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from logitd.compiled.jit import Array, at, kernel
from logitd.compiled.primitives import BLOCK
from logitd.sources.files.tables.cells import Kind, write_cell
from logitd.sources.files.tables.template import Template, room_for, write_piece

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


def filled(template: Template, columns: Sequence[Column]) -> Texts:
    rows, cells = len(columns[0].texts), Texts.joining([column.texts for column in columns])
    out = Texts(np.empty(room_for(template, rows, len(cells.data)), np.uint8), np.zeros(rows + 1, np.int64))
    _fill(template, cells, np.array([column.kind for column in columns]), out)
    return Texts(out.data[: out.bounds[-1]], out.bounds)


@kernel
def _fill(template: Template, cells: Texts, kinds: Array, out: Texts) -> None:
    rows, place = len(out.bounds) - 1, 0
    for row in range(rows):
        for column in range(len(kinds)):
            start, end = cells.bounds[at(column * rows + row)], cells.bounds[at(column * rows + row + 1)]
            place = write_piece(template, column, out.data, place)
            place = write_cell(cells.data, start, end, kinds[at(column)], out.data, place)
        place = out.bounds[row + 1] = write_piece(template, len(kinds), out.data, place)
