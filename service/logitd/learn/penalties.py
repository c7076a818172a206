"""L1 and L2, applied lazily, so that an example costs no sweep over all the weights.

`step_sum` adds up the step sizes of all examples. A column notes that sum when it is touched, and the penalties
of the steps in between are applied at its next touch. L1 is cumulative: it adds to the column's `credit`, and
the weight is the `raw` value shrunk toward zero by that credit.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from numba.extending import overload

from logitd.compiled.jit import INLINED, Function, Record, inline

CREDIT_EXAMPLES = 100_000  # credit beyond this many examples' worth is spent, so that a feature can come back

# `scale` is the rule's at the column's last step; zero for a new column, and always for the intercept.
PENALTY_STATE = [("credit", "f8"), ("step_sum", "f8"), ("scale", "f8")]


class Penalty(NamedTuple):
    """The strengths in l1·‖w‖₁ + l2·‖w‖₂²."""

    l1: float
    l2: float


@inline
def shrunk(value: float, amount: float) -> float:
    """The soft threshold: the value moved toward zero by the amount, and no further."""
    return value - max(-amount, min(value, amount))


def _if_penalised(otherwise: Callable[..., Any]) -> Callable[[Function], Function]:
    """A coordinate with no PENALTY_STATE gets `otherwise`, so penalties cost nothing when they are off."""

    def choose(function: Function) -> Function:
        @overload(function, strict=False, jit_options=INLINED)
        def pick(coordinate: Any, *_: Any) -> Any:
            return function if "credit" in coordinate.fields else otherwise

        return function

    return choose


@_if_penalised(lambda coordinate: coordinate.raw)
def weight_of(coordinate: Record) -> float:
    """The weight, as of the coordinate's last touch."""
    return shrunk(coordinate.raw, coordinate.credit)


@_if_penalised(lambda coordinate, penalty, step_sum, step_size, gain: None)
def apply_pending(
    coordinate: Record, penalty: Penalty, step_sum: float, step_size: float, gain: float
) -> None:
    """Apply the penalties of the steps since the coordinate was last touched. `gain` is 1 / lag_scale."""
    before = weight_of(coordinate)
    elapsed = coordinate.scale * (step_sum - coordinate.step_sum)
    credit = coordinate.credit + penalty.l1 * elapsed
    excess = max(credit - penalty.l1 * coordinate.scale * step_size * CREDIT_EXAMPLES, 0.0)
    coordinate.raw = shrunk(coordinate.raw - before * _decayed(2 * penalty.l2 * elapsed), excess)
    coordinate.credit = credit - excess
    coordinate.step_sum = step_sum
    coordinate.lag += (weight_of(coordinate) - before) * gain


def _add_unpenalised(coordinate: Record, change: float, scale: float) -> float:
    coordinate.raw += change
    return change


@_if_penalised(_add_unpenalised)
def add_to_weight(coordinate: Record, change: float, scale: float) -> float:
    """Move the raw value by a step of this scale, and return how far the weight moves."""
    before = weight_of(coordinate)
    coordinate.raw += change
    coordinate.scale = scale
    return weight_of(coordinate) - before


@_if_penalised(lambda coordinate: None)
def exempt_from_penalties(coordinate: Record) -> None:
    """For the intercept, after each of its steps."""
    coordinate.scale = 0.0


@inline
def _decayed(time: float) -> float:
    """1 − exp(−time), by a series that is never above 1, so that no weight flips. It needs no branch or call."""
    time = min(time, 1e30)
    growth = time * (
        1 + time * (1 / 2 + time * (1 / 6 + time * (1 / 24 + time * (1 / 120 + time * (1 / 720)))))
    )
    return growth / (1 + growth)


@inline
def least_subgradient(penalty: Penalty, weight: float, gradient: float) -> float:
    """The smallest subgradient of loss and penalty together, given the loss's gradient."""
    smooth = gradient + 2 * penalty.l2 * weight
    return smooth + math.copysign(penalty.l1, weight) if weight else shrunk(smooth, penalty.l1)
