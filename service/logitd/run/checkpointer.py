"""Writing checkpoints on time, on a thread of their own, so that learning waits only for the copy."""

import errno
import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from logitd.checkpoint.contents import Checkpoint
from logitd.checkpoint.retention import Stored, expendable
from logitd.checkpoint.series import Checkpoints
from logitd.faults import Halt, Refusal
from logitd.messages import Position
from logitd.observe.snapshot import Activity
from logitd.settings.state import RecoverySettings
from logitd.sources.protocol import Source

log = logging.getLogger(__name__)
Capture = Callable[[], Callable[[], Checkpoint]]  # copies at once, and leaves the rest for later


class Checkpointer:
    """Decides when a checkpoint is due, and keeps the order of the steps that make it durable."""

    def __init__(
        self, checkpoints: Checkpoints, settings: RecoverySettings, source: Source, activity: Activity
    ) -> None:
        self._checkpoints = checkpoints
        self._source = source
        self._activity = activity
        self._interval = settings.checkpoint_interval
        self._budget = settings.checkpoint_budget * 2**20
        self._writer = ThreadPoolExecutor(1, "checkpoint")
        self._writing: Future[Stored] | None = None
        self._changed_at: float | None = None  # the first change that no checkpoint, done or begun, holds
        self._due_at = time.monotonic() + self._interval
        self._sound_number = 0  # of the last checkpoint that we read or wrote

    def adopt(self, stored: Stored) -> None:
        """The state in memory is now this checkpoint's."""
        self._changed_at = None
        self._show(stored)

    def note_change(self) -> None:
        """The state in memory now differs from every checkpoint."""
        self._changed_at = self._changed_at or time.time()
        self._activity.unsaved_since = self._activity.unsaved_since or self._changed_at

    def save_if_due(self, capture: Capture, is_allowed: Callable[[], bool]) -> None:
        """Begin a checkpoint if one is due and allowed. One that fails is tried again at the next."""
        if self._writing and self._writing.done():
            self.wait()
        if self._changed_at and not self._writing and time.monotonic() >= self._due_at and is_allowed():
            self._begin(capture)

    def save_now(self, checkpoint: Checkpoint) -> None:
        """Write it and wait, unless nothing has changed since the last."""
        self.wait()
        if self._changed_at:
            self._begin(lambda: lambda: checkpoint)
            if not self.wait():
                raise Refusal("the last checkpoint failed; a restart goes on from the one before")

    def wait(self) -> bool:
        """Whether the checkpoint under way, if there is one, succeeded."""
        writing = self._writing
        self._writing = None
        try:
            if writing:
                self._show(writing.result())
        except OSError as error:
            self._activity.checkpoint_failures += 1
            self._activity.checkpoint_error = error.strerror or "the store does not take it"
            self.note_change()
            log.error(
                "No checkpoint could be written to %s: %s", self._checkpoints.store, error.strerror or error
            )
            return False
        except Halt:
            self.note_change()
            raise
        return True

    def _begin(self, capture: Capture) -> None:
        self._writing = self._writer.submit(self._write, capture())
        self._changed_at = None
        self._due_at = time.monotonic() + self._interval

    def _write(self, finish: Callable[[], Checkpoint]) -> Stored:
        """Dead letters are safe before the checkpoint passes them, and Kafka hears of it only afterwards."""
        checkpoint = finish()
        self._source.before_checkpoint()
        stored = self._save_making_room(checkpoint)
        self._source.after_checkpoint(checkpoint.header.ledger.positions.get(self._source.kind, Position()))
        self._checkpoints.thin(self._budget)
        return stored

    def _save_making_room(self, checkpoint: Checkpoint) -> Stored:
        """On a full disk, older checkpoints give way one by one. The one that a restart would need never does."""
        while True:
            try:
                return self._checkpoints.save(checkpoint)
            except OSError as error:
                untagged = self._checkpoints.untagged() if error.errno in (errno.ENOSPC, errno.EDQUOT) else []
                if not (older := [one for one in untagged if one.number < self._sound_number]):
                    raise
            spare = expendable(untagged, time.time(), self._budget)
            oldest = next((one for one in spare if one in older), older[0])
            log.warning("%s is full, so checkpoint %d is deleted", self._checkpoints.store, oldest.number)
            self._checkpoints.store.delete(oldest.name)

    def _show(self, stored: Stored) -> None:
        self._sound_number = stored.number
        activity = self._activity
        activity.checkpoint_time = stored.time
        activity.checkpoint_error = None
        activity.checkpoint_bytes = stored.size
        activity.unsaved_since = self._changed_at
