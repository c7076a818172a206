"""The table that gives every feature a column of its own, in order of first sight."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from logitd.compiled.jit import Array, Record, at, inline, kernel, subroutine
from logitd.compiled.primitives import copy_bytes, copy_record, prefetch, rarely
from logitd.decode.examples import Examples, name_length
from logitd.decode.keys import Key
from logitd.features.scaling import begin

# UTF-8 never holds these two bytes, so they can part the pieces of a name.
BEFORE_VALUE, BEFORE_PARTNER = 0xFF, 0xFE
_BUCKET_STRIDE = np.uint64(0x4F1BBCDCBFA53E0B)
FULLEST = 0.6  # of the slots
NOTHING = 0  # as a target: no slot leads to the intercept, and numeric features count from 1


class Kind(IntEnum):
    INTERCEPT = 0
    SLOPE = 1
    BUCKET = 2
    CATEGORY = 3


# `target` is the column, but for a slope the numeric feature. `seen` and `born` are example numbers mod 2³².
SLOT = np.dtype([("key", "u8"), ("target", "u4"), ("seen", "u4")])
COLUMN = np.dtype([("key", "u8"), ("name_stop", "i8"), ("born", "u4"), ("kind", "i2"), ("bucket", "i2")])
# `newcomers` counts the features that asked for a column since example number `counted_from`.
CENSUS = np.dtype(
    [
        (name, "i8")
        for name in ("examples", "columns", "numerics", "newcomers", "turned_away", "dropped", "counted_from")
    ]
)


class Index(NamedTuple):
    census: Array
    slots: Array  # open-addressed, a power of two long
    columns: Array
    names: Array
    numerics: Array
    scalings: Array
    max_columns: int
    textbook: bool


@inline
def bucket_key(key: Key, bucket: int) -> Key:
    return key + np.uint64(2 * bucket + 1) * _BUCKET_STRIDE


@inline
def home(slots: Array, key: Key) -> int:
    return int(np.int64((key >> np.uint64(32)) * np.uint64(len(slots)) >> np.uint64(32)))


@inline
def find(slots: Array, key: Key) -> int:
    """The slot that holds this key, or the empty one where it belongs."""
    slot = home(slots, key)
    while rarely(slots[at(slot)].key != key) and slots[at(slot)].target != NOTHING:
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@subroutine
def admit(
    index: Index, source: Examples, entry: Record, key: Key, slot: Record, kind: int, bucket: int
) -> None:
    """Give a new feature a column and copy its name. A full table leaves the slot empty."""
    census, names = index.census[0], index.names
    end = index.columns[at(census.columns - 1)].name_stop
    census.newcomers += 1
    if census.columns > index.max_columns or end + name_length(source, entry) > len(names):
        census.turned_away += 1
        return
    end = _copy_name(names, end, source, entry)
    if entry.partner:
        names[at(end)] = BEFORE_PARTNER
        end = _copy_name(names, end + 1, source, source.partners[at(entry.partner)])

    column = index.columns[at(census.columns)]
    column.key, column.name_stop, column.born, column.kind, column.bucket = (
        key,
        end,
        census.examples,
        kind,
        bucket,
    )
    slot.key, slot.target, slot.seen = key, census.columns, census.examples - 1
    if kind == Kind.SLOPE:
        numeric = index.numerics[at(census.numerics)]
        begin(numeric, index.scalings[at(census.numerics)], entry.value, census.examples, index.textbook)
        numeric.column = census.columns
        slot.target = census.numerics
        census.numerics += 1
    census.columns += 1


@inline
def _copy_name(names: Array, end: int, source: Examples, entry: Record) -> int:
    field = source.fields[at(entry.field)]
    copy_bytes(names, end, source.paths, field.name_start, field.path_stop - field.name_start)
    end += field.path_stop - field.name_start
    if entry.stop > entry.start:
        names[at(end)] = BEFORE_VALUE
        copy_bytes(names, end + 1, source.text, entry.start, entry.stop - entry.start)
        end += 1 + entry.stop - entry.start
    return int(end)


@kernel
def fill_slots(index: Index, seen: Array) -> None:
    """Fill empty slots from the columns. The oldest features, which are the commonest, get the best places."""
    numeric, count = 0, index.census[0].columns
    for number in range(1, count):
        prefetch(index.slots, home(index.slots, index.columns[min(number + 16, count - 1)].key))
        column = index.columns[number]
        numeric += column.kind == Kind.SLOPE
        slot = index.slots[at(find(index.slots, column.key))]
        slot.key, slot.seen = column.key, seen[number]
        slot.target = numeric if column.kind == Kind.SLOPE else number


@kernel
def move_slots(old: Array, new: Array) -> None:
    """Slots lie in the order of their keys, so both arrays are gone through in order."""
    for number in range(len(old)):
        if old[number].target != NOTHING:
            copy_record(new, find(new, old[number].key), old, number)


@kernel
def read_last_seen(index: Index, seen: Array) -> None:
    """When each column was last seen."""
    for number in range(len(index.slots)):
        slot = index.slots[number]
        column = slot.target
        if rarely(np.uint32(column - 1) < index.census[0].numerics - 1):
            slope = index.numerics[column].column
            column = slope if index.columns[slope].key == slot.key else column
        seen[column] = slot.seen
    seen[NOTHING] = 0


@kernel
def mark_known(slots: Array, entries: Array, known: Array) -> None:
    for number in range(len(entries)):
        known[number] = slots[at(find(slots, entries[number].key))].target != NOTHING
