"""The optimizers of a model: one as a rule, and four that are blended under `--optimizer auto`."""

from typing import NamedTuple

import numpy as np

from logitd.compiled.arrays import Copier, State, boxed, prefixed, restored, under
from logitd.compiled.jit import Array
from logitd.decode.examples import FULL_EXAMPLES
from logitd.features.rows import Rows
from logitd.learn.blend import BLEND, combine, new_blend
from logitd.learn.descent import Columns
from logitd.learn.optimizer import Optimizer, OptimizerSpec
from logitd.settings.learning import LearningSettings


class Member(NamedTuple):
    """How one optimizer of a blend is doing."""

    name: str
    log_loss: float | None  # recent
    coefficient: float


class Ensemble:
    """Learns from rows, and gives the weights of the one linear model that its optimizers make together."""

    def __init__(self, settings: LearningSettings, state: State, room: int) -> None:
        self.optimizers = [
            Optimizer(spec, settings, under(spec.name, state), room) for spec in _specs(settings)
        ]
        self._blend = restored(state.get("blend", new_blend(len(self.optimizers))), BLEND)
        self._coefficients = self._blend["coefficient"]
        self._logits = np.zeros((len(self.optimizers) + 1, FULL_EXAMPLES))

    def learn(self, rows: Rows, count: int, width: int) -> Array:
        """Learn the first `count` rows, and return the logit that each had beforehand."""
        for optimizer, logits in zip(self.optimizers, self._logits, strict=False):
            optimizer.learn(rows, width, logits[:count])
        if len(self.optimizers) == 1:
            return self._logits[0, :count]
        combine(self._blend, self._logits, boxed(rows), self._logits[-1, :count])
        return self._logits[-1, :count]

    def served_weights(self, count: int, columns: Columns = None) -> Array:
        """The weights of `count` columns: those listed, or else the first."""
        weights = np.zeros(count)
        for optimizer, coefficient in zip(self.optimizers, self._coefficients.tolist(), strict=True):
            optimizer.add_served_weights(coefficient, columns, weights)
        return weights

    def members(self) -> tuple[Member, ...]:
        """The optimizers that are blended; none if there is only one."""
        blended = zip(self.optimizers, self._blend, strict=True) if len(self.optimizers) > 1 else ()
        return tuple(
            Member(
                optimizer.name,
                own["loss"] / own["importance"] if own["importance"] else None,
                own["coefficient"],
            )
            for optimizer, own in blended
        )

    def keep(self, columns: Array) -> None:
        """Follow an eviction, after which the marked columns are left."""
        for optimizer in self.optimizers:
            optimizer.keep(columns)

    def state(self, width: int, copy: Copier) -> State:
        state = {"blend": self._blend.copy()}
        for optimizer in self.optimizers:
            state |= prefixed(optimizer.name, optimizer.state(width, copy))
        return state


def _specs(settings: LearningSettings) -> list[OptimizerSpec]:
    if settings.optimizer != "auto":
        return [
            OptimizerSpec(settings.optimizer, settings.optimizer, settings.learning_rate, settings.schedule)
        ]
    return [
        OptimizerSpec("adagrad", "adagrad", settings.learning_rate, settings.schedule),
        OptimizerSpec("adagrad_slow", "adagrad", 0.35, "constant"),
        OptimizerSpec("adagrad_averaged", "adagrad", 4.0, "constant", 4.0, 1e6, predicts_with_average=True),
        OptimizerSpec("sgd", "sgd", 3.0, "constant"),
    ]
