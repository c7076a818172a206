"""How a field in the last period differs from its own past."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from logitd.checkpoint.contents import FieldPast
from logitd.compiled.jit import Array, Record
from logitd.watch.field_counts import BINS, FIRST_CATEGORY_BIN, ZERO_BIN

REMEMBERED = 8000  # sampled examples
DROP, DROP_Z = 0.3, 5.0  # the share of its presence that a field must lose, and in standard errors
# For each distance: how many of its standard errors chance makes it, and the least that counts as a change.
_CHANCE_AND_LEAST = {"type": (1.0, 0.3), "zeros": (1.0, 0.3), "numbers": (1.0, 0.2), "categories": (2.5, 0.4)}
CHANGE_Z = 2.0
# A field whose values mostly stay or rise, such as an hour or a counter, is expected to move.
CLOCK_ORDERED = 0.9
CLOCK_JUMP = 11  # half octaves, or about 50 times: further than such a field is expected to move


class Comparison(NamedTuple):
    drift: float  # from 0 to 1: the largest of the distances, less what chance explains
    change: str | None = None  # "dropped" or "shifted"
    details: str = ""


def compare(row: Record, examples: int, past: FieldPast) -> Comparison:
    """`row` is the field's count in so many sampled examples."""
    now, usual = row["present"] / examples, past.present / past.examples
    pooled = (row["present"] + past.present) / (examples + past.examples)
    error = math.sqrt(pooled * (1 - pooled)) * _error(examples, past.examples)
    drift = max(0.0, abs(now - usual) - error)
    if usual - now > max(DROP * usual, DROP_Z * error):
        return Comparison(drift, "dropped", f"is in {now:.0%} of the examples, and was in {usual:.0%}")
    bins, former = row["bins"].astype(float), _dense(past)
    details = ""
    for kind, distance, count, former_count in _distances(bins, former):
        error = _error(min(count, row["present"]), min(former_count, past.present))
        chance, least = _CHANCE_AND_LEAST[kind]
        beyond = distance - chance * error
        drift = max(drift, beyond)
        if beyond > max(least, CHANGE_Z * error):
            details = details or _described(kind, bins, former, past.ordered >= CLOCK_ORDERED)
    return Comparison(float(drift), "shifted" if details else None, details)


def with_period(past: FieldPast | None, row: Record, examples: int) -> FieldPast:
    """The past with this period added, and what is older faded."""
    past = past or FieldPast(examples=0, present=0, bins={}, ordered=1)
    kept = min(1.0, REMEMBERED / max(past.examples, 1))
    present = kept * past.present + int(row["present"])
    ordered = row["ordered"] / row["steps"] if row["steps"] else past.ordered
    bins = (kept * _dense(past) + row["bins"]).round(2)
    (places,) = bins.nonzero()
    return FieldPast.model_construct(
        examples=kept * past.examples + examples,
        present=present,
        bins=dict(zip(places.tolist(), bins[places].tolist(), strict=True)),
        ordered=float(past.ordered + (ordered - past.ordered) * row["present"] / max(present, 1)),
    )


def _dense(past: FieldPast) -> Array:
    bins = np.zeros(BINS)
    bins[list(past.bins)] = list(past.bins.values())
    return bins


def _error(count: float, other: float) -> float:
    return math.sqrt(1 / count + 1 / other) if count and other else math.inf


def _sizes(bins: Array) -> Array:
    """The numbers other than zero, as running totals."""
    totals = bins[:FIRST_CATEGORY_BIN].cumsum()
    totals[ZERO_BIN:] -= bins[ZERO_BIN]
    return totals


def _distances(bins: Array, former: Array) -> Iterator[tuple[str, float, float, float]]:
    """Each with the counts behind it. That of numbers is Kolmogorov's, and the others are total variation."""
    sizes, former_sizes = _sizes(bins), _sizes(former)
    categories, former_categories = bins[FIRST_CATEGORY_BIN:], former[FIRST_CATEGORY_BIN:]
    numbers = float(sizes[-1] + bins[ZERO_BIN]), float(former_sizes[-1] + former[ZERO_BIN])
    words = float(categories.sum()), float(former_categories.sum())
    totals = numbers[0] + words[0], numbers[1] + words[1]
    if all(totals):
        yield "type", abs(words[0] / totals[0] - words[1] / totals[1]), *totals
    if all(numbers):
        yield "zeros", abs(bins[ZERO_BIN] / numbers[0] - former[ZERO_BIN] / numbers[1]), *numbers
    if sizes[-1] > 0 and former_sizes[-1] > 0:
        yield (
            "numbers",
            abs(sizes / sizes[-1] - former_sizes / former_sizes[-1]).max(),
            sizes[-1],
            former_sizes[-1],
        )
    if all(words):
        yield "categories", abs(categories / words[0] - former_categories / words[1]).sum() / 2, *words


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
