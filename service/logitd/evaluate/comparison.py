"""How sure a difference between two models' losses is."""

import math

import numpy as np

from logitd.compiled.jit import Array

FEWEST_BLOCKS, MOST_BLOCKS = 4, 30
RUNS_PER_BLOCK = 4  # of one label


def mean_and_interval(
    differences: Array, labels: Array, weights: Array
) -> tuple[float, tuple[float, float] | None]:
    """The weighted mean, and its 95% interval if there are enough rows.

    Neighbouring rows are alike where labels come in runs, so the rows are cut into a few long blocks, whose means
    are nearly independent. The interval is never narrower than if the rows themselves were independent.
    """
    shares = weights / weights.sum()
    mean = float(shares @ differences)
    if len(differences) < FEWEST_BLOCKS:
        return mean, None
    deviations = shares * (differences - mean)
    runs = 1 + np.count_nonzero(labels[1:] != labels[:-1])
    blocks = min(max(FEWEST_BLOCKS, int(runs) // RUNS_PER_BLOCK), MOST_BLOCKS)
    sums = np.array([block.sum() for block in np.array_split(deviations, blocks)])
    by_blocks = _student_t(blocks - 1) * math.sqrt(sums @ sums * blocks / (blocks - 1))
    reach = max(by_blocks, _student_t(len(deviations) - 1) * math.sqrt(deviations @ deviations))
    return mean, (mean - reach, mean + reach)


def _student_t(freedom: int) -> float:
    """Its 97.5% quantile, by the Cornish-Fisher series."""
    return 1.96 + 2.372 / freedom + 2.823 / freedom**2 + 2.556 / freedom**3 + 1.59 / freedom**4
