"""How far in time one partition of the label topic has been read."""

from collections import deque

import numpy as np

from logitd.compiled.jit import Array
from logitd.sources.kafka.order import now_ms

NEVER = -(2**62)
# Times may be out of order, and some clocks wrong. So a time counts as passed only when nine in ten of the last
# so many records are later than it by the grace.
RECENT_RECORDS = 1024
GRACE_MS = 2000  # also for a label to travel from its producer to the broker
QUIET_MS = 5000  # after which a producer of old labels is taken to have finished
_FIRST_LOOK_MS = 1000  # in which we would notice such a producer


class LabelProgress:
    """Times are in milliseconds since 1970."""

    def __init__(self) -> None:
        self.unreadable_in_a_row = 0
        self._recent = np.zeros(0, np.int64)
        self._newest = NEVER
        self._by_records = NEVER
        self._by_end = NEVER
        self._quiet_from = now_ms() + _FIRST_LOOK_MS
        self._lost_from: int | None = None
        self._seconds: deque[tuple[int, int]] = deque()  # the first offset to reach each second

    @property
    def complete_until(self) -> int:
        """Every label up to this time has been read."""
        return max(self._by_records, self._by_end)

    def note_loss(self) -> None:
        if self._lost_from is None:
            self._lost_from = int(self._recent.min()) if len(self._recent) else NEVER

    def note_records(self, times: Array, offsets: Array) -> list[tuple[int, int]]:
        """Returns the stretch of time that was lost before them, if any."""
        seconds = np.maximum.accumulate(np.append(self._newest, times)) // 1000
        (firsts,) = np.diff(seconds).nonzero()
        self._seconds.extend(zip(seconds[firsts + 1].tolist(), offsets[firsts].tolist(), strict=True))
        self._newest = max(self._newest, int(times.max()))
        self._recent = np.append(self._recent, times[-RECENT_RECORDS:])[-RECENT_RECORDS:]
        if len(self._recent) == RECENT_RECORDS:
            self._by_records = (
                int(np.partition(self._recent, RECENT_RECORDS // 10)[RECENT_RECORDS // 10]) - GRACE_MS
            )
        return self._end_loss(int(times[0]))

    def note_end(self, complete_at: int, grew_at: int | None) -> list[tuple[int, int]]:
        """All that was written before `complete_at` has been read. Returns what `note_records` does."""
        if grew_at:
            self._quiet_from = max(self._quiet_from, grew_at + QUIET_MS)
        # While labels still come, their own times tell how far their producer is.
        reached = complete_at if complete_at >= self._quiet_from else min(complete_at, self._newest)
        self._by_end = max(self._by_end, reached - GRACE_MS)
        return self._end_loss(complete_at)

    def first_offset_from(self, since: int) -> int | None:
        """The offset before which every record is older than `since`, unless all that were read are."""
        while self._seconds and self._seconds[0][0] < since // 1000:
            self._seconds.popleft()
        return self._seconds[0][1] if self._seconds else None

    def _end_loss(self, until: int) -> list[tuple[int, int]]:
        lost_from, self._lost_from = self._lost_from, None
        return [] if lost_from is None else [(lost_from, until)]
