"""Progressive validation: how each example was scored just before it was learned."""

import numpy as np

from logitd.compiled.arrays import Boxed
from logitd.compiled.jit import Array, Record, at, inline, kernel
from logitd.learn.logistic import loss

RECENT = 10_000

SCORE = np.dtype([("logit", "f8"), ("label", "f8"), ("weight", "f8"), ("cost", "f8")])
TOTALS = np.dtype([("examples", "i8"), ("weight", "f8"), ("loss", "f8"), ("positive", "f8")])


@inline
def remember(ring: Array, count: int, head: Record, logit: float, cost: float) -> None:
    """Put a score in a ring that has had `count` before it."""
    score = ring[at(count) % at(RECENT)]
    score.logit, score.label, score.weight, score.cost = logit, head.label, head.weight, cost


@kernel
def tally_scores(totals: Array, ring: Array, rows: Boxed, logits: Array, first_sight: bool) -> None:
    """An example that was learned before, in an earlier pass, has no part in the lifelong loss."""
    total = totals[0]
    for row in range(len(logits)):
        head = rows[0].heads[at(row + 1)]
        cost = loss(logits[at(row)], head.label)
        remember(ring, total.examples, head, logits[at(row)], cost)
        total.examples += 1
        if first_sight:
            total.weight += head.weight
            total.loss += head.weight * cost
            total.positive += head.weight * head.label
