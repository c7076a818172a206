"""Making the lookup that a stored model is addressed by."""

import numpy as np

from logitd.compiled.arrays import reserved
from logitd.compiled.jit import Array
from logitd.features.index import Lookup
from logitd.features.slots import fill_slots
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
