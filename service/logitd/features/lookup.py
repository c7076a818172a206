"""Making the lookups that models are addressed by: of all of a table's features, or of those in some rows."""

import numpy as np

from logitd.compiled.arrays import Boxed, boxed, reserved
from logitd.compiled.jit import Array, at, kernel, pinned
from logitd.compiled.primitives import copy_record, prefetch
from logitd.decode.examples import Examples
from logitd.features.encode import encode_known
from logitd.features.index import Kind, Lookup
from logitd.features.rows import ENTRIES_PER_NUMBER, INTERCEPT, Rows
from logitd.features.scaling import SCALING
from logitd.features.slots import EMPTY, fill_slots, find
from logitd.features.terms import Layout

# Both are packed, since a replica holds two models of millions of features while it swaps them.
_SLOT = np.dtype([("key", "u8"), ("target", "u4")])
NUMERIC = np.dtype([("column", "u4")])
_MAX_LOAD = 0.8
_ROOMY = 2**22  # slots; up to so many, three for each key make searches shorter


def whole_lookup(keys: Array, numerics: Array, scalings: Array, layout: Layout) -> Lookup:
    """Column i has `keys[i]`."""
    slots = reserved(max(int(len(keys) / _MAX_LOAD), min(3 * len(keys), _ROOMY)), _SLOT)
    fill_slots(slots, keys, numerics, None)
    return Lookup(slots, numerics, scalings, layout)


def partial_lookup(
    table: Lookup, table_columns: Array, examples: Examples, rows: Rows
) -> tuple[Lookup, Array]:
    """A copy of what these examples use of a table, and the table's column for each of the copy's."""
    layout = table.layout
    size, (numbers, categories) = examples.size, examples.entries
    numbers += len(layout.implied)
    most = min(ENTRIES_PER_NUMBER * numbers + categories + size * len(layout.derived), len(table_columns))
    lookup = Lookup(
        np.zeros(2 * most + 1, _SLOT), np.zeros(numbers + 1, NUMERIC), np.zeros(numbers + 1, SCALING), layout
    )
    origins = np.zeros(most + 1, np.uint32)
    used = (1, 1)
    for first, stop in encode_known(table, examples, rows):
        used = _copy_used(table, table_columns, boxed(rows), stop - first, lookup, origins, used)
    return lookup, origins[: used[0]]


@pinned
@kernel
def _copy_used(
    table: Lookup,
    table_columns: Array,
    box: Boxed,
    count: int,
    lookup: Lookup,
    origins: Array,
    used: tuple[int, int],
) -> tuple[int, int]:
    """`used` is how many columns and numeric features the copy has; this returns how many it has afterwards."""
    rows = box[0]
    width, numerics = used
    for entry in range(rows.heads[count].stop):
        prefetch(table_columns, rows.columns[at(entry + 32)])
        column = rows.columns[at(entry)]
        original = table_columns[at(column)]
        slot = lookup.slots[at(find(lookup.slots, original.key))]
        if column == INTERCEPT or slot.target != EMPTY:
            continue
        slot.key = original.key
        slot.target = width
        origins[at(width)] = column
        if original.kind == Kind.SLOPE:
            slot.target = numerics
            lookup.numerics[at(numerics)].column = width
            number = table.slots[at(find(table.slots, original.key))].target
            copy_record(lookup.scalings, numerics, table.scalings, number)
            numerics += 1
        width += 1
    return width, numerics
