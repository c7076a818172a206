"""Reading the label topic into the table of labels, as far as the examples need it."""

from collections import defaultdict
from dataclasses import replace
from itertools import groupby
from threading import Event

import numpy as np

from logitd.compiled.jit import Array
from logitd.decode.batches import Batch, batches
from logitd.decode.decoder import Decoder
from logitd.decode.examples import Examples
from logitd.faults import Halt
from logitd.join_counts import JoinCounts
from logitd.messages import Cursor, LabelPosition, Partition, Position
from logitd.outcomes import Outcome
from logitd.settings.fields import FieldSettings
from logitd.settings.model import Settings
from logitd.sources.kafka.errors import Backoff
from logitd.sources.kafka.join.audit import LabelAudit
from logitd.sources.kafka.join.label_progress import NEVER, LabelProgress
from logitd.sources.kafka.join.label_table import LabelTable
from logitd.sources.kafka.order import AFTER_ALL
from logitd.sources.kafka.partition_buffer import PartitionBuffer, Piece
from logitd.sources.kafka.records.records import OFFSET, OWNER, TIME, gathered
from logitd.sources.kafka.supervisor import FetchSupervisor
from logitd.sources.kafka.topic_buffer import TopicBuffer
from logitd.sources.kafka.values import ValueReader
from logitd.sources.skips import skip_flag, with_skips

PREFIX = "labels/"  # of the label partitions' names, as --skip and --accept-loss take them
MOST_UNREADABLE = 100  # in a row on one partition
FEW_UNREADABLE = 3  # enough, if none could be read
_NO_ID = "it has no string or number to join on; check --label-join-on and --label-where"


class LabelReader:
    """Holds the labels from `since` on. To go back to an earlier time, make another."""

    def __init__(
        self,
        settings: Settings,
        start: LabelPosition,
        values: ValueReader,
        counts: JoinCounts,
        audit: LabelAudit,
    ) -> None:
        self.since = start.since
        self.gaps = list(start.gaps)
        self.table = LabelTable(round(1000 * settings.window_seconds))
        self._settings = settings
        self._values = values
        self._counts = counts
        self._audit = audit
        fields = FieldSettings.model_validate(
            {"root_field": settings.root_field, "where": settings.label_where, "ignore_fields": "*,features"}
        )
        self._decoder = Decoder(fields, join_on=settings.label_join_on or settings.join_on)
        self._decoded = Examples()
        self._progress: dict[int, LabelProgress] = defaultdict(LabelProgress)
        self._first_unreadable: str | None = None
        self._unreadable_ranges: dict[str, tuple[int, int]] = {}
        self._warnings = Backoff("its example may be learned as negative")
        self._position: LabelPosition | None = None
        self._buffer = TopicBuffer(Position(start.identity, start.cursors, start.losses), PREFIX)
        self._supervisor = FetchSupervisor(
            settings, settings.label_topic or "", self._buffer, max(0, self.since)
        )
        self._supervisor.start()

    def ready(self) -> bool:
        return self._supervisor.ready()

    def close(self) -> None:
        self._supervisor.stop()

    def check(self) -> None:
        """Raises what has stopped the reading of labels, if anything has."""
        if self._buffer.error:
            raise self._buffer.error

    def complete_until(self) -> int:
        """Every label up to this time has been read."""
        return min(
            (self._progress[number].complete_until for number in self._buffer.partitions), default=NEVER
        )

    def has_more_before(self, until: int) -> bool:
        """Whether the topic may hold unread labels up to this time, as it stands."""
        with self._buffer.changed:
            return any(each.pieces or not each.is_caught_up for each in self._short_of(until).values())

    def read_towards(self, until: int, stop: Event) -> bool:
        """Read what has been fetched of the partitions that are short of this time; whether there was any."""
        self.check()
        with self._buffer.changed:
            short = self._short_of(until)
            taken = {number: each.take_until(AFTER_ALL, "right") for number, each in short.items()}
            states = {
                number: (each.partition(), each.complete_at, each.grew_at) for number, each in short.items()
            }
            if any(taken.values()):
                self._buffer.note_taken(taken)
            for partition in short.values():
                self._buffer.await_records(partition)
        for number, (place, complete_at, grew_at) in states.items():
            progress = self._progress[number]
            self._read(progress, place, taken[number], stop)
            if complete_at:
                self._note_gaps(progress.note_end(complete_at, grew_at))
        if self._first_unreadable and self._counts.unreadable >= FEW_UNREADABLE and not self._counts.read:
            raise self._unreadable("no label message can be read, beginning with " + self._first_unreadable)
        self._counts.held = self.table.count
        return any(taken.values())

    def wait(self, until: int, seconds: float) -> None:
        """Wait up to so long for something that `read_towards` this time would read."""
        with self._buffer.changed:
            if not any(partition.pieces for partition in self._short_of(until).values()):
                self._buffer.changed.wait(seconds)

    def forget_before(self, since: int) -> None:
        self.since = since
        self.gaps = [gap for gap in self.gaps if gap[1] >= since]
        self.table.forget_before(since)
        self._position = None

    def position(self) -> LabelPosition:
        """Where to read from, to hold again what is held now."""
        if self._position is None:
            with self._buffer.changed:
                position = self._buffer.position()
                numbers = list(self._buffer.partitions)
            for number, (name, taken) in zip(numbers, position.cursors.items(), strict=True):
                offset = self._progress[number].first_offset_from(self.since)
                position.cursors[name] = taken if offset is None else Cursor(offset, taken.mark)
            self._position = LabelPosition(
                position.identity, position.cursors, position.losses, self.since, list(self.gaps)
            )
        return self._position

    def _short_of(self, until: int) -> dict[int, PartitionBuffer]:
        partitions = self._buffer.partitions.items()
        return {number: each for number, each in partitions if self._progress[number].complete_until < until}

    def _read(self, progress: LabelProgress, partition: Partition, pieces: list[Piece], stop: Event) -> None:
        for is_loss, group in groupby(pieces, lambda piece: piece.is_loss):
            if is_loss:
                progress.note_loss()
            elif records := replace(gathered([piece.records for piece in group]), partitions=(partition,)):
                records.columns[OWNER] = 0
                for run in self._values.runs(records, stop):
                    for batch in batches(
                        self._decoder, with_skips(self._settings.skip, run), lambda: self._decoded
                    ):
                        self._note_unreadable(batch, progress)
                        self._add(batch.examples.ids, run.raw.columns[TIME, batch.example_indices])
                self._note_gaps(progress.note_records(records.columns[TIME], records.columns[OFFSET]))

    def _add(self, ids: Array, times: Array) -> None:
        self._counts.read += len(ids)
        self._audit.add_labels(ids, times)
        is_needed = times >= self.since
        self.table.add(ids[is_needed], times[is_needed])

    def _note_gaps(self, gaps: list[tuple[int, int]]) -> None:
        if gaps:
            self.gaps = sorted({*self.gaps, *gaps})
            self._position = None

    def _note_unreadable(self, batch: Batch, progress: LabelProgress) -> None:
        """Labels that cannot be read would make negatives, so many of them halt learning."""
        in_a_row = _rejected_in_a_row(batch.outcomes, progress.unreadable_in_a_row)
        progress.unreadable_in_a_row = int(in_a_row[-1])
        (rejected,) = (batch.outcomes > Outcome.SKIPPED).nonzero()
        if not len(rejected):
            return
        self._counts.unreadable += len(rejected)
        self._widen_unreadable_range(batch, rejected, in_a_row)
        (floods,) = (in_a_row >= MOST_UNREADABLE).nonzero()
        row = floods[0] if len(floods) else rejected[0]
        reason = Outcome(batch.outcomes[row]).reason
        hint = _NO_ID if reason == "missing_id" else batch.messages.hint(batch.first + row, reason)
        place = f"{batch.messages.partitions[0].origin} offset {batch.offsets[row]}, as {reason}: {hint}"
        if len(floods):
            raise self._unreadable(f"{MOST_UNREADABLE} label messages in a row cannot be read, up to {place}")
        self._first_unreadable = self._first_unreadable or place
        self._warnings.record_failure(f"a label message is rejected in {place}")

    def _widen_unreadable_range(self, batch: Batch, rejected: Array, in_a_row: Array) -> None:
        """For each partition, the longest stretch of the batch with no readable label. It may have begun before."""
        name = batch.messages.partitions[0].name
        last = rejected[in_a_row[rejected].argmax()]
        count = int(in_a_row[last])
        earlier = rejected[rejected <= last]
        begun_before = self._unreadable_ranges.get(name) if count > len(earlier) else None
        first = begun_before[0] if begun_before else int(batch.offsets[earlier[-count:][0]])
        self._unreadable_ranges[name] = first, int(batch.offsets[last])

    def _unreadable(self, cause: str) -> Halt:
        advice = f"To pass over them, restart with {skip_flag(self._unreadable_ranges)}"
        return Halt("unreadable_labels", f"{cause}. {advice}")


def _rejected_in_a_row(outcomes: Array, before: int) -> Array:
    """At each message, the rejections since the last example, given that `before` lead up to the first."""
    rejections = before + np.cumsum(outcomes > Outcome.SKIPPED)
    counts: Array = rejections - np.maximum.accumulate(np.where(outcomes == Outcome.EXAMPLE, rejections, 0))
    return counts
