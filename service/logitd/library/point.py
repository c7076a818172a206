"""The point that `minimize` moves, with its rule's state.

After a dense gradient, L1 is the soft threshold, so the minimum is a fixed point. A sparse one leaves the absent
coordinates alone, and they pay their penalties as the worker's do: when next touched, or when f is measured.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from logitd.compiled.jit import Array, Record, inline, kernel
from logitd.learn.penalties import DEBT, Penalty, catch_up, least_subgradient, shift, shrunk, weight_of
from logitd.learn.rules import FAMILIES, Rule, move
from logitd.learn.schedules import schedule_named, scheduled
from logitd.settings.learning import LearningSettings

# `gradients` is a sum since the norms were last taken, when the coordinate was at `former`.
_COORDINATE = ("raw", "lag", "gradients", "former", "gathered")
_PACE = np.dtype(
    [
        *((count, "i8") for count in ("steps", "counted", "schedule")),
        *((number, "f8") for number in ("rate", "step_size", "clock", "l1", "l2")),
    ]
)
_FINE, _NOT_FINITE, _OUT_OF_RANGE = range(3)


class Point:
    def __init__(self, start: ArrayLike, settings: LearningSettings) -> None:
        family, self._x = FAMILIES[settings.optimizer], np.array(start, np.float64, ndmin=1)
        if self._x.ndim != 1 or not np.isfinite(self._x).all():
            raise ValueError("start should be a vector of finite numbers")
        self.x, self.steps, self.is_finite = self._x.view(), 0, True
        self.x.flags.writeable = False
        self._rule = family.make(settings.beta1, settings.beta2, settings.epsilon)
        pace = np.zeros(1, _PACE)
        pace["schedule"], pace["rate"] = (
            schedule_named(settings.schedule or "constant"),
            settings.learning_rate,
        )
        pace["l1"], pace["l2"] = settings.l1, settings.l2
        coordinates = np.zeros(len(self._x), [(name, "f8") for name in (*_COORDINATE, *family.state)] + DEBT)
        coordinates["raw"] = coordinates["former"] = self._x
        # An adaptive rule has no scale before its first gradient.
        coordinates["scale"] = 0.0 if family.scale_free else 1.0
        self._state = (pace, coordinates, self._x)

    def step(self, gradient: Any) -> bool:
        """Whether all is still finite."""
        if isinstance(gradient, tuple) and len(gradient) == 2 and np.ndim(gradient[0]):
            indices, values = np.asarray(gradient[0]), np.array(gradient[1], np.float64)
            if (indices.size and indices.dtype.kind not in "iu") or not indices.shape == values.shape == (
                indices.size,
            ):
                raise ValueError("a sparse gradient is whole-number indices, and as many values")
            verdict = _step_sparse(self._rule, *self._state, indices.astype(np.int64), values)
        else:
            values = np.array(gradient, np.float64, ndmin=1)
            if values.shape != self._x.shape:
                raise ValueError(f"the gradient has shape {values.shape}, and x has {self._x.shape}")
            verdict = _step_dense(self._rule, *self._state, values)
        if verdict == _OUT_OF_RANGE:
            raise ValueError(f"a sparse gradient has an index outside 0 to {len(self._x) - 1}")
        self.steps, self.is_finite = self.steps + 1, verdict == _FINE
        return self.is_finite

    def settle(self) -> float:
        """Bring all of `x` up to date, and return its penalty."""
        return _settle(*self._state)

    def take_norms(self) -> tuple[float, float]:
        """Since the last call: of the least subgradient of the mean gradient, and of the move."""
        return _take_norms(*self._state)


@inline
def _begin_step(pace: Record) -> Penalty:
    pace.steps, pace.counted = pace.steps + 1, pace.counted + 1
    pace.step_size = scheduled(pace.schedule, pace.rate, pace.steps)
    return Penalty(pace.l1, pace.l2)


@kernel
def _step_dense(rule: Rule, paces: Array, coordinates: Array, x: Array, gradient: Array) -> int:
    pace, finite = paces[0], True
    penalty = _begin_step(pace)
    for index in range(len(x)):
        coordinate = coordinates[index]
        weight = _pay(penalty, pace, coordinate)
        direction, coordinate.scale = move(rule, coordinate, gradient[index], math.inf)
        reach = pace.step_size * coordinate.scale
        weight = shrunk(weight - pace.step_size * direction, reach * penalty.l1) / (
            1 + 2 * reach * penalty.l2
        )
        x[index], coordinate.raw, coordinate.credit = weight, weight, 0.0
        coordinate.gradients += gradient[index]
        finite &= math.isfinite(weight)
    return _FINE if finite else _NOT_FINITE


@kernel
def _step_sparse(
    rule: Rule, paces: Array, coordinates: Array, x: Array, indices: Array, values: Array
) -> int:
    pace, finite = paces[0], True
    for entry in range(len(indices)):  # an index may come twice
        if not 0 <= indices[entry] < len(x):
            return _OUT_OF_RANGE
        coordinates[indices[entry]].gathered += values[entry]
    penalty = _begin_step(pace)
    for index in indices:
        coordinate = coordinates[index]
        if coordinate.gathered:
            _pay(penalty, pace, coordinate)
            direction, scale = move(rule, coordinate, coordinate.gathered, math.inf)
            shift(coordinate, -pace.step_size * direction, scale)
            coordinate.gradients, coordinate.gathered = coordinate.gradients + coordinate.gathered, 0.0
    pace.clock += pace.step_size
    for index in indices:
        x[index] = _pay(penalty, pace, coordinates[index])
        finite &= math.isfinite(x[index])
    return _FINE if finite else _NOT_FINITE


@inline
def _pay(penalty: Penalty, pace: Record, coordinate: Record) -> float:
    """The weight."""
    if coordinate.clock != pace.clock:
        catch_up(coordinate, penalty, pace.clock, pace.step_size, 0.0)
    return weight_of(coordinate)


@kernel
def _settle(paces: Array, coordinates: Array, x: Array) -> float:
    pace, cost = paces[0], 0.0
    for index in range(len(x)):
        x[index] = _pay(Penalty(pace.l1, pace.l2), pace, coordinates[index])
        cost += pace.l1 * abs(x[index]) + pace.l2 * x[index] * x[index]
    return cost


@kernel
def _take_norms(paces: Array, coordinates: Array, x: Array) -> tuple[float, float]:
    pace, gradient_square, step_square = paces[0], 0.0, 0.0
    for index in range(len(x)):
        coordinate = coordinates[index]
        mean = coordinate.gradients / pace.counted
        gradient_square += least_subgradient(Penalty(pace.l1, pace.l2), coordinate.former, mean) ** 2
        step_square += (x[index] - coordinate.former) ** 2
        coordinate.gradients, coordinate.former = 0.0, x[index]
    pace.counted = 0
    return math.sqrt(gradient_square), math.sqrt(step_square)
