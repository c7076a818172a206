"""A read-only copy of a model that keeps itself up to date."""

import logging
import time
from contextlib import suppress
from typing import Protocol

from logitd import process
from logitd.checkpoint.follow import StoreFollower
from logitd.checkpoint.models import Loaded, ready_to_predict
from logitd.checkpoint.series import checkpoints_at
from logitd.faults import Refusal, Unavailable
from logitd.http.answers import Served, warm_up
from logitd.http.follow import WorkerFollower
from logitd.observe.snapshot import ReplicaSnapshot
from logitd.run.gate import Gate, doubt_about
from logitd.settings.model import Settings
from logitd.settings.times import format_duration
from logitd.settings.use import NEWEST
from logitd.watch.requests import RequestWatch

log = logging.getLogger(__name__)


class Follower(Protocol):
    """Where a replica gets the model that --model names. A failure is a Refusal, or `Unavailable`."""

    poll_seconds: float

    def fetch(self) -> Loaded | None:
        """None if there is no new checkpoint."""

    def fetch_undoubted(self, seconds: float) -> Loaded:
        """The newest that nothing speaks against, of those from so long before the very newest."""

    def forget(self) -> None:
        """Let the next `fetch` give a model that it has given before."""


def follower_of(settings: Settings) -> Follower:
    """--follow wins, since a state folder may be set for all commands at once."""
    if settings.follow:
        return WorkerFollower(settings.follow, settings.token, settings.model)
    if settings.state_dir is None:
        raise Refusal("--state-dir or --follow is needed: a worker's folder, or its address")
    return StoreFollower(checkpoints_at(settings.state_dir), settings.model)


class Replica:
    """A request keeps the model that it began with, so a swap disturbs none."""

    def __init__(self, follower: Follower, settings: Settings) -> None:
        self.loaded: Loaded | None = None
        self._served: Served | None = None
        self._follower = follower
        self._negative_rate = settings.given("negative_rate")
        self._is_gated = settings.model in NEWEST  # a tag or a number is somebody's choice
        self._is_numbered = settings.model.isdecimal()
        self._gate = Gate(settings.hold_seconds)
        self._requests = RequestWatch()
        self._trouble: str | None = None
        self._loaded_at = 0.0
        self._failures = 0

    def keep_up(self) -> None:
        """Look for new models until the process is asked to stop."""
        while not process.stop.is_set():
            if not (self.loaded and self._is_numbered):  # a numbered checkpoint never changes
                process.unless_stopped(self.refresh)
            time.sleep(self._follower.poll_seconds)

    def refresh(self) -> None:
        """Take up a new model if there is one. Until a sound one comes, the old one goes on serving."""
        try:
            if self._gate.has_run_out(time.monotonic()):
                self._follower.forget()  # the model that was held back was not kept in memory
            if new := self._follower.fetch():
                self._consider(new)
        except (Refusal, Unavailable) as cause:
            self._failures += 1
            if str(cause) != self._trouble:
                log.warning("%s: %s", "Keeping this model" if self.loaded else "Waiting for a model", cause)
            self._trouble = str(cause)

    def current(self) -> Served:
        """The model to answer with, or a Refusal that says why there is none."""
        if self._served is None:
            raise Refusal(f"there is no model yet: {self._trouble or 'it is being loaded'}")
        return self._served

    def snapshot(self) -> ReplicaSnapshot:
        """All that its metrics and probes show."""
        loaded, doubt, now = self.loaded, self._gate.doubt, time.monotonic()
        return ReplicaSnapshot(
            failures=self._failures,
            model=loaded.model.identity if loaded else None,
            model_age=now - self._loaded_at,
            held_for=doubt.reason if doubt else None,
            held_seconds=self._gate.held_seconds(now),
            fields=self._requests.readings(),
        )

    def _consider(self, new: Loaded) -> None:
        gate = self._gate
        if self._is_gated and not self.loaded and new.header.doubts:  # a start in the midst of trouble
            with suppress(Refusal):
                self._adopt(self._follower.fetch_undoubted(gate.max_hold))
        number = new.model.identity.checkpoint or 0
        doubt = (
            doubt_about(new.header, number, self.loaded.header) if self._is_gated and self.loaded else None
        )
        told = gate.doubt and gate.doubt.reason
        longest = format_duration(gate.max_hold)
        if gate.admits(doubt, time.monotonic()):
            if doubt:
                log.warning(
                    "The hold of %s is over, so checkpoint %d is taken although %s",
                    longest,
                    number,
                    doubt.details,
                )
            self._adopt(new)
        elif doubt and doubt.reason != told:
            log.warning(
                "Keeping this model for up to %s, and refusing checkpoint %d (%s): %s",
                longest,
                number,
                *doubt,
            )

    def _adopt(self, loaded: Loaded) -> None:
        model = ready_to_predict(loaded.model, self._negative_rate)
        served = Served.of(model)
        warm_up(served)
        self._requests.compare_with(model, loaded.header.ledger.fields)
        self._served = served._replace(watch=self._requests)
        self._loaded_at = time.monotonic()
        self._trouble = None
        self.loaded = loaded
        log.info(
            "Serving checkpoint %d, of %s examples", model.identity.checkpoint, f"{model.identity.examples:,}"
        )
