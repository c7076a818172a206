"""The table that gives every feature a column of its own, in order of first sight."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from logitd.compiled.jit import Array, Record, at, inline, kernel
from logitd.compiled.primitives import copy_bytes, prefetch, rarely
from logitd.decode.examples import Decoded, name_length
from logitd.decode.keys import Key
from logitd.decode.tree import Tree
from logitd.features.scaling import begin
from logitd.features.slots import NOTHING, find, home

# UTF-8 never holds these two bytes, so they can part the pieces of a name.
BEFORE_VALUE, BEFORE_PARTNER = 0xFF, 0xFE
_BUCKET_STRIDE = np.uint64(0x4F1BBCDCBFA53E0B)


class Kind(IntEnum):
    INTERCEPT = 0
    SLOPE = 1
    BUCKET = 2
    CATEGORY = 3


# `born` is an example number mod 2³².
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
    slots: Array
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
def admit(
    index: Index, source: Decoded, tree: Tree, key: Key, place: int, kind: int, entry: int, bucket: int
) -> None:
    """Give a new feature a column and copy its name. A full table leaves the slot empty."""
    census, names, slot = index.census[0], index.names, index.slots[at(place)]
    name = (source.categories if kind == Kind.CATEGORY else source.numbers).names[at(entry)]
    end = index.columns[at(census.columns - 1)].name_stop
    census.newcomers += 1
    if census.columns > index.max_columns or end + name_length(source, tree, name) > len(names):
        census.turned_away += 1
        return

    end = _copy_name(names, end, source, tree, name)
    if name.partner:
        names[at(end)] = BEFORE_PARTNER
        end = _copy_name(names, end + 1, source, tree, source.partners.names[at(name.partner)])
    column = index.columns[at(census.columns)]
    column.key, column.kind, column.bucket = key, kind, bucket
    column.name_stop, column.born = end, census.examples
    slot.key, slot.target, slot.seen = key, census.columns, census.examples - 1
    if kind == Kind.SLOPE:
        numeric, value = index.numerics[at(census.numerics)], source.numbers.values[at(entry)]
        begin(numeric, index.scalings[at(census.numerics)], value, census.examples, index.textbook)
        numeric.column = census.columns
        slot.target = census.numerics
        census.numerics += 1
    census.columns += 1


@inline
def _copy_name(names: Array, end: int, source: Decoded, tree: Tree, name: Record) -> int:
    field = tree.fields[at(name.field)]
    copy_bytes(names, end, tree.paths, field.name_start, field.path_stop - field.name_start)
    end += field.path_stop - field.name_start
    if name.stop > name.start:
        names[at(end)] = BEFORE_VALUE
        copy_bytes(names, end + 1, source.text, name.start, name.stop - name.start)
        end += 1 + name.stop - name.start
    return int(end)


@kernel
def fill_slots(index: Index, seen: Array) -> None:
    """Fill empty slots from the columns, and point each numeric feature at its own."""
    numeric, count = 0, index.census[0].columns
    for number in range(1, count):
        prefetch(index.slots, home(index.slots, index.columns[min(number + 32, count - 1)].key))
        column = index.columns[number]
        slot = index.slots[at(find(index.slots, column.key))]
        slot.key, slot.target, slot.seen = column.key, number, seen[number]
        if column.kind == Kind.SLOPE:
            numeric += 1
            slot.target, index.numerics[numeric].column = numeric, number


@kernel
def read_last_seen(index: Index, seen: Array) -> None:
    """When each column was last seen."""
    for number in range(len(index.slots)):
        prefetch(seen, index.slots[at(min(number + 64, len(index.slots) - 1))].target)
        slot = index.slots[at(number)]
        column = slot.target
        if rarely(np.uint32(column - 1) < index.census[0].numerics - 1):
            slope = index.numerics[column].column
            column = slope if index.columns[slope].key == slot.key else column
        seen[column] = slot.seen
    seen[NOTHING] = 0


@kernel
def mark_known(slots: Array, keys: Array, known: Array) -> None:
    for number in range(len(keys)):
        known[number] = slots[at(find(slots, keys[number]))].target != NOTHING
