"""Moving new columns from one feature table to another, as between a model and its shards."""

from typing import NamedTuple

import numpy as np

from logitd.compiled.jit import Array, at, kernel
from logitd.compiled.primitives import copy_bytes, copy_record, prefetch
from logitd.features.admission import add_column, has_room, names_end
from logitd.features.index import Index, Kind
from logitd.features.slots import EMPTY, find, home

_AHEAD = 16  # keys whose slots are prefetched


class NewColumns(NamedTuple):
    """The last columns of a table. Each `name_stop` counts from the start of these `names`."""

    columns: Array
    names: Array


@kernel
def append_columns(index: Index, new: NewColumns, places: Array) -> None:
    """Add those whose keys the table lacks. `places` gets each one's column here, or EMPTY if there was no room."""
    start = 0
    for number in range(len(places)):
        prefetch(index.slots, home(index.slots, new.columns[at(min(number + _AHEAD, len(places) - 1))].key))
        column = new.columns[at(number)]
        slot = index.slots[at(find(index.slots, column.key))]
        size = column.name_stop - start
        if slot.target == EMPTY and has_room(index, size):
            end = names_end(index)
            copy_bytes(index.names, end, new.names, start, size)
            add_column(index, column.key, slot, column.kind, end + size, column.bucket)
            slot.last_seen = index.counts[0].examples
            if column.kind == Kind.SLOPE:
                index.numerics[at(index.counts[0].numerics)].column = slot.target
                slot.target = index.counts[0].numerics
                index.counts[0].numerics += 1
        is_numeric = column.kind == Kind.SLOPE and slot.target != EMPTY
        places[at(number)] = index.numerics[slot.target].column if is_numeric else slot.target
        start = column.name_stop


@kernel
def remove_keys(slots: Array, keys: Array) -> None:
    """Each key that was pushed past a removed one moves back, so that no search ends early at the gap."""
    for number in range(len(keys)):
        prefetch(slots, home(slots, keys[at(min(number + _AHEAD, len(keys) - 1))]))
        gap = place = find(slots, keys[at(number)])
        while True:
            place = (place + 1) % len(slots)
            if slots[at(place)].target == EMPTY:
                break
            if (place - home(slots, slots[at(place)].key)) % len(slots) >= (place - gap) % len(slots):
                copy_record(slots, gap, slots, place)
                gap = place
        slots[at(gap)].key = np.uint64(0)
        slots[at(gap)].target = slots[at(gap)].last_seen = EMPTY


@kernel
def note_seen(slots: Array, keys: Array, now: int) -> None:
    """These keys, which the slots must hold, were last seen in this example."""
    for number in range(len(keys)):
        prefetch(slots, home(slots, keys[at(min(number + _AHEAD, len(keys) - 1))]))
        slots[at(find(slots, keys[at(number)]))].last_seen = now
