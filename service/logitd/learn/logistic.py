"""The logistic function and its loss, safe at any logit."""

import math

from logitd.compiled.jit import Array, inline, kernel


@inline
def probability(logit: float) -> float:
    return 1 / (1 + math.exp(min(-logit, 700.0)))


@inline
def loss(logit: float, label: float) -> float:
    margin = logit * (1 - 2 * label)
    return max(margin, 0.0) + math.log1p(math.exp(-abs(margin)))


@kernel
def to_probabilities(logits: Array, correction: float) -> bool:
    """In place, with NaN for a logit that is not finite; whether all were."""
    all_finite = True
    for row in range(len(logits)):
        is_finite = math.isfinite(logits[row])
        logits[row] = probability(logits[row] + correction) if is_finite else math.nan
        all_finite &= is_finite
    return all_finite
