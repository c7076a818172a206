"""Examples as sparse rows: what learning and scoring take."""

import numpy as np

from logitd import limits
from logitd.compiled.arrays import reserved_record
from logitd.compiled.jit import Record
from logitd.compiled.simd import LANES
from logitd.decode.examples import FULL_EXAMPLES, MOST_ENTRIES

Rows = Record

INTERCEPT = 0
WIDEST_ROW = LANES + 4 * limits.FEATURES  # a slope and two buckets for each number, and the categories
LOOK_AHEAD = 128  # how far past its last entry a reader may peek, to prefetch
_ENTRIES = LANES * (FULL_EXAMPLES + 1) + 4 * MOST_ENTRIES + LOOK_AHEAD

# A feature counts once in an example. While learning, its slot notes when it was last seen. A model may not be
# written to, so the keys met in one example go into a small hash set instead.
_MET = np.dtype([("key", "u8"), ("example", "i8")])
MET_PER_ENTRY = 4  # at least, and at most twice as many

_HEAD = np.dtype([("label", "f8"), ("weight", "f8"), ("square", "f8"), ("slopes_stop", "i8"), ("stop", "i8")])
# Only a slope's value depends on a model's scaling. This is what it was made from, and its entry in the rows.
_SLOPE = np.dtype([("unscaled", "f8"), ("numeric", "u4"), ("entry", "u4")])
_ROWS = np.dtype(
    [
        ("values", "f8", (_ENTRIES,)),
        ("columns", "u4", (_ENTRIES,)),
        ("slopes", _SLOPE, (MOST_ENTRIES,)),
        ("heads", _HEAD, (FULL_EXAMPLES + 1,)),
        ("lookups", "i8"),  # how many examples have used `met`
        ("met", _MET, (2 * MET_PER_ENTRY * 2 * limits.FEATURES,)),
    ]
)


def new_rows() -> Rows:
    """With room for any batch. Row i is `heads[i + 1]`; it starts where `heads[i]` stops.

    A row begins with the intercept, and has no other column twice. It is padded to a multiple of LANES with
    intercepts of value zero.
    """
    return reserved_record(_ROWS)
