"""What is known of each numeric feature, and the scaling and buckets that follow from it."""

import math

import numpy as np

from logitd import limits
from logitd.compiled.jit import Record, inline
from logitd.compiled.primitives import bits_of, float_of

CLIP = 3.0  # deviations; the buckets carry what lies beyond
OBSERVED_IN_FULL = 10_000  # values; after them, the statistics take one example in SAMPLE_PERIOD
SAMPLE_PERIOD = 16
MEMORY = 1e5  # values; the statistics fade beyond this, so that they follow an endless stream
FREQUENT_ABOVE, RARE_BELOW = 0.6, 0.4  # shares of the examples
SHORTEST_PERIOD, LONGEST_PERIOD = 8, 1000  # examples over which that share is counted
# No steady number is 0.8 deviations above its mean more than 61% of the time. One that is keeps rising, as a
# timestamp does: its slope and buckets would only be three more intercepts, so it gets neither.
ABOVE = 0.8
RISING_SHARE = 0.75
CACHED_NUMERICS = 2**11  # so many stay in the cache, and need no prefetching
_STEEP = 1e308  # with a limit of 1, this gain gives the sign
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FRACTION = 2**52 - 1

STATISTICS = np.dtype(
    [
        ("count", "f8"),
        ("mean", "f8"),
        ("variance", "f8"),
        # The extremes are held out of the statistics, since one outlier would flatten the feature for ever.
        ("lowest", "f8"),
        ("highest", "f8"),
        ("period_start", "i8"),
        ("occurrences", "i4"),
        ("above_share", "f4"),  # the share of its values that lay well above the mean of those before
        ("column", "u4"),
        ("frequent", "u2"),
        ("bucketed", "u2"),  # outlasts `frequent`, so that a row's columns suit an older model too
    ]
)
SCALING = np.dtype([("center", "f8"), ("gain", "f8"), ("limit", "f8")])


@inline
def scaled(scaling: Record, value: float) -> float:
    """The value that the slope multiplies: centred, scaled and clipped."""
    return float(max(-scaling.limit, min((value - scaling.center) * scaling.gain, scaling.limit)))


@inline
def start_statistics(numeric: Record, scaling: Record, value: float, now: int, textbook: bool) -> None:
    """For a new feature. The count starts at −2, since the two extremes are held out."""
    numeric.count = -2.0
    numeric.lowest = value
    numeric.highest = value
    numeric.period_start = now
    scaling.gain, scaling.limit = (1.0, limits.NUMBER_SIZE) if textbook else (_STEEP, 1.0)


@inline
def is_sampled(now: int, period: float) -> bool:
    """True of one example in `period`, spread evenly and in step with no rhythm that a stream may have."""
    return bool(np.uint64(now) * _GOLDEN >> np.uint64(32) < 2.0**32 / period)


@inline
def observed_counts(now: int) -> float:
    """In example number `now`, the features with a count below this are observed."""
    return math.inf if is_sampled(now, SAMPLE_PERIOD) else OBSERVED_IN_FULL


@inline
def observe(numeric: Record, scaling: Record, value: float, now: int) -> None:
    """Take in a value of example number `now`, and set the scaling for the next."""
    _update_frequency(numeric, now, 1 if numeric.count < OBSERVED_IN_FULL else SAMPLE_PERIOD)
    lowest, highest = numeric.lowest, numeric.highest
    numeric.lowest, numeric.highest = min(lowest, value), max(highest, value)
    numeric.count = min(numeric.count + 1, MEMORY)
    if numeric.count > 0:
        share = 1 / numeric.count
        gap = max(lowest, min(value, highest)) - numeric.mean
        mean, variance = numeric.mean + share * gap, (1 - share) * (numeric.variance + share * gap * gap)
        is_above = (gap > 0) & (gap * gap > ABOVE**2 * numeric.variance)
        numeric.above_share += (is_above - numeric.above_share) / (numeric.count + 2)
        numeric.mean, numeric.variance = mean, variance
        square = variance if numeric.frequent else variance + mean * mean
        scaling.center = mean if numeric.frequent else 0.0
        scaling.gain, scaling.limit = (1 / math.sqrt(square), CLIP) if square > 0 else (_STEEP, 1.0)
        scaling.limit *= numeric.above_share < RISING_SHARE


@inline
def _update_frequency(numeric: Record, now: int, occurrences: int) -> None:
    """At the end of each period, decide whether most examples have this feature."""
    numeric.occurrences += occurrences
    elapsed = now + 1 - numeric.period_start
    if elapsed >= max(SHORTEST_PERIOD, min(now >> 1, LONGEST_PERIOD * occurrences)):
        numeric.frequent = numeric.occurrences > elapsed * (
            RARE_BELOW if numeric.frequent else FREQUENT_ABOVE
        )
        numeric.bucketed = (numeric.bucketed | numeric.frequent) & (numeric.above_share < RISING_SHARE)
        numeric.period_start = now + 1
        numeric.occurrences = 0


@inline
def buckets(value: float) -> tuple[int, int, float]:
    """The buckets at the powers of two on either side of a value, and the share of the outer one.

    A bucket is a float's biased exponent with the value's sign, so that zero has bucket 0.
    """
    bits = bits_of(abs(value))
    inner = bits >> 52
    sign = -1 if value < 0 else 1
    return sign * inner, sign * (inner + 1), float_of(bits & _FRACTION | 1023 << 52) - 1.0


def bucket_value(bucket: int) -> float:
    """The value that lies wholly in this bucket."""
    return math.copysign(math.ldexp(1.0, abs(bucket) - 1023), bucket) if bucket else 0.0
