"""Recording what becomes of each message: learned, skipped or rejected. Too many rejections in a row halt."""

import logging
import time
from collections import Counter
from dataclasses import replace

import numpy as np

from logitd.checkpoint.contents import Ledger, Streak
from logitd.compiled.jit import Array
from logitd.decode.batches import Batch
from logitd.faults import Halt
from logitd.messages import Messages, Position
from logitd.observe.snapshot import Activity
from logitd.outcomes import HINTS, Outcome
from logitd.settings.state import STRETCH
from logitd.sources.protocol import Rejection, Source

log = logging.getLogger(__name__)
MOST_IN_A_ROW = 1000  # rejections in a row on one partition
LOGGED, LOG_SECONDS = 10, 60.0  # so many rejections are logged in so long


class LedgerWriter:
    """Keeps the ledger in step with the model: `enter` each batch as its examples are learned."""

    def __init__(self, ledger: Ledger, source: Source, activity: Activity) -> None:
        self.ledger = ledger
        self._source = source
        self._activity = activity
        self._streaks = ledger.streaks.setdefault(source.kind, {})
        self._origins: dict[str, str] = {}  # of the partitions met in this run
        self._timestamps: dict[str, float] = {}
        self._log_allowance = 0
        self._log_renewal = -LOG_SECONDS

    @property
    def position(self) -> Position:
        """The source's place after all that was entered."""
        return self.ledger.positions.setdefault(self._source.kind, Position())

    def move_to(self, position: Position) -> None:
        """Streaks go with the cursors that they lead up to."""
        for partition, cursor in self.position.cursors.items():
            if position.cursors.get(partition) != cursor:
                self._streaks.pop(partition, None)
        self.ledger.positions[self._source.kind] = position

    def up_to_halt(self, batch: Batch) -> Batch:
        """The batch, cut short at the rejection that is one too many."""
        if batch.examples.size == len(batch.outcomes):
            return batch
        streak = self._streaks.get(batch.messages.partition)
        rejections = np.cumsum(batch.outcomes > Outcome.SKIPPED) + (
            sum(streak.rejected.values()) if streak else 0
        )
        in_a_row = rejections - np.maximum.accumulate(
            np.where(batch.outcomes == Outcome.EXAMPLE, rejections, 0)
        )
        halts = np.flatnonzero(in_a_row >= MOST_IN_A_ROW)
        return batch._replace(outcomes=batch.outcomes[: halts[0] + 1]) if len(halts) else batch

    def enter(self, batch: Batch, learned: int) -> None:
        """Raises Halt after too many rejections, with the cursor back at the first of them."""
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
        """Raises Halt if a finite run, however short, had rejections and no example."""
        if not self._activity.examples and any(self._activity.rejected.values()):
            raise self._rewind([partition for partition in self._origins if partition in self._streaks])

    def lags(self) -> tuple[dict[str, int], dict[str, float]]:
        """In records, and in seconds, by partition."""
        cursors = dict(self.position.cursors)
        now = time.time()
        ends = self._source.end_offsets().items()
        records = {name: max(0, end - cursors[name].offset) for name, end in ends if name in cursors}
        seconds = {
            name: max(0.0, now - self._timestamps[name]) if lag else 0.0
            for name, lag in records.items()
            if not lag or name in self._timestamps
        }
        return records, seconds

    def _enter_others(self, batch: Batch) -> None:
        outcomes = batch.outcomes
        partition = batch.messages.partition
        _add(outcomes, self.ledger)
        _add(outcomes, self._activity)
        rejected = np.flatnonzero(outcomes > Outcome.SKIPPED)
        after_examples = 1 + np.flatnonzero(outcomes == Outcome.EXAMPLE).max(initial=-1)
        trailing = rejected[rejected >= after_examples]
        if partition not in self._streaks and len(trailing):
            self._streaks[partition] = Streak(first_offset=batch.offsets[trailing[0]])
            after_examples = trailing[0]
        streak = self._streaks.get(partition)
        if streak:
            _add(outcomes[after_examples:], streak)
        halts = streak is not None and sum(streak.rejected.values()) >= MOST_IN_A_ROW
        passed = rejected[: len(rejected) - len(trailing)] if halts else rejected
        self._report(
            batch.messages, [Rejection(batch.first + int(i), Outcome(outcomes[i]).reason) for i in passed]
        )
        if halts:
            raise self._rewind([partition])

    def _report(self, messages: Messages, rejections: list[Rejection]) -> None:
        if not rejections:
            return
        self._source.set_aside(messages, rejections)
        if time.monotonic() >= self._log_renewal:
            self._log_allowance = LOGGED
            self._log_renewal = time.monotonic() + LOG_SECONDS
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
            streak = self._streaks.pop(partition)
            cursors = self.position.cursors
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


def with_skips(stretches: tuple[str, ...], messages: Messages) -> Messages:
    """With the messages that --skip names emptied, which makes them skipped."""
    for match in filter(None, map(STRETCH.fullmatch, stretches)):
        if match[1] in (messages.partition, messages.origin):
            named = (int(match[2]) <= messages.offsets) & (messages.offsets <= int(match[3]))
            ends = messages.ends.copy()
            ends[named] = messages.starts[named]
            refused = {index: reason for index, reason in messages.refused.items() if not named[index]}
            messages = replace(messages, ends=ends, refused=refused)
    return messages


def _add(outcomes: Array, counts: Ledger | Activity | Streak) -> None:
    for outcome, count in enumerate(np.bincount(outcomes).tolist()):
        if outcome == Outcome.SKIPPED:
            counts.skipped += count
        elif outcome != Outcome.EXAMPLE and count:
            reason = Outcome(outcome).reason
            counts.rejected[reason] = counts.rejected.get(reason, 0) + count
