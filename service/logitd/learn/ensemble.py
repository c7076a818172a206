"""The optimizers of a model, one as a rule and four under `--optimizer auto`, and their blend."""

from typing import NamedTuple

import numpy as np

from logitd.compiled.arrays import Copier, State, boxed, prefixed, restored, under
from logitd.compiled.jit import Array
from logitd.decode.examples import FULL_EXAMPLES
from logitd.features.rows import INTERCEPT, Rows
from logitd.learn.blend import BLEND, combine, new_blend
from logitd.learn.descent import Columns
from logitd.learn.optimizer import Optimizer, OptimizerSpec
from logitd.learn.steps import HEAVIEST, NORMS, STEP, prepare_steps
from logitd.settings.learning import LearningSettings


class Member(NamedTuple):
    """How one optimizer of a blend is doing."""

    name: str
    log_loss: float | None  # recent
    coefficient: float


class Ensemble:
    """Learns from rows, and gives the weights of the one linear model that its optimizers make together."""

    def __init__(self, settings: LearningSettings, state: State, room: int, terms: Array) -> None:
        self.optimizers = [
            Optimizer(spec, settings, under(spec.name, state), room, terms)
            for spec in optimizer_specs(settings)
        ]
        self._textbook = settings.textbook
        self.norms = restored(state.get("norms", {"unit": np.ones(1)}), NORMS)
        self.blend = restored(state.get("blend", new_blend(len(self.optimizers), self._textbook)), BLEND)
        self._coefficients = self.blend["coefficient"]
        self._steps = np.zeros(FULL_EXAMPLES, STEP)
        self._logits = np.ones((len(self.blend), FULL_EXAMPLES))  # the last, the constant's, stay 1
        self._own_logits = np.split(self._logits[:-1], len(self.optimizers))

    def learn(self, rows: Rows, count: int, width: int, are_unseen: bool) -> Array:
        """Learn the first `count` rows. Returns a STEP for each, with the logit that it had beforehand."""
        steps = self._steps[:count]
        prepare_steps(self.norms, boxed(rows), self._textbook, are_unseen, steps)
        for optimizer, logits in zip(self.optimizers, self._own_logits, strict=True):
            optimizer.learn(rows, width, steps, logits)
        combine(self.blend, self._logits, steps)
        return steps

    def served_weights(self, count: int, columns: Columns = None) -> Array:
        """The weights of `count` columns: those listed, or else the first. The intercept must come first."""
        weights = np.zeros(count)
        *shares, weights[INTERCEPT] = self._coefficients.tolist()
        for optimizer, last, average in zip(self.optimizers, shares[::2], shares[1::2], strict=True):
            optimizer.add_served_weights((last, average), columns, weights)
        return weights

    def tempered(self, weights: Array) -> Array:
        """Importance weights as learning would count them now."""
        highest, unit = self.norms[["highest_weight", "unit"]][0].item()
        return weights if self._textbook else np.minimum(weights / unit, HEAVIEST * highest)

    def members(self) -> tuple[Member, ...]:
        """The optimizers that are blended; none if there is only one."""
        if len(self.optimizers) == 1:
            return ()
        return tuple(
            Member(
                optimizer.name,
                last["loss"] / last["importance"] if last["importance"] else None,
                last["coefficient"] + average["coefficient"],
            )
            for optimizer, last, average in zip(
                self.optimizers, self.blend[:-1:2], self.blend[1::2], strict=True
            )
        )

    def start_terms(self, terms: Array, added: list[int]) -> None:
        """Follow a review, which has added these of the terms."""
        for optimizer in self.optimizers:
            optimizer.start_terms(terms, np.array(added, int))

    def keep(self, columns: Array) -> None:
        """Follow an eviction, after which the marked columns are left."""
        for optimizer in self.optimizers:
            optimizer.keep(columns)

    def state(self, width: int, copy: Copier) -> State:
        state = {"blend": self.blend.copy(), "norms": self.norms.copy()}
        for optimizer in self.optimizers:
            state |= prefixed(optimizer.name, optimizer.state(width, copy))
        return state


def optimizer_specs(settings: LearningSettings) -> list[OptimizerSpec]:
    """The optimizers that --optimizer stands for."""
    if settings.optimizer != "auto":
        return [
            OptimizerSpec(settings.optimizer, settings.optimizer, settings.learning_rate, settings.schedule)
        ]
    return [
        OptimizerSpec("adagrad", "adagrad", settings.learning_rate, settings.schedule),
        OptimizerSpec("adagrad_slow", "adagrad", 0.35, "constant"),
        OptimizerSpec("adagrad_averaged", "adagrad", 4.0, "constant", 4.0, 1e6),
        OptimizerSpec("sgd", "sgd", None, None),
    ]
