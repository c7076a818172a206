"""Telling of rejected messages, and handing them to the source to be set aside."""

import logging
import time
from collections import Counter

import numpy as np

from logitd.checkpoint.contents import Ledger
from logitd.compiled.jit import Array
from logitd.decode.batches import Batch
from logitd.observe.snapshot import Activity
from logitd.outcomes import Outcome
from logitd.sources.protocol import Rejection, Source

log = logging.getLogger(__name__)
LOGGED, LOG_SECONDS = 10, 60.0  # so many rejections are logged in so long


class RejectionReporter:
    def __init__(self, activity: Activity) -> None:
        self._activity = activity
        self._log_allowance = 0
        self._log_renewal = -LOG_SECONDS

    def report(self, batch: Batch, source: Source) -> None:
        rows = np.flatnonzero(batch.outcomes > Outcome.SKIPPED).tolist()
        if not rows:
            return
        messages = batch.messages
        rejections = [Rejection(batch.first + row, Outcome(batch.outcomes[row]).reason) for row in rows]
        source.set_aside(messages, rejections)
        self._activity.hints |= batch.hints()
        if time.monotonic() >= self._log_renewal:
            self._log_allowance = LOGGED
            self._log_renewal = time.monotonic() + LOG_SECONDS
        for index, reason in rejections[: self._log_allowance]:
            self._log_allowance -= 1
            place = place_of(source, messages.partition_of(index).origin, int(messages.offsets[index]))
            more = "" if self._log_allowance else " (for a minute, more are only counted)"
            log.warning("Rejected %s as %s: %s%s", place, reason, messages.hint(index, reason), more)


def place_of(source: Source, origin: str, offset: int) -> str:
    return f"{origin} {'line' if source.kind == 'files' else 'offset'} {offset}"


def reasons_of(outcomes: Array) -> Counter[str]:
    """How many were rejected for each reason."""
    counts = enumerate(np.bincount(outcomes).tolist())
    return Counter(
        {Outcome(outcome).reason: count for outcome, count in counts if count and outcome > Outcome.SKIPPED}
    )


def count_outcomes(outcomes: Array, *totals: Ledger | Activity) -> None:
    """Add the skipped and the rejected to each of these totals."""
    for counts in totals:
        counts.skipped += int(np.count_nonzero(outcomes == Outcome.SKIPPED))
        for reason, count in reasons_of(outcomes).items():
            counts.rejected[reason] = counts.rejected.get(reason, 0) + count
