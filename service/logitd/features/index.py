"""The arrays that give every feature a column of its own, in order of first sight."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from logitd.compiled.arrays import Boxed
from logitd.compiled.jit import Array
from logitd.features.terms import Layout


class Kind(IntEnum):
    """What a column stands for. Checkpoints hold these numbers."""

    INTERCEPT = 0
    SLOPE = 1
    BUCKET = 2
    CATEGORY = 3
    GRID = 4
    DERIVED = 5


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
    layout: Layout
    counts: Array
    columns: Array
    names: Array
    survey: Boxed
    max_columns: int
    textbook: bool


class Lookup(NamedTuple):
    """The part of an index that is enough to make rows of known features."""

    slots: Array
    numerics: Array  # each with the `column` of its slope
    scalings: Array  # a numeric feature past their end counts as unknown
    layout: Layout
