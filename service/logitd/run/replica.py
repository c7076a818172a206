"""A read-only copy of a model that keeps itself up to date."""

import logging
import math
import time
from collections.abc import Callable

from logitd.checkpoint.models import candidate, load_model, ready_to_predict
from logitd.checkpoint.series import Checkpoints, Stored
from logitd.faults import Refusal
from logitd.http.answers import Served
from logitd.model.model import Model
from logitd.observe.snapshot import ReplicaSnapshot

log = logging.getLogger(__name__)
FIRST_PAUSE, LONGEST_PAUSE = 1.0, 60.0  # seconds before a checkpoint is read again


class Replica:
    """`fetch` gives a model if there is a new one, or raises a Refusal. `prepare` makes each ready to serve.

    A request keeps the model that it began with, so a swap disturbs none.
    """

    def __init__(
        self,
        fetch: Callable[[], Model | None],
        prepare: Callable[[Model], Served],
        negative_rate: float | None,
    ) -> None:
        self.model: Model | None = None
        self._served: Served | None = None
        self._fetch = fetch
        self._prepare = prepare
        self._negative_rate = negative_rate
        self._trouble: str | None = None
        self._loaded_at = 0.0
        self._failures = 0

    def refresh(self) -> None:
        """Take up a new model if there is one. Until a sound one comes, the old one goes on serving."""
        try:
            if model := self._fetch():
                self._adopt(ready_to_predict(model, self._negative_rate))
        except Refusal as refusal:
            self._failures += 1
            if str(refusal) != self._trouble:
                log.warning("%s: %s", "Keeping this model" if self.model else "Waiting for a model", refusal)
            self._trouble = str(refusal)

    def current(self) -> Served:
        """The model to answer with, or a Refusal that says why there is none."""
        if self._served is None:
            raise Refusal(f"there is no model yet: {self._trouble or 'it is being loaded'}")
        return self._served

    def snapshot(self) -> ReplicaSnapshot:
        """All that its metrics and probes show."""
        model = self.model
        return ReplicaSnapshot(
            self._failures, model.identity if model else None, time.monotonic() - self._loaded_at
        )

    def _adopt(self, model: Model) -> None:
        self._served = self._prepare(model)
        self._loaded_at = time.monotonic()
        self._trouble = None
        self.model = model
        log.info(
            "Serving checkpoint %d, of %s examples", model.identity.checkpoint, f"{model.identity.examples:,}"
        )


class StoreFollower:
    """Fetches from a store the model that --model names."""

    def __init__(self, checkpoints: Checkpoints, name: str) -> None:
        self._checkpoints = checkpoints
        self._name = name
        self._seen: Stored | None = None
        self._number: int | None = None  # of the checkpoint that was last given
        self._pause = 0.0
        self._retry_at = math.inf

    def fetch(self) -> Model | None:
        """None if there is no new checkpoint. One that cannot be read is tried again, ever more rarely."""
        newest = candidate(self._checkpoints, self._name)
        is_retry = newest == self._seen
        if is_retry and time.monotonic() < self._retry_at:
            return None
        self._seen = newest
        self._pause = min(2 * self._pause, LONGEST_PAUSE) if is_retry else FIRST_PAUSE
        self._retry_at = time.monotonic() + self._pause
        model = load_model(self._checkpoints, self._name).model  # or that of an earlier checkpoint
        former, self._number = self._number, model.identity.checkpoint
        if self._number == newest.number:
            self._retry_at = math.inf
        return None if is_retry and self._number == former else model
