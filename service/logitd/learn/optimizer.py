"""One optimizer: an update rule, its hyperparameters, and the state that `descend` works on."""

from typing import Any, NamedTuple

import numpy as np

from logitd.compiled.arrays import Copier, State, boxed, keep_only, reserved, restored
from logitd.compiled.jit import Array
from logitd.features.rows import WIDEST_ROW, Rows
from logitd.learn.descent import (
    COORDINATE,
    STEP_STATE,
    Columns,
    Hyperparameters,
    add_served_weights,
    apply_all_penalties,
    descend,
)
from logitd.learn.penalties import PENALTY_STATE, Penalty
from logitd.learn.rules import RULES
from logitd.learn.schedules import FASTEST, SLOWEST, schedule_named
from logitd.settings.learning import LearningSettings

# The settings that the state was made under, and that a restart may change.
_SETTINGS = np.dtype([("rate", "f8"), ("schedule", "i8"), ("l1", "f8"), ("l2", "f8")])


class OptimizerSpec(NamedTuple):
    """What sets one optimizer apart from the others of an ensemble."""

    name: str
    rule: str
    learning_rate: float | None
    schedule: str | None
    recency: float = 8.0
    horizon: float = 10_000.0
    predicts_with_average: bool = False


class Optimizer:
    """Holds a weight for each of up to `room` columns, and updates them from rows."""

    def __init__(
        self, spec: OptimizerSpec, settings: LearningSettings, state: State | None, room: int
    ) -> None:
        self.name = spec.name
        self._rule_spec = rule = RULES[spec.rule]
        self._rule = rule.make(settings.beta1, settings.beta2, settings.epsilon)
        rate = spec.learning_rate or rule.learning_rate
        learns_rate = spec.rule == "adagrad" and not (spec.learning_rate or settings.textbook)
        self._hyper = Hyperparameters(
            schedule=schedule_named(spec.schedule or ("adaptive" if learns_rate else "constant")),
            slowest=min(rate, SLOWEST * rule.learning_rate),
            fastest=max(rate, FASTEST * rule.learning_rate),
            penalty=Penalty(settings.l1, settings.l2),
            textbook=settings.textbook,
            scale_free=rule.scale_free,
            recency=spec.recency,
            horizon=spec.horizon,
            predicts_with_average=spec.predicts_with_average,
        )
        self._settings = np.array([(rate, self._hyper.schedule, *self._hyper.penalty)], _SETTINGS)
        self._step = np.zeros(1, STEP_STATE)
        self._step["rate"] = rate
        self._step["lag_scale"] = self._step["trace_scale"] = 1.0
        self._coordinates = reserved(room, self._coordinate_type(self._hyper.penalty), busy=True)
        self._scratch = reserved(WIDEST_ROW, self._coordinates.dtype)
        if state:
            self._restore(state)

    @property
    def step_size(self) -> float:
        """η at the last step."""
        return float(self._step["step_size"][0])

    def learn(self, rows: Rows, width: int, logits: Array) -> None:
        """Learn a row for each of `logits`, and leave there what it was scored beforehand."""
        descend(
            self._rule, self._hyper, self._step, self._coordinates[:width], self._scratch, boxed(rows), logits
        )

    def add_served_weights(self, share: float, columns: Columns, weights: Array) -> None:
        """Add to `weights` a share of what this optimizer would serve for these columns."""
        add_served_weights(self._hyper, self._step, self._coordinates, self._scratch, share, columns, weights)

    def keep(self, columns: Array) -> None:
        """Follow an eviction, after which the marked columns are left."""
        keep_only(self._coordinates, columns)

    def state(self, width: int, copy: Copier) -> State:
        return {
            "settings": self._settings,
            "step": self._step.copy(),
            "coordinates": copy(self._coordinates[:width]),
        }

    def _coordinate_type(self, penalty: Penalty) -> Any:
        rule_state = [(name, "f8") for name in self._rule_spec.state]
        return np.dtype(COORDINATE + rule_state + (PENALTY_STATE if any(penalty) else []))

    def _restore(self, state: State) -> None:
        """A new rate or schedule starts c afresh. Under a new penalty, the old one is first applied in full."""
        self._step = restored(state["step"], STEP_STATE)
        rate, schedule, l1, l2 = restored(state["settings"], _SETTINGS)[0].item()
        if (rate, schedule) != self._settings[0].item()[:2]:
            self._step["rate"] = self._settings["rate"]
        saved = state["coordinates"]
        if (penalty := Penalty(l1, l2)) != self._hyper.penalty:
            saved = restored(saved, self._coordinate_type(penalty))
            apply_all_penalties(penalty, self._step, saved)
            saved = saved[list(self._coordinate_type(Penalty(0.0, 0.0)).names)]
        self._coordinates = restored(saved, self._coordinates.dtype, len(self._coordinates))
