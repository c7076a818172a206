"""Progressive validation: how each example was scored by the last snapshot of the served model before it."""

import numpy as np

from logitd.compiled.arrays import Copier, State, restored
from logitd.compiled.jit import Array, at, inline, kernel, pinned
from logitd.evaluate.label_rate import LabelRate, follow
from logitd.features.sampling import is_sampled
from logitd.learn.trainer import Diverged
from logitd.model.logistic import loss, probability

RECENT = 10_000
LARGEST_LOSS = 1e300  # past this, the next sum may not be finite

SCORE = np.dtype([("logit", "f8"), ("label", "f8"), ("weight", "f8"), ("cost", "f8")])
_TOTALS = np.dtype([("examples", "i8"), ("weight", "f8"), ("loss", "f8"), ("positive", "f8")])


class Progress:
    """The loss and the label rate over the model's whole life, and the most recent scores."""

    def __init__(self, state: State) -> None:
        self._totals = restored(state.get("totals", np.zeros(1, _TOTALS)), _TOTALS)
        self._ring = restored(state.get("recent", np.zeros(0, SCORE)), SCORE, RECENT)
        self.labels = LabelRate(state.get("labels"))

    @property
    def log_loss(self) -> float | None:
        return self._mean("loss")

    @property
    def label_rate(self) -> float | None:
        return self._mean("positive")

    @property
    def recent(self) -> Array:
        """RECENT scores or fewer, in no order. One that stands for several examples has the weight of them all."""
        return self._ring[: self._totals["examples"][0]]

    def add(self, steps: Array, seen: int, first_pass: bool) -> None:
        """An example that was learned before, in an earlier pass, has no part in the lifelong figures."""
        total_loss = _add_scores(
            self._totals, self._ring, self.labels.records, self.labels.periods, steps, seen, first_pass
        )
        if not total_loss < LARGEST_LOSS:  # NaN too
            raise Diverged

    def add_totals(self, weight: float, positive: float, mean_loss: float) -> None:
        """For examples that shards have learned."""
        for name, amount in (("weight", weight), ("positive", positive), ("loss", weight * mean_loss)):
            self._totals[name] += amount

    def state(self, copy: Copier) -> State:
        return {
            "totals": self._totals.copy(),
            "recent": copy(self.recent),
            "labels": self.labels.records.copy(),
        }

    def _mean(self, name: str) -> float | None:
        weight = float(self._totals["weight"][0])
        return float(self._totals[name][0]) / weight if weight else None


@inline
def remember(ring: Array, count: int, label: float, weight: float, logit: float, cost: float) -> None:
    """Put a score in a ring that has had `count` before it."""
    score = ring[at(count) % at(RECENT)]
    score.logit = logit
    score.label = label
    score.weight = weight
    score.cost = cost


@pinned
@kernel
def _add_scores(
    totals: Array,
    ring: Array,
    labels: Array,
    periods: tuple[float, float],
    steps: Array,
    seen: int,
    first_pass: bool,
) -> float:
    total = totals[0]
    for row in range(len(steps)):
        step = steps[at(row)]
        cost = loss(step.logit, step.label)
        period = periods[1] if step.label else periods[0]
        if is_sampled(seen + row, period):
            remember(ring, total.examples, step.label, step.weight * period, step.logit, cost)
            total.examples += 1
        if first_pass:
            follow(labels[0], step.label, step.weight, probability(step.logit))
            total.weight += step.weight
            total.loss += step.weight * cost
            total.positive += step.weight * step.label
    return float(total.loss)
