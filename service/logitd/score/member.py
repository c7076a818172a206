"""One scorer of a group: it joins, scores the partitions that it is given, and commits what was acknowledged."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from copy import deepcopy
from dataclasses import replace
from threading import Event
from typing import TypeVar

from logitd.decode.batches import BUFFERS, IDLE_SECONDS
from logitd.faults import Halt, Refusal, Stopped, Unavailable
from logitd.messages import Cursor, Position
from logitd.observe.snapshot import Activity, ReplicaSnapshot, Requests, ScorerSnapshot
from logitd.outcomes import HINTS, Outcome
from logitd.read_ahead import read_ahead
from logitd.run.rejections import RejectionReporter, count_outcomes
from logitd.run.replica import Replica
from logitd.score.delivery import Delivery
from logitd.score.predictor import Predictor, Scored
from logitd.score.verdict import Verdict
from logitd.settings.model import Settings
from logitd.sources.kafka.errors import Backoff
from logitd.sources.kafka.group import ConsumerGroup
from logitd.sources.kafka.producer import Producer
from logitd.sources.kafka.share import Assigned
from logitd.sources.kafka.source import KafkaSource
from logitd.sources.skips import with_skips

log = logging.getLogger(__name__)
COMMIT_SECONDS = 1.0
_TOO_LARGE = (
    "its prediction, with its key and the fields of --keep, is above max.message.bytes of --output-topic"
)
Result = TypeVar("Result")


class Member:
    """One thread calls `run`. Any other may call `snapshot`."""

    _producer: Producer

    def __init__(self, settings: Settings, replica: Replica, stop: Event) -> None:
        self.activity = Activity("kafka", time.time(), rejected=dict.fromkeys([*HINTS, "no_known_field"], 0))
        self.requests = Requests()
        self.is_at_end = False
        self._settings = settings
        self._replica = replica
        self._stop = stop
        self._group = ConsumerGroup(
            settings, settings.group or f"logitd-score-{settings.topic}-{settings.output_topic}"
        )
        self._source = KafkaSource(settings, Assigned())  # it refuses wrong settings before any wait
        self._verdict = Verdict(self.activity, settings.keep, settings.stop_at_end)
        self._rejections = RejectionReporter(self.activity)
        self._backoff = Backoff("waiting")
        self._assignments = 0
        self._is_member = False
        self._delivered: dict[str, Cursor] = {}  # of each partition that it has been given
        self._committed: dict[str, Cursor] = {}

    def run(self) -> None:
        """Score until a stop, or under --stop-at-end, the end. It joins only once it has a model."""
        with suppress(Stopped), closing(self._open_output()):
            while not (self._replica.loaded or self._stop.wait(IDLE_SECONDS)):
                pass
            try:
                while not (self.is_at_end or self._stop.is_set()):
                    self._take_part()
            finally:
                self._group.leave()

    def snapshot(self) -> ReplicaSnapshot:
        """All that its metrics and probes show."""
        delivered, source = self._delivered, self._source
        lag, lag_seconds = source.lags(delivered)
        activity = replace(
            self.activity,
            rejected=dict(self.activity.rejected),
            lag=lag,
            lag_seconds=lag_seconds,
            unmatched_names={"keep": len(self._verdict.never_kept)},
            ready=self._is_member and not self._backoff.last_cause and (not delivered or source.ready()),
        )
        return replace(
            self._replica.snapshot(), scorer=ScorerSnapshot(activity, len(delivered), self._assignments)
        )

    def _open_output(self) -> Producer:
        partitions = len(self._patiently(self._group.topic_metadata).leaders)
        self._producer = Producer(self._settings, self._settings.output_topic or "", {}, partitions)
        self._patiently(self._producer.partitions)
        return self._producer

    def _take_part(self) -> None:
        """Join, and score until the partitions are shared out anew."""
        try:
            if position := self._group.join(self._stop):
                self._backoff.reset()
                self._score(position)
        except (Unavailable, Halt) as cause:
            if isinstance(cause, Halt) and cause.reason != "topic_changed":
                raise
            self._group.leave()
            text = f"topic {self._settings.topic} was deleted" if isinstance(cause, Halt) else cause
            self._stop.wait(self._backoff.record_failure(text))

    def _score(self, position: Position) -> None:
        log.info(
            "Scoring in group %s, on partitions: %s", self._group.name, ", ".join(position.cursors) or "none"
        )
        self._assignments += 1
        self._source = KafkaSource(self._settings, Assigned(frozenset(map(int, position.cursors))))
        self._committed = self._delivered = position.cursors
        self._is_member = True
        stop_reading = Event()
        try:
            is_at_end = self._deliver_all(
                read_ahead(self._scored(position, stop_reading), BUFFERS, IDLE_SECONDS)
            )
        except (Halt, Refusal, Stopped):
            with suppress(Halt, Unavailable, Stopped):
                self._commit()
            raise
        else:
            self._commit()
            self.is_at_end = is_at_end
        finally:
            self._is_member = False
            self._delivered = {}
            stop_reading.set()
            self._source.close()

    def _scored(self, position: Position, stop: Event) -> Iterator[Scored]:
        """Runs on a thread of its own. A member with no partitions stands by."""
        if not position.cursors:
            stop.wait(0 if self._settings.stop_at_end else None)
            return
        items = self._source.read(deepcopy(position), stop)
        runs = (with_skips(self._settings.skip, item) for item in items if not isinstance(item, Position))
        yield from Predictor(self._replica.current, self._settings.keep).scored(runs)

    def _deliver_all(self, runs: Iterator[Scored | None]) -> bool:
        """Returns whether it has reached the end."""
        commit_at = time.monotonic() + COMMIT_SECONDS
        for scored in runs:
            if scored:
                self._deliver(scored)
            if flood := self._verdict.flood(is_at_end=False):
                flood.look_ahead(each and each.batch for each in runs)
                raise flood
            if self._stop.is_set() or self._group.must_rejoin():
                return False
            if time.monotonic() >= commit_at:
                self._verdict.warn()
                self._commit()
                commit_at = time.monotonic() + COMMIT_SECONDS
        if flood := self._verdict.flood(is_at_end=True):
            raise flood
        self._verdict.check_kept()
        return True

    def _deliver(self, scored: Scored) -> None:
        """A run counts as delivered, and may be committed, only once its predictions are acknowledged."""
        batch = scored.batch
        delivery = Delivery(self._producer, scored.replies)
        self._patiently(delivery.finish)
        batch.outcomes[delivery.too_large] = Outcome.TOO_LARGE
        batch.messages.hints.update(dict.fromkeys(delivery.too_large, _TOO_LARGE))
        self._rejections.report(batch, self._source)
        self._delivered = self._delivered | batch.cursors

        count_outcomes(batch.outcomes, self.activity)
        self.activity.examples += len(scored.replies.indices) - len(delivery.too_large)
        self.requests.predictions = self.activity.examples
        self.requests.with_unknown_fields += scored.with_unknown_fields
        self._verdict.take(scored)

    def _commit(self) -> None:
        """Dead letters must be acknowledged first, too."""
        if self._delivered != self._committed:
            self._patiently(self._source.before_checkpoint)
            if self._verdict.may_commit:
                self._group.commit(self._delivered)
                self._committed = self._delivered

    def _patiently(self, attempt: Callable[[], Result]) -> Result:
        """Try until it works, or raise `Stopped`."""
        while True:
            try:
                result = attempt()
            except Unavailable as cause:
                if self._stop.wait(self._backoff.record_failure(cause)):
                    raise Stopped from None
            else:
                self._backoff.reset()
                return result
