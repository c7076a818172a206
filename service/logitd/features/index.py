"""The arrays that give every feature a column of its own, in order of first sight, and adding one to them."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from logitd.compiled.jit import Array, Record, at, inline
from logitd.compiled.primitives import copy_bytes
from logitd.decode.examples import Decoded, name_length
from logitd.decode.keys import Key
from logitd.decode.tree import Tree
from logitd.features.names import BEFORE_PARTNER, BEFORE_VALUE
from logitd.features.scaling import start_statistics

_BUCKET_STRIDE = np.uint64(0x4F1BBCDCBFA53E0B)


class Kind(IntEnum):
    """What a column stands for. Checkpoints hold these numbers."""

    INTERCEPT = 0
    SLOPE = 1
    BUCKET = 2
    CATEGORY = 3


# `first_seen` and `last_seen` are example numbers mod 2³².
SLOT = np.dtype([("key", "u8"), ("target", "u4"), ("last_seen", "u4")])
COLUMN = np.dtype(
    [("key", "u8"), ("name_stop", "i8"), ("first_seen", "u4"), ("kind", "i2"), ("bucket", "i2")]
)
COUNTS = np.dtype(
    [
        ("examples", "i8"),
        ("columns", "i8"),
        ("numerics", "i8"),
        ("new_features", "i8"),  # that asked for a column since example number `new_since`
        ("new_since", "i8"),
        ("refused", "i8"),  # for want of room, since features were last evicted
        ("evicted", "i8"),
    ]
)


class Index(NamedTuple):
    """A feature table, as kernels see it while learning."""

    slots: Array
    numerics: Array
    scalings: Array
    counts: Array
    columns: Array
    names: Array
    max_columns: int
    textbook: bool


class Lookup(NamedTuple):
    """The part of an index that is enough to make rows of known features."""

    slots: Array
    numerics: Array  # each with the `column` of its slope, and whether it is `bucketed`
    scalings: Array


@inline
def bucket_key(key: Key, bucket: int) -> Key:
    """The key of one bucket of the number that has this key."""
    return key + np.uint64(2 * bucket + 1) * _BUCKET_STRIDE


@inline
def admit(
    index: Index, source: Decoded, tree: Tree, key: Key, place: int, kind: int, entry: int, bucket: int
) -> None:
    """Give a new feature a column and copy its name. A full table leaves the slot empty."""
    counts = index.counts[0]
    name = (source.categories if kind == Kind.CATEGORY else source.numbers).names[at(entry)]
    end = index.columns[at(counts.columns - 1)].name_stop
    counts.new_features += 1
    if counts.columns > index.max_columns or end + name_length(source, tree, name) > len(index.names):
        counts.refused += 1
        return

    end = _copy_name(index.names, end, source, tree, name)
    if name.partner:
        index.names[at(end)] = BEFORE_PARTNER
        end = _copy_name(index.names, end + 1, source, tree, source.partners.names[at(name.partner)])
    column = index.columns[at(counts.columns)]
    column.key = key
    column.kind = kind
    column.bucket = bucket
    column.name_stop = end
    column.first_seen = counts.examples

    slot = index.slots[at(place)]
    slot.key = key
    slot.target = counts.columns
    slot.last_seen = counts.examples - 1
    if kind == Kind.SLOPE:
        numeric = index.numerics[at(counts.numerics)]
        value = source.numbers.values[at(entry)]
        start_statistics(numeric, index.scalings[at(counts.numerics)], value, counts.examples, index.textbook)
        numeric.column = counts.columns
        slot.target = counts.numerics
        counts.numerics += 1
    counts.columns += 1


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
