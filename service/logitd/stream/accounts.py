"""What becomes of each message: learned, skipped or rejected. A flood of rejections is not an outlier."""

import logging
import time
from collections import Counter

import numpy as np

from logitd.checkpoint.contents import Ledger, Streak
from logitd.compiled.jit import Array
from logitd.faults import Halt
from logitd.observe.snapshot import Activity
from logitd.outcomes import HINTS, Outcome
from logitd.sources.protocol import Messages, Position, Rejection, Source
from logitd.stream.read_ahead import Batch

log = logging.getLogger(__name__)
FLOOD = 1000  # rejections in a row on one partition
LOGGED, LOG_SECONDS = 10, 60.0  # so many rejections are logged in so long


class Accounts:
    """Keeps the ledger in step with the model: `enter` each batch as its examples are learned."""

    def __init__(self, ledger: Ledger, source: Source, activity: Activity) -> None:
        self.ledger, self._source, self._activity = ledger, source, activity
        self._streaks = ledger.streaks.setdefault(source.kind, {})
        self._origins: dict[str, str] = {}  # of the partitions met in this run
        self._timestamps: dict[str, float] = {}
        self._log_allowance, self._log_renewal = 0, -LOG_SECONDS

    @property
    def position(self) -> Position:
        return self.ledger.positions.setdefault(self._source.kind, Position())

    def move_to(self, position: Position) -> None:
        """Streaks go with the cursors that they lead up to."""
        for partition, cursor in self.position.cursors.items():
            if position.cursors.get(partition) != cursor:
                self._streaks.pop(partition, None)
        self.ledger.positions[self._source.kind] = position

    def up_to_flood(self, batch: Batch) -> Batch:
        """The batch, cut short where a flood becomes one."""
        if batch.examples.size == len(batch.outcomes):
            return batch
        streak = self._streaks.get(batch.messages.partition)
        rejections = np.cumsum(batch.outcomes > Outcome.SKIPPED) + (
            sum(streak.rejected.values()) if streak else 0
        )
        in_a_row = rejections - np.maximum.accumulate(
            np.where(batch.outcomes == Outcome.EXAMPLE, rejections, 0)
        )
        floods = np.flatnonzero(in_a_row >= FLOOD)
        return batch._replace(outcomes=batch.outcomes[: floods[0] + 1]) if len(floods) else batch

    def enter(self, batch: Batch, learned: int) -> None:
        """Raises Halt at a flood, with the cursor back at the first of it."""
        messages = batch.messages
        self.position.cursors[messages.partition] = batch.cursor
        self._origins[messages.partition] = messages.origin
        self._activity.examples += learned
        if messages.timestamp is not None:
            self._timestamps[messages.partition] = messages.timestamp
        if learned:
            self._streaks.pop(messages.partition, None)
        if learned < len(batch.outcomes):
            self._enter_others(batch)

    def check_anything_learned(self) -> None:
        """At the end of a finite run, however short."""
        if not self._activity.examples and any(self._activity.rejected.values()):
            raise self._rewind([partition for partition in self._origins if partition in self._streaks])

    def lags(self) -> tuple[dict[str, int], dict[str, float]]:
        """In records, and in seconds, by partition."""
        cursors, now = dict(self.position.cursors), time.time()
        ends = self._source.end_offsets().items()
        records = {name: max(0, end - cursors[name].offset) for name, end in ends if name in cursors}
        seconds = {
            name: max(0.0, now - self._timestamps[name]) if lag else 0.0
            for name, lag in records.items()
            if not lag or name in self._timestamps
        }
        return records, seconds

    def _enter_others(self, batch: Batch) -> None:
        outcomes, partition = batch.outcomes, batch.messages.partition
        _add(outcomes, self.ledger)
        _add(outcomes, self._activity)
        rejected = np.flatnonzero(outcomes > Outcome.SKIPPED)
        after_examples = 1 + np.flatnonzero(outcomes == Outcome.EXAMPLE).max(initial=-1)
        trailing = rejected[rejected >= after_examples]
        if partition not in self._streaks and len(trailing):
            self._streaks[partition], after_examples = (
                Streak(first_offset=batch.offsets[trailing[0]]),
                trailing[0],
            )
        streak = self._streaks.get(partition)
        if streak:
            _add(outcomes[after_examples:], streak)
        flooded = streak is not None and sum(streak.rejected.values()) >= FLOOD
        passed = rejected[: len(rejected) - len(trailing)] if flooded else rejected
        self._report(
            batch.messages, [Rejection(batch.first + int(i), Outcome(outcomes[i]).reason) for i in passed]
        )
        if flooded:
            raise self._rewind([partition])

    def _report(self, messages: Messages, rejections: list[Rejection]) -> None:
        if not rejections:
            return
        self._source.set_aside(messages, rejections)
        if time.monotonic() >= self._log_renewal:
            self._log_allowance, self._log_renewal = LOGGED, time.monotonic() + LOG_SECONDS
        for index, reason in rejections[: self._log_allowance]:
            self._log_allowance -= 1
            offset = int(messages.offsets[index])
            more = "" if self._log_allowance else " (for a minute, more are only counted)"
            log.warning(
                "Rejected %s as %s: %s%s", self._place(messages.origin, offset), reason, HINTS[reason], more
            )

    def _rewind(self, partitions: list[str]) -> Halt:
        """Put these streaks back in the stream, so that a restart with the right settings learns them."""
        reasons: Counter[str] = Counter()
        places = []
        for partition in partitions:
            streak, cursors = self._streaks.pop(partition), self.position.cursors
            cursors[partition] = cursors[partition]._replace(offset=streak.first_offset)
            self.ledger.skipped -= streak.skipped
            self.ledger.rejected = dict(Counter(self.ledger.rejected) - Counter(streak.rejected))
            reasons.update(streak.rejected)
            places.append(self._place(self._origins[partition], streak.first_offset))
        ((reason, _),) = reasons.most_common(1)
        return Halt(
            "rejections",
            f"{reasons.total():,} in a row rejected from {places[0]} on, most as {reason}: {HINTS[reason]}. "
            "A restart reads them again; --skip passes over them",
        )

    def _place(self, origin: str, offset: int) -> str:
        return f"{origin} {'line' if self._source.kind == 'files' else 'offset'} {offset}"


def _add(outcomes: Array, counts: Ledger | Activity | Streak) -> None:
    for outcome, count in enumerate(np.bincount(outcomes).tolist()):
        if outcome == Outcome.SKIPPED:
            counts.skipped += count
        elif outcome != Outcome.EXAMPLE and count:
            reason = Outcome(outcome).reason
            counts.rejected[reason] = counts.rejected.get(reason, 0) + count
