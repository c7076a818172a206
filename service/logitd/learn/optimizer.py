"""One optimizer: an update rule, its hyperparameters, and the state that `descend` works on."""

from typing import Any, NamedTuple

import numpy as np

from logitd.compiled.arrays import Copier, State, boxed, keep_only, reserved, restored
from logitd.compiled.jit import Array, pinned
from logitd.compiled.primitives import LINE
from logitd.features.rows import WIDEST_ROW, Rows
from logitd.features.terms import MOST_GROUPS, PARTS
from logitd.learn.descent import (
    COORDINATE,
    STEP_STATE,
    Columns,
    Hyperparameters,
    Memory,
    add_served_weights,
    apply_all_penalties,
    descend,
)
from logitd.learn.penalties import PENALTY_STATE, Penalty
from logitd.learn.rules import RULES
from logitd.learn.schedules import FIRST_CROSS_FACTOR, FIRST_FACTOR, GROUP, Schedule, schedule_named
from logitd.settings.learning import LearningSettings

# The settings that the state was made under, and that a restart may change.
_SETTINGS = np.dtype([("rate", "f8"), ("schedule", "i8"), ("l1", "f8"), ("l2", "f8")])


class OptimizerSpec(NamedTuple):
    """What sets one optimizer apart from the others of an ensemble."""

    name: str
    rule: str
    learning_rate: float | None
    schedule: str | None
    recency: float = 3.0
    horizon: float = 100_000.0


class Optimizer:
    """Holds a weight for each of up to `room` columns, and updates them from rows."""

    def __init__(
        self, spec: OptimizerSpec, settings: LearningSettings, state: State | None, room: int, terms: Array
    ) -> None:
        self.name = spec.name
        self._rule_spec = rule = RULES[spec.rule]
        self.rule = rule.make(settings.beta1, settings.beta2, settings.epsilon)
        learns_rate = not (spec.learning_rate or settings.textbook)
        self.hyper = hyper = Hyperparameters(
            schedule=schedule_named(spec.schedule or ("adaptive" if learns_rate else "constant")),
            rate=spec.learning_rate or rule.learning_rate,
            penalty=Penalty(settings.l1, settings.l2),
            textbook=settings.textbook,
            scale_free=rule.scale_free,
            recency=spec.recency,
            horizon=spec.horizon,
        )
        self._settings = np.array([(hyper.rate, hyper.schedule, *hyper.penalty)], _SETTINGS)
        self.step = np.zeros(1, STEP_STATE)
        self.step["lag_scale"] = self.step["trace_scale"] = 1.0
        self.coordinates = reserved(room, self._coordinate_type(hyper.penalty), busy=True)
        self._scratch = reserved(WIDEST_ROW, self.coordinates.dtype)
        self._all_groups = reserved(MOST_GROUPS, GROUP)
        self._descend, self._add_listed_weights = pinned(descend), pinned(add_served_weights)
        self.start_terms(terms, np.arange(len(terms)))
        if state:
            self._restore(state)

    @property
    def step_size(self) -> float:
        """η at the last step, as a mean over the groups of features."""
        factor = self.step["mean_factor"][0] if self.hyper.schedule == Schedule.ADAPTIVE else 1.0
        return float(self.step["step_size"][0] * (factor or FIRST_FACTOR))

    def learn(self, rows: Rows, width: int, steps: Array, logits: Array) -> None:
        """Learn a row for each step, and leave in `logits` how the last snapshot and the average scored it."""
        memory = Memory(self.step, self.coordinates[:width], self.groups, self._scratch)
        self._descend(self.rule, self.hyper, memory, boxed(rows), steps, logits)

    def add_served_weights(self, shares: tuple[float, float], columns: Columns, weights: Array) -> None:
        """Add to `weights` these shares of the columns' last weights and of their averages."""
        add = add_served_weights if columns is None else self._add_listed_weights
        scratch = np.empty(1, self.coordinates.dtype)  # its own, since two threads may be reading
        add(
            self.hyper.penalty,
            Memory(self.step, self.coordinates, self.groups, scratch),
            shares,
            columns,
            weights,
        )

    def start_terms(self, terms: Array, added: Array) -> None:
        """Follow a review, which has added these of the terms. Under a fixed schedule, every factor is 1."""
        self.groups = self._all_groups[: PARTS * len(terms)]
        fresh = np.zeros((len(added), 1), GROUP)
        learned = np.where(terms["sides"][added, None] > 1, FIRST_CROSS_FACTOR, FIRST_FACTOR)
        fresh["factor"] = learned if self.hyper.schedule == Schedule.ADAPTIVE else 1.0
        self.groups.reshape(-1, PARTS)[added] = fresh

    def keep(self, columns: Array) -> None:
        """Follow an eviction, after which the marked columns are left."""
        keep_only(self.coordinates, columns)

    def state(self, width: int, copy: Copier) -> State:
        return {
            "settings": self._settings,
            "step": self.step.copy(),
            "groups": self.groups.copy(),
            "coordinates": copy(self.coordinates[:width]),
        }

    def _coordinate_type(self, penalty: Penalty) -> Any:
        rule_state = [(name, "f8") for name in self._rule_spec.state]
        names = [name for name, _ in COORDINATE + rule_state + (PENALTY_STATE if any(penalty) else [])]
        size = max(8 * len(names), LINE)  # a smaller one would often lie across two cache lines
        return np.dtype({"names": names, "formats": ["f8"] * len(names), "itemsize": size})

    def _restore(self, state: State) -> None:
        """A new rate or schedule starts the factors afresh. Under a new penalty, the old one is first applied."""
        self.step = restored(state["step"], STEP_STATE)
        rate, schedule, l1, l2 = restored(state["settings"], _SETTINGS)[0].item()
        if "groups" in state and (rate, schedule) == self._settings[0].item()[:2]:
            self.groups[:] = restored(state["groups"], GROUP)
        saved = state["coordinates"]
        if (penalty := Penalty(l1, l2)) != self.hyper.penalty:
            saved = restored(saved, self._coordinate_type(penalty))
            apply_all_penalties(penalty, self.step, saved)
            saved = saved[list(self._coordinate_type(Penalty(0.0, 0.0)).names)]
        self.coordinates = restored(saved, self.coordinates.dtype, len(self.coordinates))
