"""Recording what becomes of each message: learned, skipped or rejected. Too many rejections in a row halt."""

import logging
import time
from collections import Counter
from collections.abc import Iterator

import numpy as np

from logitd.checkpoint.contents import Ledger, Streak
from logitd.compiled.jit import Array
from logitd.decode.batches import Batch, rejected_in_a_row
from logitd.faults import Halt
from logitd.messages import Partition, Position
from logitd.observe.snapshot import Activity
from logitd.outcomes import HINTS, Outcome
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
        self._origins: dict[str, str] = {}  # of the partitions whose streaks were met in this run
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
        stop = len(batch.outcomes)
        for partition, rows in self._with_rejections(batch):
            streak = self._streaks.get(partition.name)
            counts = rejected_in_a_row(batch.outcomes[rows], sum(streak.rejected.values()) if streak else 0)
            stop = int(rows[counts >= MOST_IN_A_ROW].min(initial=stop - 1)) + 1
        return batch._replace(outcomes=batch.outcomes[:stop])

    def enter(self, batch: Batch, learned: int) -> None:
        """Raises Halt after too many rejections, with the cursor back at the first of them."""
        self.position.cursors.update(batch.cursors)
        self.position.labels = batch.messages.label_position
        self._activity.examples += learned
        if learned < len(batch.outcomes):
            _add(batch.outcomes, self.ledger)
            _add(batch.outcomes, self._activity)
        passed = batch.outcomes > Outcome.SKIPPED
        flooded = []
        for partition, rows in self._with_rejections(batch):
            trailing = self._extend_streak(partition, batch.outcomes[rows], batch.offsets[rows])
            if trailing and sum(self._streaks[partition.name].rejected.values()) >= MOST_IN_A_ROW:
                passed[rows[-trailing:]] = False
                flooded.append(partition.name)
        self._report(batch, np.flatnonzero(passed))
        if flooded:
            raise self._rewind(flooded)

    def check_anything_learned(self) -> None:
        """Raises Halt if a finite run, however short, had rejections and no example."""
        if not self._activity.examples and any(self._activity.rejected.values()):
            raise self._rewind([])

    def lags(self) -> tuple[dict[str, int], dict[str, float]]:
        """In records, and in seconds, by partition."""
        cursors = dict(self.position.cursors)
        due = time.time() - self._source.delay
        ends = self._source.end_offsets().items()
        records = {name: max(0, end - cursors[name].offset) for name, end in ends if name in cursors}
        seconds = {
            name: max(0.0, due - cursors[name].time / 1000) if lag else 0.0
            for name, lag in records.items()
            if not lag or cursors[name].time >= 0
        }
        return records, seconds

    def _with_rejections(self, batch: Batch) -> Iterator[tuple[Partition, Array]]:
        """Each partition that has a rejection or a streak, with the indices of its messages in the batch."""
        partitions = batch.messages.partitions
        concerned = set(batch.owners[batch.outcomes > Outcome.SKIPPED].tolist())
        if self._streaks:
            concerned |= {owner for owner, each in enumerate(partitions) if each.name in self._streaks}
        for owner in sorted(concerned):
            yield partitions[owner], np.flatnonzero(batch.owners == owner)

    def _extend_streak(self, partition: Partition, outcomes: Array, offsets: Array) -> int:
        """Enter one partition's messages, and return how many of them, at the end, belong to its streak."""
        first = 1 + int(np.flatnonzero(outcomes == Outcome.EXAMPLE).max(initial=-1))
        if first:
            self._streaks.pop(partition.name, None)
        if partition.name not in self._streaks:
            (rejected,) = (outcomes[first:] > Outcome.SKIPPED).nonzero()
            if not len(rejected):
                return 0
            first += int(rejected[0])
            self._streaks[partition.name] = Streak(first_offset=offsets[first])
        self._origins[partition.name] = partition.origin
        _add(outcomes[first:], self._streaks[partition.name])
        return len(outcomes) - first

    def _report(self, batch: Batch, rows: Array) -> None:
        if not len(rows):
            return
        messages = batch.messages
        rejections = [
            Rejection(batch.first + row, Outcome(batch.outcomes[row]).reason) for row in rows.tolist()
        ]
        self._source.set_aside(messages, rejections)
        if time.monotonic() >= self._log_renewal:
            self._log_allowance = LOGGED
            self._log_renewal = time.monotonic() + LOG_SECONDS
        for index, reason in rejections[: self._log_allowance]:
            self._log_allowance -= 1
            place = self._place(messages.partition_of(index).origin, int(messages.offsets[index]))
            more = "" if self._log_allowance else " (for a minute, more are only counted)"
            log.warning("Rejected %s as %s: %s%s", place, reason, HINTS[reason], more)

    def _rewind(self, flooded: list[str]) -> Halt:
        """Put the streaks back in the stream, so that a restart with the right settings learns them.

        That is those of all partitions, since a flood reaches them together.
        """
        others = [partition for partition in self._origins if partition in self._streaks]
        partitions = dict.fromkeys([*flooded, *others])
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


def _add(outcomes: Array, counts: Ledger | Activity | Streak) -> None:
    for outcome, count in enumerate(np.bincount(outcomes).tolist()):
        if outcome == Outcome.SKIPPED:
            counts.skipped += count
        elif outcome != Outcome.EXAMPLE and count:
            reason = Outcome(outcome).reason
            counts.rejected[reason] = counts.rejected.get(reason, 0) + count
