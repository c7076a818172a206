"""One learner: a rule, its plan, and the state that `descend` works on."""

from typing import NamedTuple

import numpy as np

from logitd.compiled.arrays import Copier, State, boxed, copied, keep_only, reserved, with_room
from logitd.compiled.jit import Array
from logitd.features.rows import WIDEST_ROW, Rows
from logitd.learn.descent import COORDINATE, PACE, Columns, Plan, add_settled, descend, pay_in_full
from logitd.learn.penalties import DEBT, Penalty
from logitd.learn.rules import FAMILIES
from logitd.learn.schedules import FASTEST, SLOWEST, schedule_named
from logitd.settings.learning import LearningSettings

# What a restart may change, and the state was made under.
_TERMS = np.dtype([("rate", "f8"), ("schedule", "i8"), ("l1", "f8"), ("l2", "f8")])


class Recipe(NamedTuple):
    name: str
    rule: str
    learning_rate: float | None
    schedule: str | None
    recency: float = 8.0
    horizon: float = 10_000.0
    predicts_with_average: bool = False


def recipes(settings: LearningSettings) -> list[Recipe]:
    if settings.optimizer != "auto":
        return [Recipe(settings.optimizer, settings.optimizer, settings.learning_rate, settings.schedule)]
    return [
        Recipe("adagrad", "adagrad", settings.learning_rate, settings.schedule),
        Recipe("adagrad_slow", "adagrad", 0.35, "constant"),
        Recipe("adagrad_averaged", "adagrad", 4.0, "constant", 4.0, 1e6, predicts_with_average=True),
        Recipe("sgd", "sgd", 3.0, "constant"),
    ]


class Member:
    def __init__(self, recipe: Recipe, settings: LearningSettings, state: State | None, room: int) -> None:
        family = FAMILIES[recipe.rule]
        rate = recipe.learning_rate or family.learning_rate
        learns_rate = recipe.rule == "adagrad" and not (recipe.learning_rate or settings.textbook)
        self.name = recipe.name
        self._rule = family.make(settings.beta1, settings.beta2, settings.epsilon)
        self._plan = Plan(
            schedule=schedule_named(recipe.schedule or ("adaptive" if learns_rate else "constant")),
            slowest=min(rate, SLOWEST * family.learning_rate),
            fastest=max(rate, FASTEST * family.learning_rate),
            penalty=Penalty(settings.l1, settings.l2),
            textbook=settings.textbook,
            scale_free=family.scale_free,
            recency=recipe.recency,
            horizon=recipe.horizon,
            predicts_with_average=recipe.predicts_with_average,
        )
        self._terms = np.array([(rate, self._plan.schedule, *self._plan.penalty)], _TERMS)
        self._pace = np.zeros(1, PACE)
        self._pace["rate"], self._pace["fade"], self._pace["trace_fade"] = rate, 1.0, 1.0
        debt = DEBT if any(self._plan.penalty) else []
        self._coordinates = reserved(
            room, [*COORDINATE, *((name, "f8") for name in family.state), *debt], busy=True
        )
        self._bench = reserved(WIDEST_ROW, self._coordinates.dtype)
        if state:
            self._restore(state)

    @property
    def step_size(self) -> float:
        return float(self._pace["step_size"][0])

    def learn(self, rows: Rows, width: int, logits: Array) -> None:
        descend(
            self._rule, self._plan, self._pace, self._coordinates[:width], self._bench, boxed(rows), logits
        )

    def add_settled(self, share: float, columns: Columns, weights: Array) -> None:
        add_settled(self._plan, self._pace, self._coordinates, self._bench, share, columns, weights)

    def keep(self, columns: Array) -> None:
        keep_only(self._coordinates, columns)

    def state(self, width: int, copy: Copier) -> State:
        return {
            "terms": self._terms,
            "pace": self._pace.copy(),
            "coordinates": copy(self._coordinates[:width]),
        }

    def _restore(self, state: State) -> None:
        self._pace, stored = state["pace"].copy(), state["coordinates"]
        rate, schedule, *penalty = state["terms"][0].item()
        if (rate, schedule) != self._terms[0].item()[:2]:
            self._pace["rate"] = self._terms["rate"]
        if Penalty(*penalty) == self._plan.penalty:
            self._coordinates = with_room(stored, len(self._coordinates))
            return
        stored = copied(stored)
        pay_in_full(self._plan._replace(penalty=Penalty(*penalty)), self._pace, stored)
        for name in set(stored.dtype.names or ()) - {name for name, _ in DEBT}:
            self._coordinates[name][: len(stored)] = stored[name]
