"""Holding each example back until its label is final, and then labelling it."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from threading import Event

import numpy as np

from logitd.compiled.jit import Array
from logitd.faults import Refusal
from logitd.join_counts import JoinCounts
from logitd.messages import LabelPosition, Messages, Position
from logitd.settings.model import Settings
from logitd.sources.kafka.errors import Backoff
from logitd.sources.kafka.join.audit import LabelAudit
from logitd.sources.kafka.join.label_progress import GRACE_MS, NEVER, QUIET_MS
from logitd.sources.kafka.join.label_reader import LabelReader
from logitd.sources.kafka.join.label_table import EARLY_MS, NO_LABEL
from logitd.sources.kafka.order import CLOCK_SLACK_MS, now_ms
from logitd.sources.kafka.records.records import OFFSET, TIME, Records
from logitd.sources.kafka.values import ValueReader

log = logging.getLogger("logitd.kafka")
# Labels are kept for a margin behind the oldest example, which widens to fit examples that come out of order.
LEAST_MARGIN_MS, MOST_MARGIN_MS = 60_000, 86_400_000
FEW = 100  # so many examples whose times disagree with the rest are put down to a wrong clock
_TICK = 0.05
_WARNING_SECONDS = 30.0


class LabelJoin:
    """Times are in milliseconds since 1970. Only `counts`, `ready` and `close` are for other threads."""

    _labels: LabelReader

    def __init__(self, settings: Settings, values: ValueReader) -> None:
        if not settings.join_on:
            raise Refusal("--label-topic needs --join-on FIELD, the field that holds an example's id")
        self.counts = JoinCounts(settings.window_seconds)
        self._settings = settings
        self._values = values
        is_one_topic = settings.label_topic == settings.topic
        self.label_values = values if is_one_topic else ValueReader(settings, "label_message_type")
        self._window = round(1000 * settings.window_seconds)
        self._audit = LabelAudit(self.counts, self._window)
        self._is_open = False
        self._frontier = NEVER  # the middle time of the last run
        self._labelled_until = NEVER
        self._margin = LEAST_MARGIN_MS
        self._pauses = Backoff("learning waits for them")
        self._losses = Backoff("they are skipped")
        self._mismatch = Backoff("check --join-on and --label-join-on")

    def read(
        self,
        runs: Iterator[Records | Position | None],
        saved: LabelPosition | None,
        is_caught_up: Callable[[], bool],
        stop: Event,
    ) -> Iterator[Messages | Position]:
        """The examples, each once its window has closed. A run's labeller is valid until the next is asked for."""
        self._open(saved or LabelPosition({}, {}, [], now_ms() - self._window - 2 * self._margin, []))
        self._frontier = saved.since if saved else NEVER
        for run in runs:
            if run is None:
                self._idle(is_caught_up(), stop)
            elif isinstance(run, Position):
                yield replace(run, labels=saved)
            elif not len(run):
                yield replace(self._values.first_run(run, stop), label_position=saved)
            else:
                for messages in self._when_final(run, stop):
                    saved = messages.label_position
                    yield messages
                if self.counts.waiting_for:  # for a window that is still open, or until a stop
                    break
        if self._settings.stop_at_end and not stop.is_set():
            self._report(stop)

    def ready(self) -> bool:
        return self._is_open and self._labels.ready() and not self.label_values.is_waiting

    def close(self) -> None:
        if self._is_open:
            self._labels.close()

    def look_ahead(self, stop: Event) -> None:
        """Read on for the labels that came too late for the examples so far, and count them."""
        until = self._labelled_until + self._audit.horizon
        while self._labels.has_more_before(until) and not stop.is_set():
            if not self._labels.read_towards(until, stop):
                self._labels.wait(until, _TICK)
            self._audit.settle_if_due(self._labelled_until)
        self._audit.settle(self._labelled_until)

    def _open(self, start: LabelPosition) -> None:
        self.close()
        self._labels = LabelReader(self._settings, start, self.label_values, self.counts, self._audit)
        self._is_open = True

    def _idle(self, is_caught_up: bool, stop: Event) -> None:
        self._labels.check()
        if is_caught_up and self._labelled_until > NEVER:
            self._labels.read_towards(self._labelled_until + self._audit.horizon, stop)
            self._settle()

    def _when_final(self, run: Records, stop: Event) -> Iterator[Messages]:
        """The run, in as many parts as it takes. Under --stop-at-end, not the part whose windows are open."""
        times = run.columns[TIME].copy()
        if self._audit.counted_from is None:
            # Then the labels of the first window may be for earlier examples.
            is_resumed = run.columns[OFFSET, 0] > 0
            self._audit.counted_from = int(times[0]) + (self._window if is_resumed else -EARLY_MS)
        self._hold_labels_for(times)
        first = 0
        while first < len(times) and self._wait_for(times[first:], stop):
            closes = np.maximum.accumulate(times[first:]) + self._window
            last = first + int(closes.searchsorted(self._labels.complete_until(), "right"))
            yield (messages := self._labelled(run[first:last], times[first:last], stop))
            self._settle()
            first += len(messages.offsets)

    def _hold_labels_for(self, times: Array) -> None:
        """Forget the labels that these examples no longer need, or go back for those that they need again."""
        is_wild = times < self._frontier - MOST_MARGIN_MS
        are_few = np.count_nonzero(is_wild) <= min(FEW, len(times) // 2)
        oldest = int((times[~is_wild] if are_few else times).min())
        middle = int(np.median(times))
        narrowed = self._margin - max(0, middle - self._frontier) // 10
        self._margin = min(max(LEAST_MARGIN_MS, narrowed, 2 * (self._frontier - oldest)), MOST_MARGIN_MS)
        self._frontier = middle
        since = oldest - EARLY_MS - self._margin
        if oldest - EARLY_MS < self._labels.since:
            self._open(replace(self._labels.position(), cursors={}, since=since))
        elif since > self._labels.since + (EARLY_MS + self._window) // 4:
            self._labels.forget_before(since)

    def _wait_for(self, times: Array, stop: Event) -> bool:
        """Wait until the first of these examples is final, and return whether it is."""
        warn_at = time.monotonic() + _WARNING_SECONDS
        while self._labels.complete_until() < (closes := int(times[0]) + self._window):
            is_open = closes > now_ms()
            if is_open and self._is_ahead_of_its_neighbours(times):
                times[0] = np.median(times[1 : 1 + FEW])
                continue
            self.counts.waiting_for = "window" if closes + GRACE_MS + QUIET_MS > now_ms() else "labels"
            if stop.is_set() or (is_open and self._settings.stop_at_end):
                return False
            if self._labels.read_towards(closes, stop) or self.counts.waiting_for == "window":
                warn_at = time.monotonic() + _WARNING_SECONDS
            if time.monotonic() > warn_at:
                self._pauses.record_failure(f"the labels of topic {self._settings.label_topic} are held up")
            self._settle()
            if self.counts.waiting_for == "window":
                stop.wait(_TICK)  # rather than wake for each label
            elif self._labels.complete_until() < closes:
                self._labels.wait(closes, _TICK)
        self.counts.waiting_for = None
        return True

    def _is_ahead_of_its_neighbours(self, times: Array) -> bool:
        """Whether the first is dated well after those before it and those that follow, whom it would hold up."""
        following = times[1 : 1 + FEW]
        if len(following) < 10:
            return False
        return bool(times[0] > max(self._labelled_until, np.median(following)) + CLOCK_SLACK_MS)

    def _labelled(self, records: Records, times: Array, stop: Event) -> Messages:
        messages = self._values.first_run(records, stop)
        times = times[: len(messages.offsets)]
        is_lost = np.zeros(len(times), bool)
        for first, last in self._labels.gaps:
            is_lost |= (times + self._window >= first) & (times - EARLY_MS < last)
        if is_lost.any():
            self.counts.skipped_examples += int(is_lost.sum())
            self._losses.record_failure(
                f"topic {self._settings.label_topic} no longer has the labels of some examples"
            )
            messages = messages.skipping(is_lost)
        return replace(messages, labeller=partial(self._label, times), label_position=self._labels.position())

    def _label(self, times: Array, indices: Array, ids: Array) -> Array:
        times = times[indices]
        label_times = self._labels.table.label_times(ids, times)
        positive: Array = label_times != NO_LABEL
        self.counts.matched.add((label_times - times)[positive])
        self._audit.add_examples(ids, times, positive)
        if len(times):
            self._labelled_until = int(np.median(times[-3:]))
        return positive

    def _settle(self) -> None:
        self._audit.settle_if_due(self._labelled_until)
        self._warn_if_none_matched(self.counts.unmatched)

    def _warn_if_none_matched(self, labels: int) -> None:
        if labels >= FEW and not self.counts.matched.total:
            self._mismatch.record_failure("no label has matched an example, so all are learned as negative")

    def _report(self, stop: Event) -> None:
        counts = self.counts
        if counts.waiting_for:
            log.info("the next examples are left for a later run, since their label window is still open")
        if self._labelled_until > NEVER:
            self.look_ahead(stop)
            self._warn_if_none_matched(counts.read)
            found = (f"{count:,}" for count in (counts.matched.total, counts.late.total, counts.unmatched))
            log.info("labels: %s matched, %s late, %s unmatched", *found)
