"""The logistic function and its loss, safe at any logit."""

import math

from logitd.compiled.jit import inline


@inline
def probability(logit: float) -> float:
    """The probability of a positive label."""
    return 1 / (1 + math.exp(min(-logit, 700.0)))


@inline
def loss(logit: float, label: float) -> float:
    """The log loss, for a label of 0 or 1."""
    margin = logit * (1 - 2 * label)
    return max(margin, 0.0) + math.log1p(math.exp(-abs(margin)))
