"""The objective, the best so far, and the best model.

The stream is cut into windows by example count. At each boundary the model is frozen, and then measured on the
next window, which it has not seen, beside the best model so far.
"""

import math

import numpy as np

from logitd.compiled.arrays import Copier, State, prefixed, quick_fields, reserved, restored, under
from logitd.compiled.jit import Array, at, summing_kernel
from logitd.decode.examples import Examples
from logitd.evaluate.contributions import CONTRIBUTION, carried_over, deviations
from logitd.evaluate.measuring import Rivals, Sums, measure
from logitd.evaluate.progress import RECENT, SCORE
from logitd.features.encode import boxes_of
from logitd.features.rows import INTERCEPT, Rows
from logitd.features.scaling import SCALING
from logitd.features.table import FeatureTable, Kept
from logitd.features.terms import layout_state, restored_layout
from logitd.learn.penalties import Penalty, least_subgradient
from logitd.learn.trainer import Parameters

SHORTEST, LONGEST = 100, 10_000  # examples; between these, a tenth of the model's age
COLUMNS_PER_EXAMPLE = 4  # a window is longer where freezing so many columns would dominate
MEASURED_IN_FULL = 12_500  # examples; at n times that age, one example in n is measured ...
SAMPLE_PERIOD, MOST_MEASURED = 16, 2500  # ... down to one in so many, and no more than so many a window
ENDLESS = 2**62

WINDOW = np.dtype(
    [
        ("stop", "i8"),
        ("sample_period", "f8"),
        ("measured", "i8"),  # scores that the ring has had since the penalty last changed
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
        self.seen_share = 1.0  # of a window's examples; shards learn the rest, and those cannot be measured
        self._penalty = penalty
        self._windows = restored(state["window"], WINDOW)
        self._window = self._windows[0]
        self._quick_window = quick_fields(self._windows)
        self._ring = restored(state["measured"], SCORE, RECENT)
        self._gradient = restored(state["gradient"], float, room)
        self.frozen = _restored_parameters(under("frozen", state))
        self.best = _restored_parameters(under("best", state))
        self._share_rows = _make_same_rows(self.frozen, self.best)
        saved = restored(state.get("contributions", np.zeros(0, CONTRIBUTION)), CONTRIBUTION)
        self._contributions = saved if len(saved) else carried_over(saved, self.frozen.layout.terms, 0)
        if (self._window["l1"], self._window["l2"]) != penalty:
            self.reset_objective()

    @property
    def stop(self) -> int:
        """The example count at which the open window ends."""
        return int(self._quick_window["stop"][0])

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

    def effects(self, terms: Array) -> Array:
        """How far each of these terms has lately moved the frozen models' logits."""
        return deviations(self._contributions, terms)

    def measure(
        self,
        table: FeatureTable,
        examples: Examples,
        first: int,
        weights: Array,
        seen: int,
        periods: tuple[float, float],
        scratch: Rows,
    ) -> None:
        """Score an example for each importance weight, from `first` on. They follow `seen` others."""
        frozen, best = self.frozen, self.best
        rivals = Rivals(
            table.lookup(frozen.scalings, frozen.layout),
            frozen.weights,
            table.lookup(best.scalings, best.layout),
            best.weights,
            self._share_rows,
        )
        sums = Sums(self._windows, self._ring, self._gradient, self._contributions)
        measure(rivals, boxes_of(examples, scratch), first, weights, seen, periods, sums)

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
        self._share_rows = _make_same_rows(model, self.best)
        self._contributions = carried_over(self._contributions, model.layout.terms, seen)
        self.schedule(seen, whole_set, until_full)

    def schedule(self, seen: int, whole_set: bool, until_full: int = ENDLESS) -> None:
        """Set where the open window ends, and how much of it is measured."""
        window = self._window
        affordable = min(len(self.frozen.weights) // COLUMNS_PER_EXAMPLE, seen // 4)
        # A full table turns new features away until the window ends, so it ends about then.
        length = max(SHORTEST, min(max(min(seen // 10, LONGEST), affordable), until_full))
        window["stop"] = ENDLESS if whole_set else seen + length
        period = max(1.0, min(seen / MEASURED_IN_FULL, SAMPLE_PERIOD), length / MOST_MEASURED)
        window["sample_period"] = 1.0 if whole_set else max(1.0, self.seen_share * period)

    def state(self, width: int, copy: Copier) -> State:
        """Models are not copied: they never change."""
        own = {
            "window": self._windows,
            "measured": self.measured,
            "gradient": self._gradient[:width],
            "contributions": self._contributions,
        }
        frozen = prefixed("frozen", _parameters_state(self.frozen))
        best = prefixed("best", _parameters_state(self.best))
        return {name: copy(array) for name, array in own.items()} | frozen | best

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


def _make_same_rows(model: Parameters, older: Parameters) -> bool:
    """Whether a model's row of an example will do for the older one too."""
    pairs = (model.layout.terms, older.layout.terms), (model.scalings[: len(older.scalings)], older.scalings)
    return all(np.array_equal(one.view(np.uint8), other.view(np.uint8)) for one, other in pairs)


def _restored_parameters(state: State) -> Parameters:
    weights = np.ascontiguousarray(state["weights"])
    return Parameters(weights, restored(state["scalings"], SCALING), restored_layout(state))


def _parameters_state(model: Parameters) -> State:
    return {"weights": model.weights, "scalings": model.scalings, **layout_state(model.layout)}


def _empty_state() -> State:
    window = np.zeros(1, WINDOW)
    window["stop"] = SHORTEST
    window["sample_period"] = 1.0
    window[["objective", "best_objective", "gradient_norm", "step_norm", "nonzero"]] = math.nan
    nothing = {"weights": np.zeros(1), "scalings": np.zeros(1, SCALING)}
    models = {**prefixed("frozen", nothing), **prefixed("best", nothing)}
    return {"window": window, "measured": np.zeros(0, SCORE), "gradient": np.zeros(1), **models}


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
