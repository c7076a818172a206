"""L1 and L2 without a sweep over the weights.

A clock sums the step sizes. A column holds a raw value and an L1 credit, and its weight is the raw value shrunk
toward zero by the credit. What it owes for the clock time since it was last touched is paid when it is next.
"""

import math
from typing import NamedTuple

import numpy as np

from logitd.compiled.jit import Record, inline

CREDIT_EXAMPLES = 100_000  # credit beyond this many examples' worth is spent, so that a feature can come back

# `scale` is the rule's at the column's last step; zero for a new column, and always for the intercept.
DEBT = np.dtype([("credit", "f8"), ("clock", "f8"), ("scale", "f8")])


class Penalty(NamedTuple):
    l1: float
    l2: float


@inline
def shrunk(value: float, amount: float) -> float:
    """Toward zero, and no further."""
    return value - max(-amount, min(value, amount))


@inline
def paid(penalty: Penalty, raw: float, debt: Record, clock: float, step_size: float) -> tuple[float, float]:
    """The raw value and the credit at this time on the clock. It writes nothing."""
    elapsed = debt.scale * (clock - debt.clock)
    raw += shrunk(raw, debt.credit) * _decay(2 * penalty.l2 * elapsed)
    credit = debt.credit + penalty.l1 * elapsed
    excess = max(credit - penalty.l1 * debt.scale * step_size * CREDIT_EXAMPLES, 0.0)
    return shrunk(raw, excess), credit - excess


@inline
def _decay(time: float) -> float:
    """exp(−time) − 1, which never flips a weight. Nearly all times are short enough for a few terms."""
    if time < 1 / 64:
        return time * (time * (1 / 2 - time * (1 / 6 - time * (1 / 24 - time * (1 / 120)))) - 1)
    return math.expm1(-time)


@inline
def least_subgradient(penalty: Penalty, weight: float, gradient: float) -> float:
    """The smallest subgradient of loss and penalty together, given the loss's gradient."""
    smooth = gradient + 2 * penalty.l2 * weight
    return smooth + math.copysign(penalty.l1, weight) if weight else shrunk(smooth, penalty.l1)
