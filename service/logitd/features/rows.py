"""Examples as sparse rows: what learning and scoring take."""

from typing import NamedTuple

import numpy as np

from logitd import limits
from logitd.compiled.arrays import reserved
from logitd.compiled.jit import Array
from logitd.decode.examples import FULL_EXAMPLES, MOST_ENTRIES

INTERCEPT = 0
WIDEST_ROW = 1 + 4 * limits.FEATURES  # a slope and two buckets for each number, and the categories
LOOK_AHEAD = 96  # how far past its last entry a reader may peek, to prefetch

ROW = np.dtype([("label", "f8"), ("weight", "f8"), ("square", "f8"), ("unscaled_stop", "i8"), ("stop", "i8")])
# `entry` is the number in the examples that its buckets are named after, or -1 if it sets none.
UNSCALED = np.dtype([("value", "f8"), ("numeric", "u4"), ("entry", "i4")])


class Rows(NamedTuple):
    """Row i is `heads[i + 1]`; it starts where `heads[i]` stops. No column is in a row twice.

    First comes the intercept, then the numeric features' slopes, then buckets and categories. Only the slopes'
    values depend on a model's scaling, so only they have entries in `unscaled`, in the same order.
    """

    heads: Array
    columns: Array
    values: Array
    unscaled: Array


def new_rows() -> Rows:
    """With room for any batch."""
    entries = FULL_EXAMPLES + 4 * MOST_ENTRIES + LOOK_AHEAD
    heads = np.zeros(FULL_EXAMPLES + 1, ROW)
    return Rows(heads, *(reserved(entries, dtype, busy=True) for dtype in (np.uint32, float, UNSCALED)))
