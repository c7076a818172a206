"""Making room in a full table: the features seen once go first, then those least recently seen."""

import numpy as np

from logitd.compiled.jit import Array, at, kernel
from logitd.compiled.primitives import copy_bytes, copy_record, prefetch, rarely
from logitd.features.index import Index, Kind
from logitd.features.rows import INTERCEPT
from logitd.features.slots import EMPTY

_COLUMN_BITS = 30
_COLUMN = 2**_COLUMN_BITS - 1


def most_used(columns: Array, last_seen: Array, now: int, most: int, name_bytes: int) -> Array:
    """Which columns to keep: as many as both limits allow."""
    ranks = np.empty(len(columns), np.int64)
    keep = np.zeros(len(columns), np.bool_)
    _rank(columns, last_seen, now, ranks)
    ranks.sort()
    _mark(columns, ranks[:most], name_bytes, keep)
    return keep


@kernel
def _rank(columns: Array, last_seen: Array, now: int, ranks: Array) -> None:
    """Each rank ends in its column's number, since numbers sort many times faster than their order does."""
    for number in range(len(columns)):
        column = columns[at(number)]
        last = last_seen[at(number)]
        is_point = (column.kind == Kind.BUCKET) | (column.kind == Kind.GRID)  # these are few, and return
        seen_once = (column.first_seen == last) & (not is_point)
        ranks[at(number)] = (seen_once << 32 | np.uint32(now - last)) << _COLUMN_BITS | number
    ranks[INTERCEPT] = INTERCEPT


@kernel
def _mark(columns: Array, ranks: Array, name_bytes: int, keep: Array) -> None:
    keep[INTERCEPT] = True
    for place in range(1, len(ranks)):
        prefetch(columns, ranks[at(min(place + 32, len(ranks) - 1))] & _COLUMN)
        number = ranks[at(place)] & _COLUMN
        name_bytes -= columns[at(number)].name_stop - columns[at(number - 1)].name_stop
        if name_bytes < 0:
            return
        keep[at(number)] = True


@kernel
def pack(columns: Array, names: Array, keep: Array, new_columns: Array, new_names: Array) -> None:
    """Copy the kept columns and their names, side by side."""
    count = start = end = 0
    for number in range(len(keep)):
        stop = columns[at(number)].name_stop
        if keep[at(number)]:
            copy_bytes(new_names, end, names, start, stop - start)
            copy_record(new_columns, count, columns, number)
            end += stop - start
            new_columns[at(count)].name_stop = end
            count += 1
        start = stop


@kernel
def read_last_seen(index: Index, last_seen: Array) -> None:
    """Copy from the slots when each column was last seen."""
    for place in range(len(index.slots)):
        prefetch(last_seen, index.slots[at(min(place + 64, len(index.slots) - 1))].target)
        slot = index.slots[at(place)]
        column = slot.target
        may_be_numeric = np.uint32(column - 1) < index.counts[0].numerics - 1
        if rarely(may_be_numeric):
            slope = index.numerics[column].column
            column = slope if index.columns[slope].key == slot.key else column
        last_seen[column] = slot.last_seen
    last_seen[EMPTY] = 0
