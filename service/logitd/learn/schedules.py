"""The step size: a fixed schedule of c, or a c that each group of features learns for itself."""

import math
from enum import IntEnum

import numpy as np

from logitd.compiled.jit import Array, at, inline

TRACE_DECAY = 0.9999  # at each of a column's own steps
TRACE_FADE = 1 - 1e-5  # at each example, so that a step of long ago says nothing of today's step size
FIRST_FACTOR, FIRST_CROSS_FACTOR = 0.7, 0.4  # a group's c is the learning rate times its factor
SLOWEST, FASTEST = 0.03, 60.0  # the bounds of a factor
ADAPTED_EVERY = 32  # examples
_MEMORY, _META_RATE = 1 - 1e-4 * ADAPTED_EVERY, 0.3

GROUP = np.dtype([("factor", "f8"), ("hypergradient", "f8"), ("squares", "f8")])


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
def adapt_factors(groups: Array) -> float:
    """Raise a group's factor when its successive gradients agree, and lower it when they oppose each other.

    `hypergradient` sums the errors times the trace of recent steps: above zero, those steps went too far.
    Returns the mean factor of the groups that were in use.
    """
    factors = used = 0.0
    for number in range(len(groups)):
        group = groups[at(number)]
        if group.hypergradient:
            group.squares = _MEMORY * group.squares + group.hypergradient**2
            change = math.exp(-_META_RATE * group.hypergradient / math.sqrt(group.squares + 1))
            group.factor = max(SLOWEST, min(group.factor * change, FASTEST))
            group.hypergradient = 0.0
            factors += group.factor
            used += 1
    return factors / used if used else FIRST_FACTOR
