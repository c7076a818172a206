"""The point that `minimize` moves, with its rule's state.

After a dense gradient, L1 is the soft threshold, so the minimum is a fixed point. A sparse one leaves the absent
coordinates alone, and their penalties are applied as the worker's do: when next touched, or when f is measured.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from logitd.compiled.arrays import make_read_only
from logitd.compiled.jit import Array, Record, inline, kernel
from logitd.learn.penalties import (
    PENALTY_STATE,
    Penalty,
    add_to_weight,
    apply_pending,
    least_subgradient,
    shrunk,
    weight_of,
)
from logitd.learn.rules import RULES, Rule, move
from logitd.learn.schedules import schedule_named, scheduled
from logitd.settings.learning import LearningSettings

# `gradients` is a sum since the norms were last taken, when the coordinate was at `former`.
_COORDINATE = ("raw", "lag", "gradients", "former", "gathered")
_STEP_STATE = np.dtype(
    [
        *((count, "i8") for count in ("steps", "counted", "schedule")),
        *((number, "f8") for number in ("rate", "step_size", "step_sum", "l1", "l2")),
    ]
)
_OK, _NOT_FINITE, _OUT_OF_RANGE = range(3)


class Iterate:
    """The current point `x`, and the optimizer's state for each coordinate."""

    def __init__(self, start: ArrayLike, settings: LearningSettings) -> None:
        spec = RULES[settings.optimizer]
        self._x = np.array(start, np.float64, ndmin=1)
        if self._x.ndim != 1 or not np.isfinite(self._x).all():
            raise ValueError("start should be a vector of finite numbers")
        self.x = self._x.view()
        self.steps = 0
        self.is_finite = True
        make_read_only(self.x)
        self._rule = spec.make(settings.beta1, settings.beta2, settings.epsilon)
        step = np.zeros(1, _STEP_STATE)
        step["schedule"] = schedule_named(settings.schedule or "constant")
        step["rate"] = settings.learning_rate
        step["l1"] = settings.l1
        step["l2"] = settings.l2
        coordinates = np.zeros(
            len(self._x), [(name, "f8") for name in (*_COORDINATE, *spec.state)] + PENALTY_STATE
        )
        coordinates["raw"] = coordinates["former"] = self._x
        # An adaptive rule has no scale before its first gradient.
        coordinates["scale"] = 0.0 if spec.scale_free else 1.0
        self._state = (step, coordinates, self._x)

    def step(self, gradient: Any) -> bool:
        """Take a step with a dense or sparse gradient, and return whether `x` is still finite."""
        if isinstance(gradient, tuple) and len(gradient) == 2 and np.ndim(gradient[0]):
            indices = np.asarray(gradient[0])
            values = np.array(gradient[1], np.float64)
            if (indices.size and indices.dtype.kind not in "iu") or not indices.shape == values.shape == (
                indices.size,
            ):
                raise ValueError("a sparse gradient is whole-number indices, and as many values")
            status = _step_sparse(self._rule, *self._state, indices.astype(np.int64), values)
        else:
            values = np.array(gradient, np.float64, ndmin=1)
            if values.shape != self._x.shape:
                raise ValueError(f"the gradient has shape {values.shape}, and x has {self._x.shape}")
            status = _step_dense(self._rule, *self._state, values)
        if status == _OUT_OF_RANGE:
            raise ValueError(f"a sparse gradient has an index outside 0 to {len(self._x) - 1}")
        self.steps += 1
        self.is_finite = status == _OK
        return self.is_finite

    def apply_penalties(self) -> float:
        """Bring all of `x` up to date, and return its penalty."""
        return _apply_penalties(*self._state)

    def take_norms(self) -> tuple[float, float]:
        """The gradient norm (least subgradient of the mean) and the step norm since the last call."""
        return _take_norms(*self._state)


@inline
def _begin_step(step: Record) -> Penalty:
    step.steps += 1
    step.counted += 1
    step.step_size = scheduled(step.schedule, step.rate, step.steps)
    return Penalty(step.l1, step.l2)


@kernel
def _step_dense(rule: Rule, step_states: Array, coordinates: Array, x: Array, gradient: Array) -> int:
    step = step_states[0]
    finite = True
    penalty = _begin_step(step)
    for index in range(len(x)):
        coordinate = coordinates[index]
        weight = _current_weight(penalty, step, coordinate)
        direction, coordinate.scale = move(rule, coordinate, gradient[index], math.inf)
        reach = step.step_size * coordinate.scale
        weight = shrunk(weight - step.step_size * direction, reach * penalty.l1) / (
            1 + 2 * reach * penalty.l2
        )
        x[index] = weight
        coordinate.raw = weight
        coordinate.credit = 0.0
        coordinate.gradients += gradient[index]
        finite &= math.isfinite(weight)
    return _OK if finite else _NOT_FINITE


@kernel
def _step_sparse(
    rule: Rule, step_states: Array, coordinates: Array, x: Array, indices: Array, values: Array
) -> int:
    step = step_states[0]
    finite = True
    for entry in range(len(indices)):  # an index may come twice
        if not 0 <= indices[entry] < len(x):
            return _OUT_OF_RANGE
        coordinates[indices[entry]].gathered += values[entry]
    penalty = _begin_step(step)
    for index in indices:
        coordinate = coordinates[index]
        if coordinate.gathered:
            _current_weight(penalty, step, coordinate)
            direction, scale = move(rule, coordinate, coordinate.gathered, math.inf)
            add_to_weight(coordinate, -step.step_size * direction, scale)
            coordinate.gradients += coordinate.gathered
            coordinate.gathered = 0.0
    step.step_sum += step.step_size
    for index in indices:
        x[index] = _current_weight(penalty, step, coordinates[index])
        finite &= math.isfinite(x[index])
    return _OK if finite else _NOT_FINITE


@inline
def _current_weight(penalty: Penalty, step: Record, coordinate: Record) -> float:
    """The weight, after any penalties that are pending."""
    if coordinate.step_sum != step.step_sum:
        apply_pending(coordinate, penalty, step.step_sum, step.step_size, 0.0)
    return weight_of(coordinate)


@kernel
def _apply_penalties(step_states: Array, coordinates: Array, x: Array) -> float:
    step = step_states[0]
    cost = 0.0
    for index in range(len(x)):
        x[index] = _current_weight(Penalty(step.l1, step.l2), step, coordinates[index])
        cost += step.l1 * abs(x[index]) + step.l2 * x[index] * x[index]
    return cost


@kernel
def _take_norms(step_states: Array, coordinates: Array, x: Array) -> tuple[float, float]:
    step = step_states[0]
    gradient_square = 0.0
    step_square = 0.0
    for index in range(len(x)):
        coordinate = coordinates[index]
        mean = coordinate.gradients / step.counted
        gradient_square += least_subgradient(Penalty(step.l1, step.l2), coordinate.former, mean) ** 2
        step_square += (x[index] - coordinate.former) ** 2
        coordinate.gradients = 0.0
        coordinate.former = x[index]
    step.counted = 0
    return math.sqrt(gradient_square), math.sqrt(step_square)
