"""How a number is scaled, and its buckets.

A number that most examples have is centred, and scaled by each review (see `rescaling`). Any other is divided by
its usual size, which is followed here from value to value.
"""

import numpy as np

from logitd import limits
from logitd.compiled.jit import Record, inline
from logitd.compiled.primitives import bits_of, float_of, rarely

CLIP = 3.0  # spreads
GRID_REACH = 6.0  # spreads from the centre; a value beyond falls into buckets instead
MEMORY = 1000  # values, for the usual size
LARGEST_PULL = 4.0  # a value counts as no more than so many times the usual size
OFF_SCALE = 32.0  # times larger or smaller than the usual size; after a run of such values it is found anew
LONGEST_RUN = 32
SMALLEST_SPREAD = 1 / limits.NUMBER_SIZE
CACHED_NUMERICS = 2**11  # so many stay in the cache, and need no prefetching
_STEEP = 1e308  # with a limit of 1, this gain gives the sign
_FRACTION = 2**52 - 1

STATISTICS = np.dtype(
    [
        ("count", "f8"),
        ("size", "f8"),  # the mean of |x| where it is not zero
        ("center", "f8"),  # this and the next are its robust moments when its scaling settled
        ("spread", "f8"),
        ("lowest", "f8"),  # this and the next bound its usual values, if it has buckets
        ("highest", "f8"),
        ("off_scale", "u4"),  # how many values in a row were
        ("column", "u4"),
    ]
)
SCALING = np.dtype(
    [
        ("center", "f8"),
        ("gain", "f8"),
        ("limit", "f8"),
        ("grid_level", "i2"),  # the points of the grid are 2**grid_level apart
        ("has_grid", "?"),
        ("bucketed", "?"),
        ("centred", "?"),
        ("skips_zero", "?"),  # a zero is as if it were left out
    ],
    align=True,
)


@inline
def scaled(scaling: Record, value: float) -> float:
    """The value that the slope multiplies: centred, scaled and clipped."""
    return float(max(-scaling.limit, min((value - scaling.center) * scaling.gain, scaling.limit)))


@inline
def is_within_grid(scaling: Record, value: float) -> bool:
    """Whether a number's grid, if it has one, reaches this value."""
    return bool(abs(value - scaling.center) * scaling.gain < GRID_REACH)


@inline
def start_scaling(scaling: Record, is_sparse: bool, textbook: bool) -> None:
    """For a new feature, of whose size nothing is known."""
    scaling.gain, scaling.limit = (1.0, limits.NUMBER_SIZE) if textbook else (_STEEP, 1.0)
    scaling.skips_zero = is_sparse


@inline
def observe(numeric: Record, scaling: Record, value: float) -> None:
    """Take in a value of a number that is not centred, and set the scaling for the next."""
    size = abs(value)
    if rarely(size < SMALLEST_SPREAD):
        return
    is_off_scale = (size > OFF_SCALE * numeric.size) | (OFF_SCALE * size < numeric.size)
    numeric.off_scale = (numeric.off_scale + 1) * is_off_scale
    if rarely(numeric.off_scale >= min(1 + numeric.count / 2, LONGEST_RUN)):
        numeric.count = numeric.off_scale = 0
        numeric.size = size
    numeric.count = min(numeric.count + 1, MEMORY)
    numeric.size += (min(size, LARGEST_PULL * numeric.size) - numeric.size) / numeric.count
    scaling.gain = 1 / numeric.size
    scaling.limit = CLIP


@inline
def buckets(value: float) -> tuple[int, int, float]:
    """The buckets at the powers of two on either side of a value, and the share of the outer one.

    A bucket is a float's biased exponent with the value's sign, so that zero has bucket 0.
    """
    bits = bits_of(abs(value))
    inner = bits >> 52
    sign = -1 if value < 0 else 1
    return sign * inner, sign * (inner + 1), float_of(bits & _FRACTION | 1023 << 52) - 1.0
