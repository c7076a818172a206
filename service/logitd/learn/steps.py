"""What all of a model's optimizers need to know of each example beside its row, worked out once."""

import numpy as np

from logitd.compiled.arrays import Boxed
from logitd.compiled.jit import Array, Record, at, inline, kernel, pinned
from logitd.compiled.simd import LANES, lanes_at, total

MEMORY = 10_000  # examples, for the running means of a row's size and importance
HEAVIEST = 100.0  # an importance weight counts as no more than so many times the usual highest
HEAVY_FADE = 1 - 1e-6  # of that highest, at each example
SNAPSHOTS = 16  # a snapshot lasts this share of the model's age ...
LONGEST_SNAPSHOT = 384  # ... up to so many examples
_SMALLEST_UNIT = 1e-100

STEP = np.dtype(
    [
        ("label", "f8"),
        ("weight", "f8"),  # the importance weight, with a wild one cut down
        ("importance", "f8"),  # how many effective examples it counts as
        ("row_square", "f8"),  # a running mean
        ("snapshot", "f8"),  # the number of the last snapshot
        ("snapshot_age", "i8"),  # if a new snapshot is taken after this example, how many the last one saw
        ("is_unseen", "i8"),  # false in a further pass, which must not tune the step sizes or the blend
        ("logit", "f8"),  # by the last snapshot, once the example has been learned
    ]
)
NORMS = np.dtype(
    [
        *((count, "i8") for count in ("examples", "snapshot", "snapshot_at")),
        *((mean, "f8") for mean in ("row_square", "weight", "weighted_weight")),
        ("highest_weight", "f8"),
        ("unit", "f8"),  # that all importance weights are divided by
    ]
)


@pinned
@kernel
def prepare_steps(all_norms: Array, box: Boxed, textbook: bool, are_unseen: bool, steps: Array) -> None:
    """Fill a step for each row. Under --textbook, nothing is normalised and no snapshot is ever stale."""
    norms = all_norms[0]
    rows = box[0]
    for row in range(len(steps)):
        head = rows.heads[at(row + 1)]
        step = steps[at(row)]
        norms.examples += 1
        step.label = head.label
        step.is_unseen = are_unseen
        if textbook:
            step.weight = step.importance = head.weight
            step.row_square = 1.0
        else:
            squares = 0.0
            for entry in range(rows.heads[at(row)].stop, head.stop, LANES):
                squares += lanes_at(rows.values, entry) * lanes_at(rows.values, entry)
            _normalise(norms, _tempered(norms, head.weight), total(squares), step)

        step.snapshot = norms.snapshot
        age = norms.examples - norms.snapshot_at
        is_due = textbook or age >= min(norms.snapshot_at // SNAPSHOTS, LONGEST_SNAPSHOT)
        step.snapshot_age = age if is_due else 0
        if is_due:
            norms.snapshot += 1
            norms.snapshot_at = norms.examples


@inline
def _tempered(norms: Record, weight: float) -> float:
    """Cut down a weight far above all before it. The bound then doubles, so a class's weight soon passes."""
    if norms.examples == 1:
        norms.highest_weight = weight
    elif norms.examples == 2 and norms.highest_weight > HEAVIEST * weight:
        # The first had none before it. Raising all the later ones cuts it down in hindsight.
        norms.unit = max(HEAVIEST * weight / norms.highest_weight, _SMALLEST_UNIT)
        norms.highest_weight /= HEAVIEST
    weight = min(weight / norms.unit, HEAVIEST * norms.highest_weight)
    norms.highest_weight = max(HEAVY_FADE * norms.highest_weight, min(weight, 2 * norms.highest_weight))
    return float(weight)


@inline
def _normalise(norms: Record, weight: float, square: float, step: Record) -> None:
    """Importance is divided by E[w²]/E[w], so that it adds up to Kish's effective number of examples."""
    share = 1 / min(norms.examples, MEMORY)
    norms.row_square += share * (square - norms.row_square)
    norms.weight += share * (weight - norms.weight)
    norms.weighted_weight += share * (weight / norms.weight) * (weight - norms.weighted_weight)
    step.weight = weight
    step.importance = weight / norms.weighted_weight
    step.row_square = norms.row_square
