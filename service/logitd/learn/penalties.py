"""L1 and L2 without a sweep over the weights.

A clock sums the step sizes. A column holds a raw value and an L1 credit, and its weight is the raw value shrunk
toward zero by the credit. What it owes for the clock time since it was last touched is paid when it is next.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from numba.extending import overload

from logitd.compiled.jit import INLINED, Function, Record, inline

CREDIT_EXAMPLES = 100_000  # credit beyond this many examples' worth is spent, so that a feature can come back

# `scale` is the rule's at the column's last step; zero for a new column, and always for the intercept.
DEBT = [("credit", "f8"), ("clock", "f8"), ("scale", "f8")]


class Penalty(NamedTuple):
    l1: float
    l2: float


@inline
def shrunk(value: float, amount: float) -> float:
    """Toward zero, and no further."""
    return value - max(-amount, min(value, amount))


def _if_penalised(otherwise: Callable[..., Any]) -> Callable[[Function], Function]:
    """For a coordinate with no DEBT fields, kernels get `otherwise`: penalties cost nothing when they are off."""

    def choose(function: Function) -> Function:
        @overload(function, strict=False, jit_options=INLINED)
        def pick(coordinate: Any, *_: Any) -> Any:
            return function if "credit" in coordinate.fields else otherwise

        return function

    return choose


@_if_penalised(lambda coordinate: coordinate.raw)
def weight_of(coordinate: Record) -> float:
    return shrunk(coordinate.raw, coordinate.credit)


@_if_penalised(lambda coordinate, penalty, clock, step_size, gain: None)
def catch_up(coordinate: Record, penalty: Penalty, clock: float, step_size: float, gain: float) -> None:
    """Pay what is owed up to this time on the clock."""
    before, elapsed = weight_of(coordinate), coordinate.scale * (clock - coordinate.clock)
    credit = coordinate.credit + penalty.l1 * elapsed
    excess = max(credit - penalty.l1 * coordinate.scale * step_size * CREDIT_EXAMPLES, 0.0)
    coordinate.raw = shrunk(coordinate.raw - before * _decayed(2 * penalty.l2 * elapsed), excess)
    coordinate.credit, coordinate.clock = credit - excess, clock
    coordinate.lag += (weight_of(coordinate) - before) * gain


def _shift_freely(coordinate: Record, change: float, scale: float) -> float:
    coordinate.raw += change
    return change


@_if_penalised(_shift_freely)
def shift(coordinate: Record, change: float, scale: float) -> float:
    """Move the raw value by a step of this scale, and return how far the weight moves."""
    before = weight_of(coordinate)
    coordinate.raw, coordinate.scale = coordinate.raw + change, scale
    return weight_of(coordinate) - before


@_if_penalised(lambda coordinate: None)
def exempt(coordinate: Record) -> None:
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
