"""Examples as sparse rows: what learning and scoring take."""

import numpy as np

from logitd import limits
from logitd.compiled.arrays import reserved_record
from logitd.compiled.jit import Record
from logitd.compiled.simd import LANES
from logitd.decode.examples import FULL_EXAMPLES
from logitd.features.terms import MOST_DERIVED, MOST_TERMS

Rows = Record

INTERCEPT = 0
ENTRIES_PER_NUMBER = 3  # a slope, and two buckets or two points of its grid
WIDEST_ROW = 2 * LANES + ENTRIES_PER_NUMBER * (limits.FEATURES + MOST_TERMS) + limits.FEATURES + MOST_DERIVED
# Rows are made about so many entries at a time. They then stay in the cache, and a worker's lock is soon free.
USUAL_ENTRIES = 2**15
LOOK_AHEAD = 128  # how far past its last entry a reader may peek, to prefetch
_ENTRIES = (WIDEST_ROW + LOOK_AHEAD + LANES - 1) & -LANES

# A feature counts once in an example. While learning, its slot notes when it was last seen. A model may not be
# written to, so the keys met in one example go into a small hash set instead.
_MET = np.dtype([("key", "u8"), ("stamp", "i8")])
MET_PER_ENTRY = 4  # at least, and at most twice as many

# What a common field held in the example with that stamp. A category's key is zero if there were several.
_HELD = np.dtype(
    [
        ("number_stamp", "i8"),
        ("number", "f8"),
        ("category_stamp", "i8"),
        ("category", "u8"),
        ("number_column", "u4"),
        ("category_column", "u4"),
    ]
)

_HEAD = np.dtype([("label", "f8"), ("weight", "f8"), ("stop", "i8")])
_ROWS = np.dtype(
    [
        ("values", "f8", (_ENTRIES,)),
        ("columns", "u4", (_ENTRIES,)),
        ("groups", "u2", (_ENTRIES,)),
        ("heads", _HEAD, (FULL_EXAMPLES + 1,)),
        # Scratch space for the example being encoded.
        ("stamp", "i8"),  # how many examples have used it
        ("derived_keys", "u8", (MOST_DERIVED,)),
        ("held", _HELD, (MOST_TERMS,)),
        ("met", _MET, (2 * MET_PER_ENTRY * (2 * limits.FEATURES + MOST_TERMS),)),
    ]
)


def new_rows() -> Rows:
    """With room for at least one row. Row i is `heads[i + 1]`; it starts where `heads[i]` stops.

    A row begins with the intercept, and has no other column twice. It is padded to a multiple of LANES with
    intercepts of value zero.
    """
    return reserved_record(_ROWS)
