"""The worker that drives the shards. A round enters its model and its ledger at once, or is done again."""

import logging
import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import TypeVar

from logitd.checkpoint.contents import Ledger
from logitd.checkpoint.series import Checkpoints
from logitd.compiled.arrays import State
from logitd.decode.batches import IDLE_SECONDS, Batch, batches
from logitd.decode.examples import Examples
from logitd.faults import Stopped
from logitd.features.table import KEPT_SHARE
from logitd.messages import Cursor, Messages, Partition, run_of_texts
from logitd.observe.snapshot import ShardCounts
from logitd.run.worker import Worker
from logitd.settings.model import Settings
from logitd.shards.division import MakeSource, for_shards, shares_of_files, shares_of_topic, start_of_topic
from logitd.shards.merger import FEWEST_ROWS, Merger
from logitd.shards.model_copy import Update
from logitd.shards.parcels import Parcel, in_time_order
from logitd.shards.pool import ShardLost, ShardPool
from logitd.shards.rounds import HELD, Order, Planner
from logitd.shards.shard import Report
from logitd.shards.status import ShardedSource
from logitd.shards.updates import Updates
from logitd.sources.kafka.source import KafkaSource
from logitd.sources.protocol import Item, Source

log = logging.getLogger(__name__)
ALONE_GROWTH, LONGEST_ALONE = 0.5, 10**7  # after a refused merge, it learns alone for this share of its age
Result = TypeVar("Result")


class _Refused(Exception):
    """The round's merge would have made the model worse."""


class Driver(Worker):
    """The rounds run on the reading thread. All that touches the model is handed to the learning thread."""

    source: ShardedSource

    def __init__(
        self,
        settings: Settings,
        source: Source,
        checkpoints: Checkpoints | None,
        stop: threading.Event,
        is_finite: bool,
        pool: ShardPool,
        files: list[str],
    ) -> None:
        super().__init__(settings, ShardedSource(source), checkpoints, stop, is_finite)
        self.activity.shards = self._counts = ShardCounts()
        self._pool = pool
        self._files = files
        self._alone_until = 0
        self._told_cursors: dict[str, Cursor] = {}
        self._new_features = 0  # in the last round
        self._held_decoder = self.decoder.twin()
        self._held_examples = Examples()

    def _read(self) -> Iterator[Item]:
        self._updates = Updates(self._training.trainer)
        self._merger = Merger(self._training)
        return self._all_rounds()

    def _all_rounds(self) -> Iterator[Item]:
        whole = self.source.whole
        with suppress(Stopped):
            if isinstance(whole, KafkaSource):
                saved = deepcopy(self._ledger_writer.position)
                yield (start := start_of_topic(self.settings, whole, saved, self._stop_reading) or saved)
                whole.watch_ends(start)
                shares = shares_of_topic(self.settings, len(start.cursors))
            else:
                shares = shares_of_files(self.settings, self._files, self._stop_reading)
            self._note_shares(shares)
            while shares and not self._stop_reading.is_set():
                try:
                    yield from self._rounds(shares)
                    return
                except ShardLost as lost:
                    self._counts.redone += 1
                    self.source.reports = []
                    log.warning("%s, so the round is done again", lost)
                except _Refused:
                    self._note_refusal()

    def _rounds(self, shares: list[MakeSource]) -> Iterator[Item]:
        """Start every shard from the ledger, and go on until all are at their ends."""
        ledger: Ledger = yield from self._on_learning_thread(
            lambda: self._training.ledger.model_copy(deep=True)
        )
        self._pool.start(for_shards(self.settings), shares, ledger, self._stop_reading)
        planner = Planner(len(shares))
        has_copies = False
        while True:
            age = yield from self._on_learning_thread(lambda: self._training.examples)
            orders = planner.orders(age, may_learn=age >= self._alone_until and len(shares) > 1)
            model = None
            if any(order.learn.most for order in orders):
                model = yield from self._on_learning_thread(partial(self._model_for_shards, has_copies))
                has_copies = True
            reports = self._ask(planner, orders, model)
            if model:
                reports = self._with_enough_held(planner, reports)
            held = in_time_order(deepcopy([report.held for report in reports]))  # Ray's arrays are read-only
            if not (yield from self._on_learning_thread(partial(self._enter, reports, held))):
                raise _Refused
            yield from self._held_back(reports, held)
            if fault := next((report.fault for report in reports if report.fault), None):
                raise fault
            if all(report.is_at_end for report in reports):
                return

    def _ask(self, planner: Planner, orders: list[Order], model: State | Update | None) -> list[Report]:
        reports = self.source.reports = self._pool.do_round(orders, model, self._stop_reading)
        self._take_findings(reports)
        planner.note([report.standing for report in reports])
        return reports

    def _with_enough_held(self, planner: Planner, reports: list[Report]) -> list[Report]:
        """A round that ends at a pause in the stream holds too little back to be judged by."""
        while _held_count(reports) < FEWEST_ROWS and not any(report.fault for report in reports):
            later = self._ask(planner, planner.orders(age=0, may_learn=False), None)
            reports = [
                replace(last, learned=first.learned, held=first.held + last.held)
                for first, last in zip(reports, later, strict=True)
            ]
            if _held_count(later) == 0 or not planner.backlog:
                break
        return reports

    def _on_learning_thread(self, task: Callable[[], Result]) -> Generator[Item, None, Result]:
        """Have the learning thread do it, after all that was yielded before."""
        done: Future[Result] = Future()
        yield lambda: done.set_result(task())
        while not wait([done], IDLE_SECONDS).done:
            if self._stop_reading.is_set():
                raise Stopped
        return done.result()

    def _model_for_shards(self, has_copies: bool) -> State | Update:
        """A full table makes room first, since a shard cannot."""
        with self._lock:
            table, most = self._training.trainer.table, self.settings.max_features
            if table.width > max(most - 2 * self._new_features, KEPT_SHARE * most + 1):
                table.ask_for_room()
                self._training.next_window()
            return self._updates.next() if has_copies else self._updates.whole()

    def _enter(self, reports: list[Report], held: list[Parcel]) -> bool:
        """Merge what the shards have learned, and move the position past it. Returns False if that is refused."""
        all_changes = [changes for each in reports if (changes := each.learned.changes) and changes.examples]
        if _held_count(reports) >= FEWEST_ROWS:
            self._merger.judge_by(partial(self._examples_of, held))
        with self._lock:
            training, width = self._training, self._training.trainer.table.width
            if all_changes and not self._merger.merge(all_changes):
                return False
            learned = sum(changes.examples for changes in all_changes)
            training.windows.seen_share = HELD / (HELD + learned)
            self._new_features = training.trainer.table.width - width
            self._counts.rounds += bool(learned)
            self._counts.examples += learned
            for report in reports:
                self._enter_stretch(report)
        return True

    def _enter_stretch(self, report: Report) -> None:
        learned, changes = report.learned, report.learned.changes
        runs = [parcel.messages for parcel in learned.rejected]
        rejected = [Batch(run, 0, self.decoder.initial_outcomes(run), self._held_examples) for run in runs]
        self._ledger_writer.enter_learned(
            learned.cursors, changes.examples if changes else 0, learned.skipped, rejected
        )
        self._verdict.take_counts(bool(changes and changes.positive), learned.filtered)
        position = self._ledger_writer.position
        if learned.cursors or not set(position.losses) >= set(report.position.losses):
            position.losses = list(dict.fromkeys([*position.losses, *report.position.losses]))
            self._note_change()

    def _held_back(self, reports: list[Report], held: list[Parcel]) -> Iterator[Messages]:
        """The messages for the driver to learn, and then the cursors that lie beyond them."""
        known = [labels for report in reports if (labels := report.position.labels)]
        # The latest will do, since a join goes back for any earlier labels that it needs.
        labels = max(known, key=lambda each: each.since, default=None)
        for parcel in held:
            yield replace(parcel.opened(), label_position=labels)
        cursors = {name: cursor for report in reports for name, cursor in report.position.cursors.items()}
        if cursors != self._told_cursors:
            self._told_cursors = cursors
            partitions = tuple(Partition(name, cursor=cursor) for name, cursor in cursors.items())
            yield replace(run_of_texts([]), partitions=partitions, label_position=labels)

    def _examples_of(self, parcels: list[Parcel]) -> Iterator[Examples]:
        for parcel in parcels:
            for batch in batches(self._held_decoder, parcel.opened(), lambda: self._held_examples):
                yield batch.examples

    def _take_findings(self, reports: list[Report]) -> None:
        """What the shards have logged and noticed. A line that several of them log is logged once."""
        for record in {record.getMessage(): record for report in reports for record in report.logs}.values():
            logging.getLogger(record.name).handle(record)
        for report in reports:
            self.decoder.matched[:] |= report.matched_names
            self._skipper.take_findings(*report.skips)

    def _note_shares(self, shares: list[MakeSource]) -> None:
        self._counts.shards = len(shares)
        if 0 < len(shares) < self.settings.shards:
            parts = "partitions" if self.source.topic else "files that begin differently"
            log.warning(
                "Only %d of %d shards are used, since there are no more %s",
                len(shares),
                self.settings.shards,
                parts,
            )

    def _note_refusal(self) -> None:
        age = self._training.examples
        self._alone_until = age + min(int(ALONE_GROWTH * age), LONGEST_ALONE)
        self._counts.refused += 1
        log.warning(
            "The shards' changes would make the model worse, as when partitions are keyed by label. "
            "They are dropped, and one process learns until it has %s examples",
            f"{self._alone_until:,}",
        )


def _held_count(reports: list[Report]) -> int:
    return sum(len(parcel.messages.offsets) for report in reports for parcel in report.held)
