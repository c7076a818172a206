"""How a field in the last period differs from its own past."""

import math
from typing import NamedTuple

import numpy as np

from logitd.checkpoint.contents import FieldPast
from logitd.compiled.jit import Array, at, inline, kernel, pinned
from logitd.watch.field_counts import BINS, FIRST_CATEGORY_BIN, ZERO_BIN, Count

REMEMBERED = 8000  # sampled examples
DROP, DROP_Z = 0.3, 5.0  # the share of its presence that a field must lose, and in standard errors
# For each distance, in the order of `_measure`: how many of its standard errors chance makes it, and the least
# that counts as a change.
_CHANCE_AND_LEAST = {"type": (1.0, 0.3), "zeros": (1.0, 0.3), "numbers": (1.0, 0.2), "categories": (2.5, 0.4)}
CHANGE_Z = 2.0
# A field whose values mostly stay or rise, such as an hour or a counter, is expected to move.
CLOCK_ORDERED = 0.9
CLOCK_JUMP = 11  # half octaves, or about 50 times: further than such a field is expected to move
_STORED_BIN = np.dtype("<f4")


class Comparison(NamedTuple):
    drift: float  # from 0 to 1: the largest of the distances, less what chance explains
    change: str | None = None  # "dropped" or "shifted"
    details: str = ""


def compare(count: Count, past: FieldPast) -> Comparison:
    now, usual = count.present / count.examples, past.present / past.examples
    pooled = (count.present + past.present) / (count.examples + past.examples)
    error = math.sqrt(pooled * (1 - pooled)) * _error(count.examples, past.examples)
    drift = max(0.0, abs(now - usual) - error)
    if usual - now > max(DROP * usual, DROP_Z * error):
        return Comparison(drift, "dropped", f"is in {now:.0%} of the examples, and was in {usual:.0%}")
    former = _bins_of(past)
    details = ""
    for kind, (distance, values, former_values) in zip(
        _CHANCE_AND_LEAST, _measure(count.bins, former), strict=True
    ):
        if not (values and former_values):
            continue
        error = _error(min(values, count.present), min(former_values, past.present))
        chance, least = _CHANCE_AND_LEAST[kind]
        beyond = distance - chance * error
        drift = max(drift, beyond)
        if beyond > max(least, CHANGE_Z * error):
            details = details or _described(kind, count.bins, former, past.ordered >= CLOCK_ORDERED)
    return Comparison(drift, "shifted" if details else None, details)


def with_period(past: FieldPast | None, count: Count) -> FieldPast:
    """The past with this period added, and what is older faded."""
    past = past or FieldPast(examples=0, present=0, bins=bytes(BINS * _STORED_BIN.itemsize), ordered=1)
    kept = min(1.0, REMEMBERED / max(past.examples, 1))
    present = kept * past.present + count.present
    ordered = count.ordered / count.steps if count.steps else past.ordered
    return FieldPast(
        examples=kept * past.examples + count.examples,
        present=present,
        bins=(kept * _bins_of(past) + count.bins).astype(_STORED_BIN).tobytes(),
        ordered=past.ordered + (ordered - past.ordered) * count.present / max(present, 1),
    )


def warm_up() -> None:
    """Compile or load the comparison now."""
    _measure(np.zeros(BINS), np.zeros(BINS))


def _bins_of(past: FieldPast) -> Array:
    return np.frombuffer(past.bins, _STORED_BIN).astype(float)


def _error(count: float, other: float) -> float:
    return math.sqrt(1 / count + 1 / other) if count and other else math.inf


Distance = tuple[float, float, float]  # with how many values are behind it, now and in the past


@pinned
@kernel
def _measure(bins: Array, former: Array) -> tuple[Distance, Distance, Distance, Distance]:
    """The distance of the numbers other than zero is Kolmogorov's, and the others are total variation."""
    sizes, words = _totals(bins)
    former_sizes, former_words = _totals(former)
    numbers, former_numbers = sizes + bins[ZERO_BIN], former_sizes + former[ZERO_BIN]
    values, former_values = numbers + words, former_numbers + former_words
    gap = widest_gap = variation = 0.0
    for place in range(FIRST_CATEGORY_BIN):
        if place != ZERO_BIN:
            gap += bins[at(place)] / sizes - former[at(place)] / former_sizes
            widest_gap = max(widest_gap, abs(gap))
    for place in range(FIRST_CATEGORY_BIN, BINS):
        variation += abs(bins[at(place)] / words - former[at(place)] / former_words) / 2
    return (
        (abs(words / values - former_words / former_values), values, former_values),
        (abs(bins[ZERO_BIN] / numbers - former[ZERO_BIN] / former_numbers), numbers, former_numbers),
        (widest_gap, sizes, former_sizes),
        (variation, words, former_words),
    )


@inline
def _totals(bins: Array) -> tuple[float, float]:
    """How many numbers other than zero, and how many categories."""
    sizes = words = 0.0
    for place in range(FIRST_CATEGORY_BIN):
        sizes += bins[at(place)] * (place != ZERO_BIN)
    for place in range(FIRST_CATEGORY_BIN, BINS):
        words += bins[at(place)]
    return sizes, words


def _described(kind: str, bins: Array, former: Array, is_clock: bool) -> str:
    """Nothing, if that is how such a field behaves. No value is given away."""
    if kind == "type":
        return "has changed between numbers and categories"
    if kind != "numbers":
        if is_clock:
            return ""
        return "has other categories" if kind == "categories" else "has another share of zeros"
    size, former_size = (_middle_size(each) for each in (bins, former))
    if is_clock and abs(size - former_size) < CLOCK_JUMP:
        return ""
    ratio = float(f"{2 ** ((size - former_size) / 2):.1g}")
    return "has other numbers" + f", about {ratio:g} times as large; its unit may have changed" * (ratio != 1)


def _middle_size(bins: Array) -> int:
    """The median magnitude, in half octaves."""
    totals = (bins[ZERO_BIN + 1 : FIRST_CATEGORY_BIN] + bins[ZERO_BIN - 1 :: -1]).cumsum()
    return int(totals.searchsorted(totals[-1] / 2))
