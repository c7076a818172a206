"""Scoring a sample of the examples with the frozen and the best model."""

from typing import NamedTuple

from logitd.compiled.jit import Array, at, kernel, pinned
from logitd.evaluate.contributions import add_row
from logitd.evaluate.progress import remember
from logitd.features.encode import Boxes, encode
from logitd.features.index import Lookup
from logitd.features.sampling import is_sampled
from logitd.model.logistic import loss, probability
from logitd.model.scorer import logit_of


class Rivals(NamedTuple):
    """The two models. Each has scalings and terms of its own, so each may make its own row of an example."""

    frozen: Lookup
    frozen_weights: Array
    best: Lookup
    best_weights: Array
    share_rows: bool


class Sums(NamedTuple):
    """What measuring adds to."""

    windows: Array  # one WINDOW
    ring: Array
    gradient: Array
    contributions: Array


@pinned
@kernel
def measure(
    rivals: Rivals,
    boxes: Boxes,
    first: int,
    importances: Array,
    seen: int,
    periods: tuple[float, float],
    sums: Sums,
) -> None:
    """Measure the sampled ones of the examples from `first` on, which follow `seen` others.

    The ring of scores takes the two labels in the proportion of their `periods`, and so more of a rare one.
    """
    window = sums.windows[0]
    rows = boxes[2][0]
    weights = rivals.frozen_weights
    measured = 0
    stretch = max(1.0, window.sample_period / max(periods))
    for place in range(len(importances)):
        label, importance = boxes[0][0].heads[at(first + place + 1)].label, importances[at(place)]
        period = stretch * (periods[1] if label else periods[0])
        is_measured = is_sampled(seen + place, window.sample_period)
        is_kept = is_sampled(seen + place, period)
        if not (is_measured or is_kept):
            continue
        encode(rivals.frozen, None, boxes, first + place, first + place + 1)
        logit = logit_of(weights, rows, 0)
        cost = loss(logit, label) + window.frozen_penalty
        if is_kept:
            remember(
                sums.ring, window.measured, label, importance * period / window.sample_period, logit, cost
            )
            window.measured += 1
        if not is_measured:
            continue
        error = importance * (probability(logit) - label)
        for entry in range(rows.heads[1].stop):
            if rows.columns[at(entry)] < len(weights):
                sums.gradient[rows.columns[at(entry)]] += error * rows.values[at(entry)]
        add_row(sums.contributions, weights, rows, 0)
        measured += 1
        window.weight += importance
        window.frozen_cost += importance * cost

        if not rivals.share_rows:
            encode(rivals.best, None, boxes, first + place, first + place + 1)
        best_loss = loss(logit_of(rivals.best_weights, rows, 0), label)
        window.best_cost += importance * (best_loss + window.best_penalty)
    for term in range(len(sums.contributions)):
        sums.contributions[at(term)].examples += measured
