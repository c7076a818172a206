"""Making the lookups that models are addressed by: of all of a table's features, or of those in some rows."""

import numpy as np

from logitd.compiled.arrays import Boxed, boxed, reserved
from logitd.compiled.jit import Array, at, inline, kernel
from logitd.compiled.primitives import copy_record, prefetch
from logitd.features.index import Lookup
from logitd.features.rows import INTERCEPT, Rows
from logitd.features.scaling import SCALING
from logitd.features.slots import EMPTY, fill_slots, find

# Both are packed, since a replica holds two models of millions of features while it swaps them.
_SLOT = np.dtype([("key", "u8"), ("target", "u4")])
NUMERIC = np.dtype([("column", "u4"), ("bucketed", "?")])
_MAX_LOAD = 0.8
_ROOMY = 2**22  # slots; up to so many, three for each key make searches shorter


def whole_lookup(keys: Array, numerics: Array, scalings: Array) -> Lookup:
    """Column i has `keys[i]`."""
    slots = reserved(max(int(len(keys) / _MAX_LOAD), min(3 * len(keys), _ROOMY)), _SLOT)
    fill_slots(slots, keys, numerics, None)
    return Lookup(slots, numerics, scalings)


def partial_lookup(table: Lookup, table_columns: Array, rows: Rows, count: int) -> tuple[Lookup, Array]:
    """A copy of what the first `count` rows use of a table, and the table's column for each of the copy's."""
    *_, slopes, entries = rows["heads"][count].item()
    lookup = Lookup(
        np.zeros(2 * entries + 1, _SLOT), np.zeros(slopes + 1, NUMERIC), np.zeros(slopes + 1, SCALING)
    )
    origins = np.zeros(entries + 1, np.uint32)
    width = _copy_used(table, table_columns, boxed(rows), count, lookup, origins)
    return lookup, origins[:width]


@kernel
def _copy_used(
    table: Lookup, table_columns: Array, box: Boxed, count: int, lookup: Lookup, origins: Array
) -> int:
    rows = box[0]
    width = 1
    for slope in range(rows.heads[count].slopes_stop):  # slopes come first, so that column i is numeric i
        number = rows.slopes[at(slope)].numeric
        if _add(lookup, table_columns, table.numerics[at(number)].column, width, origins):
            lookup.numerics[at(width)].column = width
            lookup.numerics[at(width)].bucketed = table.numerics[at(number)].bucketed
            copy_record(lookup.scalings, width, table.scalings, number)
            width += 1
    for entry in range(rows.heads[count].stop):
        prefetch(table_columns, rows.columns[at(entry + 32)])
        column = rows.columns[at(entry)]
        width += column != INTERCEPT and _add(lookup, table_columns, column, width, origins)
    return width


@inline
def _add(lookup: Lookup, table_columns: Array, column: int, width: int, origins: Array) -> bool:
    """Whether the column was not in the copy yet."""
    key = table_columns[at(column)].key
    slot = lookup.slots[at(find(lookup.slots, key))]
    if slot.target != EMPTY:
        return False
    slot.key = key
    slot.target = width
    origins[at(width)] = column
    return True
