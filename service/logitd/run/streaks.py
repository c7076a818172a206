"""Finding where rejections turn into a flood, however they are mixed with examples or spread over partitions."""

from typing import NamedTuple

import numpy as np

from logitd.checkpoint.contents import Streak
from logitd.compiled.jit import Array
from logitd.outcomes import Outcome

# A flood is a stretch with so many more rejections than examples. With as many more examples, a streak is over.
FLOOD = 1000
MOST_REMEMBERED = 20_000  # rejections; a longer streak is over as soon as its excess is gone


class Turn(NamedTuple):
    """How a streak goes on through a batch. Its messages are those from `first` up to `stop`."""

    is_same: bool  # as the streak before the batch
    first: int
    stop: int
    excess: int

    @property
    def is_flood(self) -> bool:
        return self.excess >= FLOOD


def follow(streak: Streak, outcomes: Array) -> Turn:
    """Follow it to the end of these outcomes, or to the rejection that makes it a flood."""
    steps = (outcomes > Outcome.SKIPPED).astype(np.int64) - (outcomes == Outcome.EXAMPLE)
    totals = streak.excess + np.cumsum(np.append(0, steps))
    excess = (totals - np.minimum(0, np.minimum.accumulate(totals)))[1:]
    (floods,) = (excess >= FLOOD).nonzero()
    stop = int(floods[0]) + 1 if len(floods) else len(steps)
    rejections = sum(streak.rejected.values())
    is_same = rejections > 0
    first = 0
    while first < stop:
        if not is_same:
            first += int(np.append(steps[first:stop] > 0, True).argmax())
        lead = is_same * (streak.examples - rejections) - np.cumsum(steps[first:stop])
        may_end = (lead >= FLOOD) | (is_same and rejections >= MOST_REMEMBERED)
        (ends,) = (may_end & (excess[first:stop] == 0)).nonzero()
        if not len(ends):
            break
        first += int(ends[0]) + 1
        is_same = False
    return Turn(is_same, first, stop, int(excess[stop - 1]) if stop else streak.excess)
