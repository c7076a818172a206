"""The loop that joins the stages: read, decode, learn, record, checkpoint."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace

import numpy as np

from logitd.check.early import EarlyFindings
from logitd.checkpoint.contents import Checkpoint
from logitd.checkpoint.series import Checkpoints, Stored
from logitd.compiled.arrays import Copier, copied
from logitd.decode.batches import IDLE_SECONDS, Batch, decode_ahead
from logitd.decode.decoder import Decoder
from logitd.decode.examples import Examples
from logitd.faults import Halt, Refusal
from logitd.learn.trainer import Diverged
from logitd.messages import Messages, Position
from logitd.model.model import Model
from logitd.observe.history import History
from logitd.observe.snapshot import Activity, Snapshot
from logitd.outcomes import HINTS
from logitd.run import rollback
from logitd.run.checkpointer import Checkpointer
from logitd.run.label_guard import LabelShift, watch_labels
from logitd.run.ledger import LedgerWriter
from logitd.run.passes import as_one_run, further_passes
from logitd.run.training import Training, warm_up
from logitd.settings.model import Settings
from logitd.sources.protocol import Source
from logitd.sources.skips import with_skips

log = logging.getLogger(__name__)
STUCK_SECONDS = 60.0
# A full disk, or dead letters that are refused, must not take a worker and its predictions down.
FAILURES = (Refusal, Halt)


class Worker:
    """One thread calls `load`, then one calls `run`. Any other may call `snapshot` and `model_for`."""

    _training: Training
    _ledger_writer: LedgerWriter

    def __init__(
        self, settings: Settings, source: Source, checkpoints: Checkpoints | None, stop: threading.Event
    ) -> None:
        self.settings = settings
        self.source = source
        self.checkpoints = checkpoints
        self.history = History()
        self.decoder = Decoder(settings, settings.textbook, join_on=source.join_on)
        self.activity = Activity(source.kind, time.time(), rejected=dict.fromkeys(HINTS, 0))
        self._checkpointer = (
            Checkpointer(checkpoints, settings, source, self.activity) if checkpoints else None
        )
        self._findings = EarlyFindings(settings, source.join_on)
        self._lock = _FairLock()  # on the training, and the ledger in it
        self._loaded = False
        self._stop = stop
        self._stop_reading = threading.Event()
        self._last_turn = time.monotonic()

    def load(self) -> None:
        """Take up the last checkpoint, and compile all that `run` needs."""
        checkpoints = self.checkpoints
        self._adopt(rollback.starting_point(checkpoints, self.settings.roll_back_to) if checkpoints else None)
        warm_up(self.settings)
        if self._training.examples:
            log.info("Going on from a checkpoint of %s examples", f"{self._training.examples:,}")
        self._last_turn = time.monotonic()
        self._loaded = True

    def run(self, on_turn: Callable[[], None], again: Iterable[Messages] | None = None) -> Checkpoint:
        """Learn until the source ends, a halt or a stop. `again` is the same stream afresh, for more passes."""
        try:
            self._learn_stream(on_turn)
            if again is not None and not self._stop.is_set():
                self._learn_passes(again, on_turn)
            self.history.record(self.snapshot())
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
        """All that the metrics, the probes and the live page show."""
        if not self._loaded:
            return Snapshot(self.activity, None)
        with self._lock:
            learning = self._training.snapshot()
            lag, lag_seconds = self._ledger_writer.lags()
            activity = replace(
                self.activity, rejected=dict(self.activity.rejected), lag=lag, lag_seconds=lag_seconds
            )
        activity.ready = self.source.ready() or activity.halt_reason is not None
        activity.compacted = self.source.compacted()
        activity.join = self.source.join_counts()
        activity.stuck = time.monotonic() - self._last_turn > STUCK_SECONDS
        return Snapshot(activity, learning)

    def check_can_predict(self) -> None:
        """Raises a Refusal that says why, if there is no model yet."""
        if not self._loaded:
            raise Refusal("the model is still being loaded")
        if not self._training.examples:
            raise Refusal("the model has learned nothing yet")

    def model_for(self, examples: Examples) -> Model:
        """The model of this moment, as far as these examples need it. Learning waits only for the copy."""
        with self._lock:
            return self._training.trainer.model_for(examples, self.settings.negative_rate)

    def _learn_stream(self, on_turn: Callable[[], None]) -> None:
        if self.settings.label_guard and not self._training.examples:
            self._note_change()  # so that there is always a checkpoint to go back to
            self._save()
        read = self.source.read(deepcopy(self._ledger_writer.position), self._stop_reading)
        items = (
            item if isinstance(item, Position) else with_skips(self.settings.skip, item) for item in read
        )
        try:
            for item in decode_ahead(items, self.decoder):
                if isinstance(item, Batch):
                    self._learn(item)
                elif isinstance(item, Position):
                    self._ledger_writer.move_to(deepcopy(item))
                    self._note_change()  # "the end" or "an hour ago" would be elsewhere after a crash
                    self._save(despite=FAILURES)
                if not self._turn(on_turn):
                    return
        finally:
            self._stop_reading.set()
            self._findings.finish()
        self._ledger_writer.check_anything_learned()

    def _learn(self, batch: Batch) -> None:
        training = self._training
        batch = self._ledger_writer.up_to_halt(batch)
        count = len(batch.outcomes) - int(np.count_nonzero(batch.outcomes))
        self._note_change()
        self._findings.take(batch)
        if self.settings.label_guard:
            watch_labels(training.ledger.label_blocks, batch, self._ledger_writer.position, training.examples)
        with self._lock:
            training.learn(batch.examples, count)
            self._ledger_writer.enter(batch, count)

    def _learn_passes(self, again: Iterable[Messages], on_turn: Callable[[], None]) -> None:
        whole = as_one_run(again, self.settings.skip)
        steps = further_passes(whole, self._training, self.decoder, self.settings)
        while self._turn(on_turn):
            with self._lock:
                learned = next(steps, None)
            if learned is None:
                return
            self.activity.examples += learned
            self._note_change()

    def _turn(self, on_turn: Callable[[], None]) -> bool:
        """What is done between batches; whether to go on."""
        self._last_turn = time.monotonic()
        if self.history.due(self._training.examples):
            self.history.record(self.snapshot())
        if self._checkpointer:
            self._checkpointer.save_if_due(self._capture)
        on_turn()
        return not self._stop.is_set()

    def _halt(self, halt: Halt) -> None:
        """A model that diverged or met bad labels gives way to a checkpoint."""
        self.activity.halt_reason = halt.reason
        self.activity.halt_advice = str(halt)
        log.error("Halted: %s", halt)
        if self._checkpointer:
            with suppress(Halt):
                self._checkpointer.wait()
        if isinstance(halt, Diverged):
            self._adopt(self.checkpoints.latest() if self.checkpoints else None)
        elif isinstance(halt, LabelShift) and self.checkpoints:
            earlier = rollback.back_before(self.checkpoints, halt.examples_before, self._training.ledger)
            if not earlier:
                log.error("No checkpoint from before the shift is left; going back to the last one")
            self._adopt(earlier or self.checkpoints.latest())

    def _adopt(self, found: tuple[Stored, Checkpoint] | None) -> None:
        stored, checkpoint = found or (None, None)
        training = Training.resume(self.settings, checkpoint)
        with self._lock:
            self._training = training
            self._ledger_writer = LedgerWriter(training.ledger, self.source, self.activity)
            self.history = History(checkpoint.header.history if checkpoint else None)
        if self._checkpointer and stored:
            self._checkpointer.adopt(stored)

    def _note_change(self) -> None:
        if self._checkpointer:
            self._checkpointer.note_change()

    def _capture(self, copy: Copier = copied) -> Callable[[], Checkpoint]:
        with self._lock:
            return self._training.capture(self.history.save(), copy)

    def _save(self, despite: tuple[type[Exception], ...] = ()) -> Checkpoint:
        """Learning waits until it is written, so its arrays need no copying."""
        checkpoint = self._capture(np.asarray)()
        if self._checkpointer:
            with suppress(*despite):
                self._checkpointer.save_now(checkpoint)
        return checkpoint


class _FairLock:
    """Learning takes the lock again at once, so with a plain one a scrape or a prediction could wait for ever."""

    def __init__(self) -> None:
        self._turnstile = threading.Lock()
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        with self._turnstile:
            self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()
