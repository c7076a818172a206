"""What is known of each numeric feature, and the scaling and buckets that follow from it."""

import math

import numpy as np

from logitd import limits
from logitd.compiled.jit import Record, inline
from logitd.compiled.primitives import bits_of, float_of

CLIP = 3.0  # deviations; the buckets carry what lies beyond
SETTLED, SAMPLE_PERIOD = 10_000, 16  # after so many values, the statistics need only one example in so many
MEMORY = 1e5  # values; the statistics fade beyond this, so that they follow an endless stream
FREQUENT_ABOVE, RARE_BELOW = 0.6, 0.4
SHORTEST_CENSUS, LONGEST_CENSUS = 8, 1000  # examples
# No steady number is 0.8 deviations above its mean more than 61% of the time. One that is, is a clock
# or a counter: its slope and buckets would only be three more intercepts, so it gets neither.
AHEAD, CLOCK_ABOVE = 0.8, 0.75
CACHED_NUMERICS = 2**11  # so many stay in the cache, and need no prefetching
_STEEP = 1e308  # with a limit of 1, this gain gives the sign
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FRACTION = 2**52 - 1

NUMERIC = np.dtype(
    [
        ("count", "f8"),
        ("mean", "f8"),
        ("variance", "f8"),
        # The extremes are held out of the statistics, since one outlier would flatten the feature for ever.
        ("lowest", "f8"),
        ("highest", "f8"),
        ("census_start", "i8"),
        ("sightings", "i4"),
        ("ahead", "f4"),  # the share of its values that lay well above the mean of those before
        ("column", "u4"),
        ("frequent", "u2"),
        ("bucketed", "u2"),  # outlasts `frequent`, so that a row's columns suit an older model too
    ]
)
SCALING = np.dtype([("center", "f8"), ("gain", "f8"), ("limit", "f8")])


@inline
def scaled(scaling: Record, value: float) -> float:
    return float(max(-scaling.limit, min((value - scaling.center) * scaling.gain, scaling.limit)))


@inline
def begin(numeric: Record, scaling: Record, value: float, now: int, textbook: bool) -> None:
    numeric.count, numeric.lowest, numeric.highest, numeric.census_start = -2.0, value, value, now
    scaling.gain, scaling.limit = (1.0, limits.NUMBER_SIZE) if textbook else (_STEEP, 1.0)


@inline
def is_sampled(now: int, period: float) -> bool:
    """True of one example in `period`, spread evenly and in step with no rhythm that a stream may have."""
    return bool(np.uint64(now) * _GOLDEN >> np.uint64(32) < 2.0**32 / period)


@inline
def observed_counts(now: int) -> float:
    """In example number `now`, the features with a count below this are observed."""
    return math.inf if is_sampled(now, SAMPLE_PERIOD) else SETTLED


@inline
def observe(numeric: Record, scaling: Record, value: float, now: int) -> None:
    """Take in a value of example number `now`, and set the scaling for the next."""
    _take_census(numeric, now, 1 if numeric.count < SETTLED else SAMPLE_PERIOD)
    lowest, highest = numeric.lowest, numeric.highest
    numeric.lowest, numeric.highest = min(lowest, value), max(highest, value)
    numeric.count = min(numeric.count + 1, MEMORY)
    if numeric.count > 0:
        share, gap = 1 / numeric.count, max(lowest, min(value, highest)) - numeric.mean
        mean, variance = numeric.mean + share * gap, (1 - share) * (numeric.variance + share * gap * gap)
        is_ahead = (gap > 0) & (gap * gap > AHEAD**2 * numeric.variance)
        numeric.ahead += (is_ahead - numeric.ahead) / (numeric.count + 2)
        numeric.mean, numeric.variance = mean, variance
        square = variance if numeric.frequent else variance + mean * mean
        scaling.center = mean if numeric.frequent else 0.0
        scaling.gain, scaling.limit = (1 / math.sqrt(square), CLIP) if square > 0 else (_STEEP, 1.0)
        scaling.limit *= numeric.ahead < CLOCK_ABOVE


@inline
def _take_census(numeric: Record, now: int, sightings: int) -> None:
    numeric.sightings += sightings
    elapsed = now + 1 - numeric.census_start
    if elapsed >= max(SHORTEST_CENSUS, min(now >> 1, LONGEST_CENSUS * sightings)):
        numeric.frequent = numeric.sightings > elapsed * (RARE_BELOW if numeric.frequent else FREQUENT_ABOVE)
        numeric.bucketed = (numeric.bucketed | numeric.frequent) & (numeric.ahead < CLOCK_ABOVE)
        numeric.census_start, numeric.sightings = now + 1, 0


@inline
def buckets(value: float) -> tuple[int, int, float]:
    """The buckets at the powers of two on either side of a value, and the share of the outer one.

    A bucket is a float's biased exponent with the value's sign, so that zero has bucket 0.
    """
    bits = bits_of(abs(value))
    inner, sign = bits >> 52, -1 if value < 0 else 1
    return sign * inner, sign * (inner + 1), float_of(bits & _FRACTION | 1023 << 52) - 1.0


def bucket_value(bucket: int) -> float:
    """The value that lies wholly in this bucket."""
    return math.copysign(math.ldexp(1.0, abs(bucket) - 1023), bucket) if bucket else 0.0
