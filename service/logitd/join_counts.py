"""What has become of the labels of a join, as the metrics and `check` show it."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

# In seconds: the upper bounds of the buckets of delays. One more bucket takes all that are longer.
DELAY_BOUNDS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 86_400, 259_200, 604_800)


@dataclass
class Delays:
    """A histogram of the times from examples to their labels."""

    counts: NDArray[np.int64] = field(default_factory=lambda: np.zeros(len(DELAY_BOUNDS) + 1, np.int64))
    seconds: float = 0.0  # their sum

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    def add(self, milliseconds: NDArray[np.int64], each_stands_for: int = 1) -> None:
        seconds = np.maximum(milliseconds, 0) / 1000
        buckets = np.searchsorted(DELAY_BOUNDS, seconds)
        self.counts = self.counts + each_stands_for * np.bincount(buckets, minlength=len(self.counts))
        self.seconds += each_stands_for * float(seconds.sum())


@dataclass
class JoinCounts:
    """Since this process started."""

    window_seconds: float
    read: int = 0  # label messages that count
    unreadable: int = 0
    held: int = 0
    matched: Delays = field(default_factory=Delays)
    late: Delays = field(default_factory=Delays)
    unmatched: int = 0
    skipped_examples: int = 0  # because their labels were lost
    waiting_for: str | None = None  # "window" or "labels"
