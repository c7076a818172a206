"""A read-only copy of a model that keeps itself up to date."""

import logging
import time
from collections.abc import Callable

from logitd.checkpoint.models import candidate, load_model, ready_to_predict
from logitd.checkpoint.series import Checkpoints, Stored
from logitd.faults import Refusal
from logitd.model.model import Model
from logitd.observe.snapshot import ReplicaSnapshot

log = logging.getLogger(__name__)


class Replica:
    """`fetch` gives a model if there is a new one, or raises a Refusal. `prepare` is shown each before it serves.

    A request keeps the model that it began with, so a swap disturbs none.
    """

    def __init__(
        self, fetch: Callable[[], Model | None], prepare: Callable[[Model], None], negative_rate: float
    ) -> None:
        self.model: Model | None = None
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

    def current(self) -> Model:
        """The model to answer with, or a Refusal that says why there is none."""
        if self.model is None:
            raise Refusal(f"there is no model yet: {self._trouble or 'it is being loaded'}")
        return self.model

    def snapshot(self) -> ReplicaSnapshot:
        """All that its metrics and probes show."""
        model = self.model
        return ReplicaSnapshot(
            self._failures, model.identity if model else None, time.monotonic() - self._loaded_at
        )

    def _adopt(self, model: Model) -> None:
        self._prepare(model)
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

    def fetch(self) -> Model | None:
        """None if there is no new checkpoint."""
        newest = candidate(self._checkpoints, self._name)
        if newest == self._seen:
            return None
        self._seen = newest  # if it is unusable, it would be no better the next time
        return load_model(self._checkpoints, self._name).model
