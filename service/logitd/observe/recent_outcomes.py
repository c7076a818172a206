"""What has become of the last few hundred messages."""

from typing import NamedTuple

import numpy as np

from logitd.compiled.jit import Array
from logitd.outcomes import Outcome

SPAN = 200  # messages
_FADE = 1 - 1 / SPAN
_WEIGHTS = _FADE ** np.arange(20 * SPAN)[::-1]


class RecentOutcomes(NamedTuple):
    """Counts by `Outcome`, which fade with each message."""

    counts: Array = np.zeros(len(Outcome))

    def after(self, outcomes: Array) -> "RecentOutcomes":
        last = outcomes[-len(_WEIGHTS) :]
        new = np.bincount(last, _WEIGHTS[len(_WEIGHTS) - len(last) :], len(Outcome))
        return RecentOutcomes(self.counts * _FADE ** len(outcomes) + new)

    @property
    def rejected(self) -> dict[str, float]:
        """By reason."""
        return {each.reason: float(self.counts[each]) for each in Outcome if each > Outcome.SKIPPED}
