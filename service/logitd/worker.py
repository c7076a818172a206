"""The loop that joins the stages: read, decode, learn, account, checkpoint."""

import logging
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from threading import Event

import numpy as np

from logitd.check.early import EarlyFindings
from logitd.checkpoint import rollback
from logitd.checkpoint.capture import capture, resume
from logitd.checkpoint.contents import Checkpoint, Ledger
from logitd.checkpoint.keeper import Keeper
from logitd.checkpoint.retention import Stored
from logitd.checkpoint.store import Store
from logitd.compiled.arrays import Copier, copied
from logitd.decode.decoder import Decoder
from logitd.faults import Halt, Refusal
from logitd.learn.lock import FairLock
from logitd.learn.trainer import Diverged, Trainer, warm_up
from logitd.observe.describe import describe
from logitd.observe.history import History
from logitd.observe.snapshot import Activity, Snapshot
from logitd.outcomes import HINTS
from logitd.settings.model import Settings
from logitd.sources.protocol import Messages, Position, Source
from logitd.stream.accounts import Accounts
from logitd.stream.label_guard import LabelShift, watch_labels
from logitd.stream.passes import gathered, give_up_passes, go_round
from logitd.stream.read_ahead import IDLE_SECONDS, Batch, read_ahead

log = logging.getLogger(__name__)
STUCK_SECONDS = 60.0
# A full disk, or dead letters that are refused, must not take a worker and its predictions down.
FAILURES = (Refusal, Halt)


class Worker:
    """One thread calls `load`, then one calls `run`. Any other may use `trainer` while it holds `lock`."""

    trainer: Trainer
    _accounts: Accounts

    def __init__(self, settings: Settings, source: Source, store: Store | None, stop: Event) -> None:
        self.settings, self.source, self.store, self._stop = settings, source, store, stop
        self.lock, self.history, self.loaded = FairLock(), History(), False
        self.decoder = Decoder(settings, settings.textbook)
        self.activity = Activity(source.kind, time.time(), rejected=dict.fromkeys(HINTS, 0))
        self._keeper = Keeper(store, settings, source, self.activity) if store else None
        self._turned_at = time.monotonic()
        self._stop_reading, self._findings = Event(), EarlyFindings(settings)

    def load(self) -> None:
        """Take up the last checkpoint, and compile all that `run` needs."""
        self._adopt(rollback.starting_point(self.store, self.settings.roll_back_to) if self.store else None)
        warm_up(self.settings)
        if self.trainer.examples:
            log.info("Going on from a checkpoint of %s examples", f"{self.trainer.examples:,}")
        self._turned_at, self.loaded = time.monotonic(), True

    def run(self, on_turn: Callable[[], None], again: Iterable[Messages] | None = None) -> Checkpoint:
        """Learn until the source ends, a halt or a stop. `again` is the same stream afresh, for more passes."""
        try:
            self._learn_stream(on_turn)
            if again is not None and not self._stop.is_set():
                self._learn_passes(again, on_turn)
            self._record_history()
            return self._save()
        except Halt as halt:
            self._halt(halt)
            return self._save(despite=FAILURES)
        except Refusal:
            self._save(despite=FAILURES)
            raise

    def idle(self) -> None:
        """Stay up, halted, until stopped. A checkpoint that failed at the halt is tried again."""
        while not self._stop.is_set():
            with suppress(Halt):
                self._turn(lambda: time.sleep(IDLE_SECONDS))
        if self.activity.unsaved_since:
            self._save(despite=(Halt,))

    def snapshot(self) -> Snapshot:
        if not self.loaded:
            return Snapshot(self.activity, None)
        with self.lock:
            learning, (lag, lag_seconds) = describe(self.trainer), self._accounts.lags()
            activity = replace(
                self.activity, rejected=dict(self.activity.rejected), lag=lag, lag_seconds=lag_seconds
            )
        activity.ready = self.source.ready() or activity.halt_reason is not None
        activity.stuck = time.monotonic() - self._turned_at > STUCK_SECONDS
        return Snapshot(activity, learning)

    def _learn_stream(self, on_turn: Callable[[], None]) -> None:
        if self.settings.label_guard and not self.trainer.examples:
            self._note_change()  # so that there is always a checkpoint to go back to
            self._save()
        items = self.source.read(deepcopy(self._accounts.position), self._stop_reading)
        try:
            for item in read_ahead(items, self.decoder, self.settings.skip):
                if isinstance(item, Batch):
                    self._learn(item)
                elif isinstance(item, Position):
                    self._accounts.move_to(deepcopy(item))
                    self._note_change()  # "the end" or "an hour ago" would be elsewhere after a crash
                    self._save(despite=FAILURES)
                if not self._turn(on_turn):
                    return
        finally:
            self._stop_reading.set()
            self._findings.finish()
        self._accounts.check_anything_learned()

    def _learn(self, batch: Batch) -> None:
        batch = self._accounts.up_to_flood(batch)
        count = len(batch.outcomes) - int(np.count_nonzero(batch.outcomes))
        self._note_change()
        self._findings.take(batch)
        if self.settings.label_guard:
            watch_labels(
                self._accounts.ledger.label_blocks, batch, self._accounts.position, self.trainer.examples
            )
        with self.lock:
            if count:
                give_up_passes(self.trainer, self._accounts.ledger)
            self.trainer.learn(batch.examples, count)
            self._accounts.enter(batch, count)

    def _learn_passes(self, again: Iterable[Messages], on_turn: Callable[[], None]) -> None:
        whole = gathered(again, self.settings.skip)
        rounds = go_round(whole, self.trainer, self.decoder, self._accounts.ledger, self.settings)
        while self._turn(on_turn):
            with self.lock:
                learned = next(rounds, None)
            if learned is None:
                return
            self.activity.examples += learned
            self._note_change()

    def _turn(self, on_turn: Callable[[], None]) -> bool:
        """What is done between batches; whether to go on."""
        self._turned_at = time.monotonic()
        if self.history.due(self.trainer.examples):
            self._record_history()
        if self._keeper:
            self._keeper.tend(self._capture)
        on_turn()
        return not self._stop.is_set()

    def _record_history(self) -> None:
        self.history.record(self.snapshot())

    def _halt(self, halt: Halt) -> None:
        """A model that diverged or met bad labels gives way to a checkpoint."""
        self.activity.halt_reason, self.activity.halt_advice = halt.reason, str(halt)
        log.error("Halted: %s", halt)
        if self._keeper:
            with suppress(Halt):
                self._keeper.wait()
        if isinstance(halt, Diverged):
            self._adopt(self.store.latest() if self.store else None)
        elif isinstance(halt, LabelShift) and self.store:
            earlier = rollback.back_before(self.store, halt.examples_before, self._accounts.ledger)
            if not earlier:
                log.error("No checkpoint from before the shift is left; going back to the last one")
            self._adopt(earlier or self.store.latest())

    def _adopt(self, found: tuple[Stored, Checkpoint] | None) -> None:
        stored, checkpoint = found or (None, None)
        trainer = resume(checkpoint, self.settings)
        with self.lock:
            self.trainer = trainer
            self._accounts = Accounts(
                checkpoint.header.ledger if checkpoint else Ledger(), self.source, self.activity
            )
            self.history = History(checkpoint.header.history if checkpoint else None)
        if self._keeper and stored:
            self._keeper.adopt(stored)

    def _note_change(self) -> None:
        if self._keeper:
            self._keeper.note_change()

    def _capture(self, copy: Copier = copied) -> Callable[[], Checkpoint]:
        with self.lock:
            return capture(self.trainer, self.settings, self._accounts.ledger, self.history.save(), copy)

    def _save(self, despite: tuple[type[Exception], ...] = ()) -> Checkpoint:
        """Learning waits until it is written, so its arrays need no copying."""
        checkpoint = self._capture(np.asarray)()
        if self._keeper:
            with suppress(*despite):
                self._keeper.save_now(checkpoint)
        return checkpoint
