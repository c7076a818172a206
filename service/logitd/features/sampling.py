"""Choosing examples by their numbers, so that a sample does not depend on batching."""

import numpy as np

from logitd.compiled.jit import inline

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@inline
def is_sampled(now: int, period: float) -> bool:
    """True of one example in `period`, spread evenly and in step with no rhythm that a stream may have."""
    return bool((np.uint64(now) * _GOLDEN >> np.uint64(32)) * period < 2.0**32)
