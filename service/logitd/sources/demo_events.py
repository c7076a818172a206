"""The built-in stream as a site would log it: impressions with ids and no labels, and their clicks later."""

import heapq
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from threading import Event
from typing import NamedTuple

import numpy as np
import orjson

from logitd.compiled.jit import Array
from logitd.faults import Refusal
from logitd.messages import Messages, Position
from logitd.settings.model import Settings
from logitd.sources.demo import DemoSource
from logitd.sources.kafka.order import now_ms

MEAN_DELAY_MS, LONGEST_DELAY_MS = 10_000, 120_000
HISTORY_STEP_MS = 10  # between the impressions of a history
_HISTORY_AGE_MS = 3_600_000  # of its last impression, beyond the label window
_LABEL = len(b'{"label":0')
TimedValue = tuple[int, bytes]  # the time is in milliseconds since 1970


class Events(NamedTuple):
    """Send the clicks first, so that a worker never finds their topic behind."""

    clicks: list[TimedValue]
    impressions: list[TimedValue]


def demo_events(settings: Settings, stop: Event) -> Iterator[Events]:
    """Live at --rate. At a rate of 0, a history whose label windows have all closed."""
    if settings.rate:
        return _in_time(settings, lambda numbers: np.full(len(numbers), now_ms()), stop)
    if settings.examples is None:
        raise Refusal("--rate 0 with --label-topic writes a history, whose length --examples must give")
    end = now_ms() - round(1000 * settings.window_seconds) - _HISTORY_AGE_MS
    start = end - HISTORY_STEP_MS * settings.examples
    history = partial(_in_time, settings, lambda numbers: start + HISTORY_STEP_MS * numbers, stop)
    return chain(
        (Events(each.clicks, []) for each in history()), (Events([], each.impressions) for each in history())
    )


def _in_time(settings: Settings, times_of: Callable[[Array], Array], stop: Event) -> Iterator[Events]:
    """Each click comes once the impressions have reached its time. At the end, the rest come at once."""
    random = np.random.default_rng([settings.seed, 3])
    waiting: list[TimedValue] = []
    for messages in DemoSource(settings).read(Position(), stop):
        times = times_of(messages.offsets)
        delays = np.minimum(random.exponential(MEAN_DELAY_MS, len(times)), LONGEST_DELAY_MS).astype(np.int64)
        for click in _clicks(settings, messages, times + delays):
            heapq.heappush(waiting, click)
        due = []
        while waiting and waiting[0][0] <= times[-1]:
            due.append(heapq.heappop(waiting))
        yield Events(due, _impressions(settings, messages, times))
    yield Events([(min(moment, now_ms()), value) for moment, value in sorted(waiting)], [])


def _clicks(settings: Settings, messages: Messages, times: Array) -> list[TimedValue]:
    clicked = messages.data[messages.starts + _LABEL - 1] == ord("1")
    opening = _opening(settings.label_join_on or settings.join_on, settings.seed)
    pairs = zip(messages.offsets[clicked].tolist(), times[clicked].tolist(), strict=True)
    return [(moment, b'%s%d"}' % (opening, number)) for number, moment in pairs]


def _impressions(settings: Settings, messages: Messages, times: Array) -> list[TimedValue]:
    text = messages.data.tobytes()
    opening = _opening(settings.join_on, settings.seed)
    rows = np.stack([messages.offsets, messages.starts + _LABEL, messages.ends, times], axis=1).tolist()
    return [(moment, b'%s%d"%s' % (opening, number, text[start:end])) for number, start, end, moment in rows]


def _opening(field: str | None, seed: int) -> bytes:
    """A message up to the number that ends its id."""
    return b'{%s:"%d-' % (orjson.dumps(field or "id"), seed)
