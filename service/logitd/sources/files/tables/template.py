"""The JSON that surrounds a row's cells."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import orjson

from logitd.compiled.jit import Array, at, inline
from logitd.compiled.primitives import BLOCK
from logitd.sources.files.tables.cells import GROWTH, NULL
from logitd.sources.files.tables.writing import copy_blocks


class Template(NamedTuple):
    """What stands before each of a row's values, and after the last. Piece i ends at `bounds[i + 1]`."""

    data: Array
    bounds: Array

    @classmethod
    def of(cls, *pieces: bytes) -> "Template":
        return cls(
            np.frombuffer(b"".join(pieces) + bytes(BLOCK), np.uint8), np.cumsum([0, *map(len, pieces)])
        )

    @classmethod
    def of_object(cls, names: Sequence[str]) -> "Template":
        keys = ((b"," if index else b"{") + orjson.dumps(name) + b":" for index, name in enumerate(names))
        return cls.of(*keys, b"}")


@inline
def room_for(template: Template, rows: int, cell_bytes: int) -> int:
    return GROWTH * cell_bytes + rows * (len(template.data) + len(NULL) * len(template.bounds))


@inline
def write_piece(template: Template, piece: int, out: Array, place: int) -> int:
    return copy_blocks(template.data, template.bounds[at(piece)], template.bounds[at(piece + 1)], out, place)
