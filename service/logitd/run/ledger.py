"""Recording what becomes of each message: learned, skipped or rejected. A flood of rejections is put back."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from logitd.checkpoint.contents import Ledger, Retry, Streak
from logitd.compiled.jit import Array
from logitd.decode.batches import Batch
from logitd.messages import Cursor, Partition, Position
from logitd.observe.snapshot import Activity
from logitd.outcomes import Outcome, commonest_cause
from logitd.run.flood_extent import Flood
from logitd.run.rejections import RejectionReporter, count_outcomes, place_of, reasons_of
from logitd.run.streaks import follow
from logitd.sources.protocol import Source


class LedgerWriter:
    """Keeps the ledger in step with the model: `enter` each batch as its examples are learned."""

    def __init__(self, ledger: Ledger, source: Source, activity: Activity) -> None:
        self.ledger = ledger
        self._source = source
        self._activity = activity
        self._retries = ledger.retries.setdefault(source.kind, {})
        self._origins: dict[str, str] = {}  # of the partitions that have had a rejection in this run
        self._put_back = Streak()
        self._rejections = RejectionReporter(activity)

    @property
    def position(self) -> Position:
        """The source's place after all that was entered."""
        return self.ledger.positions.setdefault(self._source.kind, Position())

    @property
    def streak(self) -> Streak:
        return self.ledger.open_streaks.get(self._source.kind) or Streak()

    @property
    def is_streak_unmixed(self) -> bool:
        """Whether the last streak, open or put back, has rejections and no example that was learned."""
        streak = self._put_back if self._put_back.rejected else self.streak
        return bool(streak.rejected) and not streak.examples

    def move_to(self, position: Position) -> None:
        if position.is_elsewhere(self.position):
            self.end_streak()
            self._retries.clear()
        self.ledger.positions[self._source.kind] = position

    def split_at_flood(self, batch: Batch) -> tuple[Batch, Batch | None]:
        """The part of the batch to learn, and the part of a flood that follows it, if there is one."""
        if (
            batch.examples.size == len(batch.outcomes)
            or not (turn := follow(self.streak, batch.outcomes)).is_flood
        ):
            return batch, None
        return batch.part(0, turn.first), batch.part(turn.first, turn.stop)

    def enter(self, batch: Batch, learned: int) -> None:
        cursors = batch.cursors
        self.position.cursors.update(cursors)
        self.position.labels = batch.messages.label_position
        for name in self._retries.keys() & cursors.keys():
            if cursors[name].offset >= self._retries[name].until:
                del self._retries[name]
        self._activity.examples += learned
        self._activity.recent = self._activity.recent.after(batch.new_outcomes)
        if learned < len(batch.outcomes):
            count_outcomes(batch.new_outcomes, self.ledger, self._activity)
            self._rejections.report(batch, self._source)
        elif self._source.kind not in self.ledger.open_streaks:
            return
        turn = follow(self.streak, batch.outcomes)
        if not turn.is_same:
            self.end_streak()
        if turn.is_same or turn.first < turn.stop:
            streak = self.ledger.open_streaks.setdefault(self._source.kind, Streak())
            self._extend(streak, batch.part(turn.first, turn.stop))
            streak.excess = turn.excess

    def enter_learned(
        self, cursors: dict[str, Cursor], learned: int, skipped: int, rejected: list[Batch]
    ) -> None:
        """A stretch that a shard has learned, and in which it saw no sign of a flood."""
        self.position.cursors.update(cursors)
        self._activity.examples += learned
        self._activity.skipped += skipped
        self.ledger.skipped += skipped
        for batch in rejected:
            count_outcomes(batch.outcomes, self.ledger, self._activity)
            self._rejections.report(batch, self._source)

    def end_streak(self) -> None:
        self.ledger.open_streaks.pop(self._source.kind, None)

    def put_back(self, unread: Batch | None = None) -> Flood:
        """Put the streak's rejections back in the stream, for a restart to learn. It goes on in `unread`."""
        streak = self.streak
        self.end_streak()
        self.ledger.rejected = dict(Counter(self.ledger.rejected) - Counter(streak.rejected))
        cursors = self.position.cursors
        for name, offsets in streak.offsets.items():
            if self._source.can_read_again(name):
                earlier = self._retries.get(name, Retry(until=0, offsets=[]))
                unreached = [offset for offset in earlier.offsets if offset >= cursors[name].offset]
                until = max(cursors[name].offset, earlier.until)
                self._retries[name] = Retry(until=until, offsets=[*offsets, *unreached])
                cursors[name] = cursors[name]._replace(offset=min(offsets))
        learned = streak.examples
        if unread:
            self._extend(streak, unread)
            self._activity.hints |= unread.hints()
            count_outcomes(unread.outcomes[unread.outcomes > Outcome.SKIPPED], self._activity)
        self._put_back = streak.model_copy(update={"examples": learned})
        return self._halt_for(streak)

    def _halt_for(self, streak: Streak) -> Flood:
        rejected = Counter(streak.rejected)
        name, offsets = next(iter(streak.offsets.items()))
        first = place_of(self._source, self._origins.get(name, f"partition {name}"), offsets[0])
        names_files = self._source.kind == "files"
        ranges = {
            self._origins.get(name, name) if names_files else name: (min(offsets), max(offsets))
            for name, offsets in streak.offsets.items()
        }
        counts = f"{rejected.total():,} of {rejected.total() + streak.examples:,} messages were rejected"
        return Flood(
            f"{counts} from {first} on, {commonest_cause(rejected, self._activity.hints)}",
            ranges,
            names_files,
        )

    def lags(self) -> tuple[dict[str, int], dict[str, float]]:
        """In records, and in seconds, by partition."""
        return self._source.lags(dict(self.position.cursors))

    def _extend(self, streak: Streak, batch: Batch) -> None:
        is_rejected = batch.outcomes > Outcome.SKIPPED
        streak.examples += int(np.count_nonzero(batch.outcomes == Outcome.EXAMPLE))
        streak.rejected = dict(Counter(streak.rejected) + reasons_of(batch.outcomes))
        for partition, offset in _places(batch, is_rejected):
            self._origins[partition.name] = partition.origin
            streak.offsets.setdefault(partition.name, []).append(offset)


def _places(batch: Batch, chosen: Array) -> Iterator[tuple[Partition, int]]:
    partitions = batch.messages.partitions
    pairs = zip(batch.owners[chosen].tolist(), batch.offsets[chosen].tolist(), strict=True)
    return ((partitions[owner], offset) for owner, offset in pairs)
