"""The loop that joins the stages: read, decode, learn, record, checkpoint."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import replace
from itertools import chain

import numpy as np

from logitd.check.early import EarlyFindings
from logitd.checkpoint.contents import Checkpoint
from logitd.checkpoint.retention import Stored
from logitd.checkpoint.series import Checkpoints
from logitd.checkpoint.settings import log_changes
from logitd.compiled.arrays import Copier, copied
from logitd.decode.batches import IDLE_SECONDS, Batch, decode_ahead
from logitd.decode.decoder import Decoder
from logitd.faults import Halt, Refusal
from logitd.learn.trainer import Diverged
from logitd.messages import Messages, Position
from logitd.model.model import Model
from logitd.observe.history import History
from logitd.observe.snapshot import Activity, Snapshot
from logitd.outcomes import HINTS
from logitd.run import rollback
from logitd.run.checkpointer import Checkpointer
from logitd.run.fair_lock import FairLock
from logitd.run.label_guard import LabelShift, watch_labels
from logitd.run.ledger import LedgerWriter
from logitd.run.monitor import Monitor
from logitd.run.name_watch import NameWatch
from logitd.run.passes import as_one_run, further_passes
from logitd.run.skipper import Skipper
from logitd.run.training import Training, warm_up
from logitd.run.verdict import Verdict
from logitd.settings.join import JoinSettings
from logitd.settings.model import Settings
from logitd.sources.protocol import Item, Source

log = logging.getLogger(__name__)
STUCK_SECONDS = 60.0
MESSAGES_BEFORE_WARNING = 1000  # of a name that matches nothing, unless the source runs dry sooner
# A full disk, or dead letters that are refused, must not take a worker and its predictions down.
FAILURES = (Refusal, Halt)


class Worker:
    """One thread calls `load`, then one calls `run`. Any other may call `snapshot` and `held_model`."""

    _training: Training
    _ledger_writer: LedgerWriter
    _names: NameWatch
    _verdict: Verdict
    _skipper: Skipper
    _monitor: Monitor
    _cpu_before: float

    def __init__(
        self,
        settings: Settings,
        source: Source,
        checkpoints: Checkpoints | None,
        stop: threading.Event,
        is_finite: bool = True,
    ) -> None:
        self.settings = settings
        self.source = source
        self.checkpoints = checkpoints
        self.history = History()
        self.decoder = Decoder(settings, settings.textbook, join_on=source.join_on)
        self.activity = Activity(
            source.kind, time.time(), rejected=dict.fromkeys(HINTS, 0), topic=source.topic
        )
        self._checkpointer = (
            Checkpointer(checkpoints, settings, source, self.activity) if checkpoints else None
        )
        self._findings = EarlyFindings(settings, source.join_on)
        self._lock = FairLock()  # on the training, and the ledger in it
        self._is_finite = is_finite
        self.is_interrupted = False  # it was stopped before the end of its source
        self._is_midway = source.is_atomic
        self._loaded = False
        self._stop = stop
        self._stop_reading = threading.Event()
        self._last_turn = time.monotonic()

    def load(self) -> None:
        """Take up the last checkpoint, and compile all that `run` needs."""
        checkpoints = self.checkpoints
        settings = self.settings
        found = rollback.starting_point(checkpoints, settings.roll_back_to) if checkpoints else None
        self._adopt(found)
        header = found[1].header if found else None
        ledger = self._training.ledger
        self._names = NameWatch(
            settings, self.decoder, header, self._training.trainer.table.names().field_names
        )
        self._verdict = Verdict(self.activity, self._names, self._is_finite)
        self._skipper = Skipper(settings.skip, ledger, self.source.kind)
        join = settings.model_dump(mode="json", include=set(JoinSettings.model_fields))
        join = join if self.source.kind == "kafka" else ledger.join
        if (
            header
            and self._training.examples
            and log_changes(header.settings | ledger.join, settings.for_checkpoint() | join)
        ):
            ledger.fields.clear()  # a field that is left out on purpose has not been dropped
            self._note_change()
        ledger.join = join
        warm_up(self.settings)
        if self._training.examples:
            self.history.mark("restart", self._training.examples)
            log.info("Going on from a checkpoint of %s examples", f"{self._training.examples:,}")
        self._last_turn = time.monotonic()
        self._loaded = True

    def run(self, on_turn: Callable[[], None], again: Iterable[Messages] | None = None) -> Checkpoint:
        """Learn until the source ends, a halt or a stop. `again` is the same stream afresh, for more passes."""
        self._cpu_before = time.thread_time()
        try:
            self._learn_stream(on_turn)
            if again is not None and not self.is_interrupted:
                self._learn_passes(again, on_turn)
            self.history.record(self.snapshot())
            checkpoint = self._save()
        except Halt as halt:
            self._halt(halt)
            checkpoint = self._save(despite=FAILURES)
        except Refusal:
            self._save(despite=FAILURES)
            raise
        if self._is_finite and not self._may_save():
            return self._as_stored()
        return checkpoint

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
            fields, segments = self._monitor.fields(), self._monitor.segments()
            lag, lag_seconds = self._ledger_writer.lags()
            activity = replace(
                self.activity, rejected=dict(self.activity.rejected), lag=lag, lag_seconds=lag_seconds
            )
        activity.ready = self.is_ready()
        activity.source_trouble = self.source.trouble()
        activity.compacted = self.source.compacted()
        activity.join = self.source.join_counts()
        activity.stuck = self.is_stuck()
        activity.unmatched_names = Counter(
            name.setting for name in self._names.mistakes() if self._verdict.messages
        )
        return Snapshot(activity, learning, fields, segments)

    def is_stuck(self) -> bool:
        """This and the next two never wait for learning, so that a probe is answered whatever that is doing."""
        return self._loaded and time.monotonic() - self._last_turn > STUCK_SECONDS

    def is_loaded(self) -> bool:
        return self._loaded

    def is_ready(self) -> bool:
        """A halted worker must stay in reach."""
        return self._loaded and (self.source.ready() or self.activity.halt_reason is not None)

    def check_can_predict(self) -> None:
        """Raises a Refusal that says why, if there is no model yet."""
        if not self._loaded:
            raise Refusal("the model is still being loaded")
        if not self._training.examples:
            raise Refusal("the model has learned nothing yet")

    @contextmanager
    def held_model(self, may_wait: bool) -> Iterator[Model]:
        """The model of this moment. Learning waits until the block ends."""
        with self._lock if may_wait else self._lock.if_free():
            yield self._training.trainer.live_model()

    def _learn_stream(self, on_turn: Callable[[], None]) -> None:
        if self.settings.label_guard and not self._training.examples:
            self._note_change()  # so that there is always a checkpoint to go back to
            self._save()
        decoded = decode_ahead(self._skipper.applied(self._read()), self.decoder)
        try:
            for item in decoded:
                if isinstance(item, Batch):
                    self._learn(item, decoded)
                elif isinstance(item, Position):
                    self._ledger_writer.move_to(deepcopy(item))
                    self._note_change()  # "the end" or "an hour ago" would be elsewhere after a crash
                    self._save(despite=FAILURES)
                elif callable(item):
                    item()
                if self._verdict.messages >= (1 if item is None else MESSAGES_BEFORE_WARNING):
                    self._verdict.warn()
                if not self._turn(on_turn):
                    self.is_interrupted = True
                    return
        finally:
            self._stop_reading.set()
            self._findings.finish()
        self._judge_whole_run()

    def _read(self) -> Iterable[Item]:
        return self.source.read(deepcopy(self._ledger_writer.position), self._stop_reading)

    def _learn(self, whole: Batch, later: Iterable[object]) -> None:
        training = self._training
        self._findings.take(whole)
        batch, flood = self._ledger_writer.split_at_flood(whole)
        count = len(batch.outcomes) - int(np.count_nonzero(batch.outcomes))
        if self.settings.label_guard:
            watch_labels(
                training.ledger.label_blocks,
                batch,
                self._ledger_writer.position,
                training.examples,
                self.source.end_offsets(),
            )
        with self._lock:
            self._monitor.learn(batch, count, self._lock.released)
            self._ledger_writer.enter(batch, count)
            self._verdict.take(batch, count)
            if self.activity.examples or not self._verdict.messages:
                self._note_change()
            halt = flood and self._ledger_writer.put_back(flood)
        if flood and halt:
            rest = whole.part(flood.first - whole.first, len(whole.outcomes))
            halt.look_ahead(chain([rest], later if self.source.can_read_again() else ()))
            raise halt

    def _judge_whole_run(self) -> None:
        """Raises if a run that has reached its end went wrong, however short it was."""
        if self._is_bad():
            raise self._verdict.fault()
        if self._verdict.is_mostly_rejected:
            raise self._ledger_writer.put_back()
        if self._verdict.messages:
            self._names.warn()
        self._ledger_writer.end_streak()
        self._is_midway = False

    def _is_bad(self) -> bool:
        return self._verdict.is_bad(self._ledger_writer.is_streak_unmixed)

    def _may_save(self) -> bool:
        return not (self._is_midway or self._is_bad())

    def _may_save_midway(self) -> bool:
        """What comes through a pipe would be lost in a crash, whatever the verdict on it will be."""
        return self._may_save() or not (self._is_midway or self.source.can_read_again())

    def _as_stored(self) -> Checkpoint:
        """Give up what was not saved, and return what a restart would find."""
        if self._checkpointer:
            with suppress(Halt):
                self._checkpointer.wait()
        self._adopt(self.checkpoints.latest() if self.checkpoints else None)
        return self._capture(np.asarray)()

    def _learn_passes(self, again: Iterable[Messages], on_turn: Callable[[], None]) -> None:
        whole = as_one_run(map(self._skipper.skipping, again))
        steps = further_passes(whole, self._training, self.decoder, self.settings)
        while self._turn(on_turn):
            with self._lock:
                learned = next(steps, None)
            if learned is None:
                return
            self.activity.examples += learned
            self._note_change()
        self.is_interrupted = True

    def _turn(self, on_turn: Callable[[], None]) -> bool:
        """What is done between batches; whether to go on."""
        self._last_turn = time.monotonic()
        self.activity.learning_seconds = time.thread_time() - self._cpu_before
        if self.history.due(self._training.examples):
            self.history.record(self.snapshot())
        if self._checkpointer:
            self._checkpointer.save_if_due(self._capture, self._may_save_midway)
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
        self.history.mark("halt", self._training.examples)

    def _adopt(self, found: tuple[Stored, Checkpoint] | None) -> None:
        stored, checkpoint = found or (None, None)
        training = Training.resume(self.settings, checkpoint)
        monitor = Monitor(self.settings, training)
        with self._lock:
            self._training, self._monitor = training, monitor
            self._ledger_writer = LedgerWriter(training.ledger, self.source, self.activity)
            self.history = History(checkpoint.header.history if checkpoint else None)
        if self._checkpointer and stored:
            self._checkpointer.adopt(stored)

    def _note_change(self) -> None:
        if self._checkpointer:
            self._checkpointer.note_change()

    def _capture(self, copy: Copier = copied) -> Callable[[], Checkpoint]:
        with self._lock:
            ledger = self._training.ledger
            ledger.skip_scopes = self._skipper.scopes
            ledger.unmatched_names = [(name.setting, name.written) for name in self._names.unmatched()]
            return self._training.capture(self.history.save(), copy)

    def _save(self, despite: tuple[type[Exception], ...] = ()) -> Checkpoint:
        """Learning waits until it is written, so its arrays need no copying."""
        checkpoint = self._capture(np.asarray)()
        if self._checkpointer and self._may_save():
            with suppress(*despite):
                self._checkpointer.save_now(checkpoint)
        return checkpoint
