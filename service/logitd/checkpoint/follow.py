"""Following the checkpoints of a store, for a replica."""

import math
import time

from logitd.checkpoint.models import Choice, Loaded, candidate, last_undoubted, load_choice, which_of
from logitd.checkpoint.series import Checkpoints
from logitd.settings.use import NEWEST

FIRST_PAUSE, LONGEST_PAUSE = 1.0, 60.0  # seconds before a checkpoint is read again


class StoreFollower:
    """Fetches from a store the model that --model names."""

    def __init__(self, checkpoints: Checkpoints, name: str) -> None:
        self.poll_seconds = checkpoints.store.poll_seconds
        self._checkpoints = checkpoints
        self._name = name
        self._seen: Choice | None = None
        self._number: int | None = None  # of the checkpoint that was last given
        self._pause = 0.0
        self._retry_at = math.inf

    def fetch(self) -> Loaded | None:
        """None if there is no new checkpoint. One that cannot be read is tried again, ever more rarely."""
        choice = candidate(self._checkpoints, self._name)
        is_retry = choice == self._seen
        if is_retry and time.monotonic() < self._retry_at:
            return None
        former = self._number if is_retry else None
        self._seen, self._number = choice, former
        self._pause = min(2 * self._pause, LONGEST_PAUSE) if is_retry else FIRST_PAUSE
        self._retry_at = time.monotonic() + self._pause
        loaded = load_choice(self._checkpoints, choice, may_fall_back=self._name in NEWEST)
        self._number = loaded.model.identity.checkpoint
        if self._number == choice.stored.number:
            self._retry_at = math.inf
        return None if self._number == former else loaded

    def fetch_undoubted(self, seconds: float) -> Loaded:
        choice = Choice(last_undoubted(self._checkpoints, seconds), which_of(self._name))
        return load_choice(self._checkpoints, choice, may_fall_back=False)

    def forget(self) -> None:
        self._seen = None
