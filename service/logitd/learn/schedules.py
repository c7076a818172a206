"""The step size: a fixed schedule of c, or a c that is learned."""

import math
from enum import IntEnum

from logitd.compiled.jit import Record, inline

TRACE_DECAY = 0.95  # at each of a column's own steps
TRACE_FADE = 1 - 1e-4  # at each example, so that a step of long ago says nothing of today's step size
SLOWEST, FASTEST = 0.25 / 0.7, 16 / 0.7  # the bounds of a learned c, in units of the rule's default
_MEMORY, _META_RATE = 1 - 1e-5, 0.3


class Schedule(IntEnum):
    """Checkpoints hold these numbers."""

    CONSTANT = 0
    INVERSE = 1
    INVERSE_SQRT = 2
    ADAPTIVE = 3


def schedule_named(name: str) -> int:
    """The number of a --schedule."""
    return Schedule[name.upper().replace("-", "_")].value


@inline
def scheduled(schedule: int, rate: float, step: int) -> float:
    """η at step k = 1, 2, ...: c, c/k or c/√k."""
    if schedule == Schedule.INVERSE:
        return rate / step
    if schedule == Schedule.INVERSE_SQRT:
        return rate / math.sqrt(step)
    return rate


@inline
def adapt_rate(step: Record, hypergradient: float, slowest: float, fastest: float) -> None:
    """Raise c when successive gradients agree, and lower it when they oppose each other.

    `hypergradient` is the error times the trace of recent steps: above zero, those steps went too far.
    """
    step.hypergradient_squares = _MEMORY * step.hypergradient_squares + hypergradient * hypergradient
    rate = step.rate * math.exp(-_META_RATE * hypergradient / math.sqrt(step.hypergradient_squares + 1))
    step.rate = max(slowest, min(rate, fastest))
