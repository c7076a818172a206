"""Progressive validation: how each example was scored just before it was learned."""

import numpy as np

from logitd.compiled.arrays import Boxed, Copier, State, boxed, restored
from logitd.compiled.jit import Array, Record, at, inline, kernel
from logitd.learn.trainer import Diverged, Learned
from logitd.model.logistic import loss

RECENT = 10_000
LARGEST_LOSS = 1e300  # past this, the next sum may not be finite

SCORE = np.dtype([("logit", "f8"), ("label", "f8"), ("weight", "f8"), ("cost", "f8")])
_TOTALS = np.dtype([("examples", "i8"), ("weight", "f8"), ("loss", "f8"), ("positive", "f8")])


class Progress:
    """The loss and the label rate over the model's whole life, and the most recent scores."""

    def __init__(self, state: State) -> None:
        self._totals = restored(state.get("totals", np.zeros(1, _TOTALS)), _TOTALS)
        self._ring = restored(state.get("recent", np.zeros(0, SCORE)), SCORE, RECENT)

    @property
    def log_loss(self) -> float | None:
        return self._mean("loss")

    @property
    def label_rate(self) -> float | None:
        return self._mean("positive")

    @property
    def recent(self) -> Array:
        """The last RECENT scores or fewer, in no order."""
        return self._ring[: self._totals["examples"][0]]

    def add(self, learned: Learned, first_pass: bool) -> None:
        """An example that was learned before, in an earlier pass, has no part in the lifelong figures."""
        total_loss = _add_scores(self._totals, self._ring, boxed(learned.rows), learned.logits, first_pass)
        if not total_loss < LARGEST_LOSS:  # NaN too
            raise Diverged

    def state(self, copy: Copier) -> State:
        return {"totals": self._totals.copy(), "recent": copy(self.recent)}

    def _mean(self, name: str) -> float | None:
        weight = float(self._totals["weight"][0])
        return float(self._totals[name][0]) / weight if weight else None


@inline
def remember(ring: Array, count: int, head: Record, logit: float, cost: float) -> None:
    """Put a score in a ring that has had `count` before it."""
    score = ring[at(count) % at(RECENT)]
    score.logit = logit
    score.label = head.label
    score.weight = head.weight
    score.cost = cost


@kernel
def _add_scores(totals: Array, ring: Array, rows: Boxed, logits: Array, first_pass: bool) -> float:
    total = totals[0]
    for row in range(len(logits)):
        head = rows[0].heads[at(row + 1)]
        cost = loss(logits[at(row)], head.label)
        remember(ring, total.examples, head, logits[at(row)], cost)
        total.examples += 1
        if first_pass:
            total.weight += head.weight
            total.loss += head.weight * cost
            total.positive += head.weight * head.label
    return float(total.loss)
