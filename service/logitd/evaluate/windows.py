"""The objective, the best so far, and the best model.

The stream is cut into windows by example count. At each boundary the model is frozen, and then measured on the
next window, which it has not seen, beside the best model so far.
"""

import math

import numpy as np

from logitd.compiled.arrays import Boxed, Copier, State, boxed, prefixed, reserved, restored, under
from logitd.compiled.jit import Array, Record, at, inline, kernel, summing_kernel
from logitd.compiled.primitives import prefetch
from logitd.evaluate.progress import RECENT, SCORE, remember
from logitd.features.rows import INTERCEPT, Rows
from logitd.features.scaling import CACHED_NUMERICS, SCALING, is_sampled, scaled
from logitd.features.table import Kept
from logitd.learn.penalties import Penalty, least_subgradient
from logitd.learn.trainer import Parameters
from logitd.model.logistic import loss, probability
from logitd.model.scorer import logit_of

SHORTEST, LONGEST = 100, 10_000  # examples; between these, a tenth of the model's age
COLUMNS_PER_EXAMPLE = 4  # a window is longer where freezing so many columns would dominate
MEASURED_IN_FULL = 200_000  # examples; after them, an even sample is measured
SAMPLE_PERIOD, MOST_MEASURED = 16, 2500  # one example in so many, and no more than so many a window
CACHED_COLUMNS = 2**14  # a model of no more stays in the cache, and needs no prefetching
ENDLESS = 2**62

WINDOW = np.dtype(
    [
        ("stop", "i8"),
        ("sample_period", "f8"),
        ("measured", "i8"),  # in all windows since the penalty last changed
        *((sum_, "f8") for sum_ in ("weight", "frozen_cost", "best_cost", "frozen_penalty", "best_penalty")),
        *((term, "f8") for term in ("l1", "l2")),
        # NaN until they exist.
        *(
            (result, "f8")
            for result in ("objective", "best_objective", "gradient_norm", "step_norm", "nonzero")
        ),
    ]
)


class Windows:
    """Holds the frozen and the best model, and measures both on the rows of the open window."""

    def __init__(self, penalty: Penalty, state: State | None, room: int) -> None:
        state = state or _empty_state()
        self._penalty = penalty
        self._windows = restored(state["window"], WINDOW)
        self._window = self._windows[0]
        self._ring = restored(state["measured"], SCORE, RECENT)
        self._gradient = restored(state["gradient"], float, room)
        self.frozen = _restored_parameters(under("frozen", state))
        self.best = _restored_parameters(under("best", state))
        if (self._window["l1"], self._window["l2"]) != penalty:
            self.reset_objective()

    @property
    def stop(self) -> int:
        """The example count at which the open window ends."""
        return int(self._window["stop"])

    @property
    def measured(self) -> Array:
        """The frozen models' last RECENT scores or fewer, in no order."""
        return self._ring[: self._window["measured"]]

    def result(self, name: str) -> float | None:
        """A figure of the last closed window. Until there is one, the objective is that of the open window."""
        value = float(self._window[name])
        if math.isnan(value) and name.endswith("objective") and len(self.measured):
            return self._recent_objective()
        return None if math.isnan(value) else value

    def measure(self, rows: Rows, count: int, seen: int) -> None:
        """Score rows that follow `seen` examples. Their slopes' values are overwritten, so learn them first."""
        _measure(self._windows, self.frozen, self.best, boxed(rows), count, seen, self._ring, self._gradient)

    def close(self, width: int, whole_set: bool) -> None:
        """Judge the frozen model. Over a whole set, its objective there is exact and needs no smoothing."""
        window = self._window
        if window["weight"]:
            objective = window["frozen_cost"] / window["weight"] if whole_set else self._recent_objective()
            window["objective"] = objective
            window["best_objective"] = np.fmin(window["best_objective"], objective)
            gradient = self._gradient[:width]
            window["gradient_norm"] = _gradient_norm(
                self._penalty, self.frozen.weights, gradient, window["weight"]
            )
            if window["frozen_cost"] <= window["best_cost"]:
                self.best = self.frozen
                window["best_penalty"] = window["frozen_penalty"]
        window["weight"] = window["frozen_cost"] = window["best_cost"] = 0

    def keep(self, kept: Kept) -> None:
        """Follow an eviction."""
        self.frozen = self.frozen.keep(kept)
        self.best = self.best.keep(kept)
        self._window["best_penalty"] = _summarise(self._penalty, self.best.weights, self.best.weights)[0]

    def open(self, model: Parameters, seen: int, until_full: int, whole_set: bool) -> None:
        """Freeze this model, to be measured on the window that begins after `seen` examples."""
        window = self._window
        window["frozen_penalty"], step_norm, window["nonzero"] = _summarise(
            self._penalty, model.weights, self.frozen.weights
        )
        window["step_norm"] = step_norm if seen else math.nan
        self.frozen = model
        self.schedule(seen, whole_set, until_full)

    def schedule(self, seen: int, whole_set: bool, until_full: int = ENDLESS) -> None:
        """Set where the open window ends, and how much of it is measured."""
        window = self._window
        affordable = min(len(self.frozen.weights) // COLUMNS_PER_EXAMPLE, seen // 4)
        # A full table turns new features away until the window ends, so it ends about then.
        length = max(SHORTEST, min(max(min(seen // 10, LONGEST), affordable), until_full))
        window["stop"] = ENDLESS if whole_set else seen + length
        in_full = whole_set or seen < MEASURED_IN_FULL
        window["sample_period"] = 1.0 if in_full else max(SAMPLE_PERIOD, length / MOST_MEASURED)

    def state(self, width: int, copy: Copier) -> State:
        """Models are not copied: they never change."""
        own = {"window": self._windows, "measured": self.measured, "gradient": self._gradient[:width]}
        models = {**prefixed("frozen", self.frozen._asdict()), **prefixed("best", self.best._asdict())}
        return {**{name: copy(array) for name, array in own.items()}, **models}

    def _recent_objective(self) -> float:
        return float(np.average(self.measured["cost"], weights=self.measured["weight"]))

    def reset_objective(self) -> None:
        """For when later objectives cannot be compared with earlier ones, as under another penalty."""
        window = self._window
        window["l1"], window["l2"] = self._penalty
        window["objective"] = window["best_objective"] = math.nan
        window["measured"] = window["weight"] = window["frozen_cost"] = window["best_cost"] = 0
        self._gradient = reserved(len(self._gradient), float)
        for name, model in (("frozen_penalty", self.frozen), ("best_penalty", self.best)):
            window[name] = _summarise(self._penalty, model.weights, model.weights)[0]


def _restored_parameters(state: State) -> Parameters:
    return Parameters(np.ascontiguousarray(state["weights"]), restored(state["scalings"], SCALING))


def _empty_state() -> State:
    window = np.zeros(1, WINDOW)
    window["stop"] = SHORTEST
    window["sample_period"] = 1.0
    window[["objective", "best_objective", "gradient_norm", "step_norm", "nonzero"]] = math.nan
    nothing = Parameters(np.zeros(1), np.zeros(1, SCALING))._asdict()
    models = {**prefixed("frozen", nothing), **prefixed("best", nothing)}
    return {"window": window, "measured": np.zeros(0, SCORE), "gradient": np.zeros(1), **models}


@kernel
def _measure(
    windows: Array,
    frozen: Parameters,
    best: Parameters,
    box: Boxed,
    count: int,
    seen: int,
    ring: Array,
    gradient: Array,
) -> None:
    window = windows[0]
    rows = box[0]
    row = _next_sampled(window, 0, count, seen)
    while row < count:
        head = rows.heads[at(row + 1)]
        coming = _next_sampled(window, row + 1, count, seen)
        if coming < count and len(frozen.weights) > CACHED_COLUMNS:
            _prefetch_row(frozen, best, gradient, rows, coming)
        logit = _score(frozen, rows, row)
        error = head.weight * (probability(logit) - head.label)
        for entry in range(rows.heads[at(row)].stop, head.stop):
            gradient[rows.columns[at(entry)]] += error * rows.values[at(entry)]
        cost = loss(logit, head.label) + window.frozen_penalty
        remember(ring, window.measured, head, logit, cost)
        window.measured += 1
        window.weight += head.weight
        window.frozen_cost += head.weight * cost
        window.best_cost += head.weight * (loss(_score(best, rows, row), head.label) + window.best_penalty)
        row = coming


@inline
def _score(model: Parameters, rows: Rows, row: int) -> float:
    """The row's logit. Its slopes' values are left as this model scales them."""
    for number in range(rows.heads[at(row)].slopes_stop, rows.heads[at(row + 1)].slopes_stop):
        slope = rows.slopes[at(number)]
        if slope.numeric < len(model.scalings):
            rows.values[slope.entry] = scaled(model.scalings[slope.numeric], slope.unscaled)
    return logit_of(model.weights, rows, row)


@inline
def _prefetch_row(frozen: Parameters, best: Parameters, gradient: Array, rows: Rows, row: int) -> None:
    """Learning touches none of these arrays, so a large model's have left the cache."""
    before, head = rows.heads[at(row)], rows.heads[at(row + 1)]
    for entry in range(before.stop, head.stop):
        for array in (frozen.weights, best.weights, gradient):
            prefetch(array, rows.columns[at(entry)])
    if len(frozen.scalings) > CACHED_NUMERICS:
        for slope in range(before.slopes_stop, head.slopes_stop):
            for scalings in (frozen.scalings, best.scalings):
                prefetch(scalings, rows.slopes[at(slope)].numeric)


@inline
def _next_sampled(window: Record, row: int, count: int, seen: int) -> int:
    while row < count and not is_sampled(seen + row, window.sample_period):
        row += 1
    return row


@summing_kernel
def _gradient_norm(penalty: Penalty, weights: Array, gradient: Array, importance: float) -> float:
    """Of the least subgradient. It empties the sums in `gradient`."""
    square = (gradient[INTERCEPT] / importance) ** 2
    gradient[INTERCEPT] = 0.0
    for column in range(1, len(gradient)):
        weight = weights[at(column)] if column < len(weights) else 0.0
        square += least_subgradient(penalty, weight, gradient[at(column)] / importance) ** 2
        gradient[at(column)] = 0.0
    return math.sqrt(square)


@summing_kernel
def _summarise(penalty: Penalty, weights: Array, former: Array) -> tuple[float, float, int]:
    """The weights' penalty, their distance from the former ones, and how many are not zero."""
    cost = 0.0
    square = (weights[INTERCEPT] - former[INTERCEPT]) ** 2
    nonzero = 0
    for column in range(1, len(weights)):
        weight = weights[at(column)]
        cost += penalty.l1 * abs(weight) + penalty.l2 * weight * weight
        square += (weight - (former[at(column)] if column < len(former) else 0.0)) ** 2
        nonzero += weight != 0
    return cost, math.sqrt(square), nonzero
