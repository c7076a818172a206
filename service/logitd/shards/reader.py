"""A shard's reading: its own messages, decoded, in stretches that end at any message."""

import time
from collections.abc import Iterator
from copy import deepcopy
from threading import Event

import numpy as np

from logitd.checkpoint.contents import Ledger
from logitd.compiled.jit import Array
from logitd.decode.batches import IDLE_SECONDS, Batch, decode_ahead
from logitd.decode.decoder import Decoder
from logitd.messages import Messages, Position
from logitd.run.skipper import Skipper
from logitd.settings.model import Settings
from logitd.shards.rounds import Standing, Stretch
from logitd.sources.kafka.merge import PATIENCE_SECONDS
from logitd.sources.protocol import Source

_LONGEST_WAIT = 1.0  # seconds, for messages that are known to come; the driver then hears how things stand
_JOIN_SLACK = 10.0  # seconds behind its window, within which a join counts as caught up


class ShardReader:
    """`position` has the cursors that have moved, and is just past the messages that were taken."""

    def __init__(self, settings: Settings, source: Source, ledger: Ledger) -> None:
        start = ledger.positions.get(source.kind, Position())
        self.position = Position(labels=start.labels)
        self.decoder = Decoder(settings, settings.textbook, join_on=source.join_on)
        self.skipper = Skipper(settings.skip, ledger, source.kind)
        self.is_at_end = False
        self._source = source
        self._first_cursors = start.cursors
        self._stop = Event()
        items = source.read(deepcopy(start), self._stop)
        left = (self.skipper.left_of(item) if isinstance(item, Messages) else item for item in items)
        self._items = decode_ahead(left, self.decoder)
        self._batch: Batch | None = None
        self._used = 0  # messages of that batch
        self._clock = -1
        self._taken = 0
        self._heard_at = time.monotonic()

    def take(self, stretch: Stretch) -> Iterator[tuple[Batch, int]]:
        """Parts of batches, each with the index of its first example. One is taken once the next is asked for."""
        room = stretch.most
        started = time.monotonic()
        while room > 0 and (batch := self._peek()):
            clocks = self._clocks(batch)[:room]
            count = int(clocks.searchsorted(stretch.until))
            if not count:
                return
            part = batch.part(self._used, self._used + count)
            yield part, self._used - int(np.count_nonzero(batch.outcomes[: self._used]))
            self._move_past(part)
            self._clock = int(clocks[count - 1])
            self._used += count
            self._taken += count
            room -= count
            if time.monotonic() - started > IDLE_SECONDS and not self._expects_more():
                return  # a trickle would take long to fill the stretch

    def standing(self) -> Standing:
        """Since the last call. A shard whose broker is away holds the others back, but not for long."""
        batch = self._peek(may_wait=not self._taken)
        taken, self._taken = self._taken, 0
        if batch:
            clock = None if batch.messages.stamps is None else int(self._clocks(batch)[0])
        else:
            is_awaited = self._expects_more() and time.monotonic() - self._heard_at < PATIENCE_SECONDS
            clock = self._clock if is_awaited and self._source.kind == "kafka" else None
        return Standing(taken, clock, 0 if self.is_at_end else self._lag())

    def close(self) -> None:
        self._stop.set()
        self._items.close()
        self._source.close()

    def _peek(self, may_wait: bool = True) -> Batch | None:
        """The batch of the next message, if that has come."""
        deadline = time.monotonic() + _LONGEST_WAIT * may_wait
        while not (self._batch and self._used < len(self._batch.outcomes)):
            item = next(self._items, False)
            self.is_at_end = item is False
            self._batch, self._used = item if isinstance(item, Batch) else None, 0
            if isinstance(item, Position):
                self.position.cursors |= item.cursors
                self.position.losses = item.losses
            elif isinstance(item, Batch):
                self._heard_at = time.monotonic()
                if not len(item.outcomes):
                    self._move_past(item)
            elif not self._expects_more() or time.monotonic() > deadline:
                return None
        return self._batch

    def _clocks(self, batch: Batch) -> Array:
        """The time of each message that is left in the batch. It never runs backwards."""
        if batch.messages.stamps is None:
            return np.full(len(batch.outcomes) - self._used, -1)
        times = batch.messages.stamps[0, batch.first + self._used : batch.first + len(batch.outcomes)]
        return np.maximum.accumulate(np.maximum(times, self._clock))

    def _move_past(self, part: Batch) -> None:
        self.position.cursors |= part.cursors
        self.position.labels = part.messages.label_position or self.position.labels

    def _expects_more(self) -> bool:
        return not (self.is_at_end or self._lag() == 0)

    def _lag(self) -> int | None:
        """Messages whose label windows are open are no backlog."""
        records, seconds = self._source.lags(self._first_cursors | self.position.cursors)
        if join := self._source.join_counts():
            is_close = len(seconds) == len(records) > 0 and max(seconds.values()) < _JOIN_SLACK
            if is_close or join.waiting_for == "window":
                return 0
        return sum(records.values()) if records else None
