"""The built-in stream, as a source."""

import logging
import time
from collections.abc import Iterator
from threading import Event

import numpy as np

from logitd.messages import Cursor, Messages, Partition, Position, run_of
from logitd.settings.model import Settings
from logitd.sources.clicks import BLOCK, ClickLog
from logitd.sources.protocol import Source

log = logging.getLogger(__name__)
RUNS_A_SECOND = 20


class DemoSource(Source):
    kind = "demo"

    def __init__(self, settings: Settings) -> None:
        self._clicks = ClickLog(settings.seed)
        self._partition = f"seed-{settings.seed}"
        self._end = settings.examples
        self._rate = settings.rate
        self._next = 0

    def read(self, position: Position, stop: Event) -> Iterator[Messages]:
        log.info("The built-in stream is synthetic: made-up clicks whose causes drift (%s)", self._partition)
        first = self._next = position.cursors.get(self._partition, Cursor(0)).offset
        size = min(max(1, int(self._rate / RUNS_A_SECOND)), BLOCK) if self._rate else BLOCK
        started = time.monotonic()
        while self._end is None or self._next < self._end:
            due = started + (self._next - first) / self._rate if self._rate else started
            if stop.wait(max(0.0, due - time.monotonic())):
                return
            start = self._next
            self._next = start + size if self._end is None else min(start + size, self._end)
            yield self._messages(start, self._next)

    def progress(self) -> float | None:
        return min(1.0, self._next / self._end) if self._end else None

    def _messages(self, start: int, stop: int) -> Messages:
        data = np.frombuffer(bytearray(self._clicks.lines(start, stop)), np.uint8)
        ends = np.flatnonzero(data == ord("\n"))
        starts = np.append(0, ends[:-1] + 1)
        partition = Partition(self._partition, "the built-in stream", Cursor(stop))
        return run_of(data, starts, ends, np.arange(start, stop), partitions=(partition,))
