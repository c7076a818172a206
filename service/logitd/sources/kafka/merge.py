"""Taking a topic's records in time order.

The next record is the one with the lowest key at the head of any partition; of equal keys, the lower partition's.
That depends on the cursors alone, so a backlog has one order, however it was fetched and wherever it was resumed.
"""

import time
from collections.abc import Iterator
from dataclasses import replace
from threading import Event

import numpy as np

from logitd.messages import Partition, Position
from logitd.sources.kafka.errors import Backoff
from logitd.sources.kafka.order import AFTER_ALL
from logitd.sources.kafka.partition_buffer import PartitionBuffer, Piece
from logitd.sources.kafka.records.records import NO_RECORDS, OFFSET, OWNER, Records, gathered
from logitd.sources.kafka.topic_buffer import TopicBuffer

PATIENCE_SECONDS = 15.0  # with a partition whose leader is silent; an election takes about 10
RUN_RECORDS = 2**14
_SILENT_SECONDS = 2.0  # well over the longest poll
_TICK = 0.2  # seconds between looks at whether to stop
Taken = list[tuple[Partition, list[Piece]]]


class Merge:
    """Waits for a partition that may hold more, and never for one that is read to its end.

    Unless it `keeps_order`, it waits for none.
    """

    def __init__(self, buffer: TopicBuffer, stop_at_end: bool, keeps_order: bool = True) -> None:
        self._keeps_order = keeps_order
        self._buffer = buffer
        self._stop_at_end = stop_at_end
        self._all_silent_at = 0.0
        self._taken_at = 0.0
        self._warnings = Backoff("the other partitions are learned meanwhile, out of time order")

    def runs(self, stop: Event) -> Iterator[Records | Position | None]:
        """The records, and each new position. None comes at short intervals while there is neither."""
        is_done = False
        while not (is_done or stop.is_set() or self._buffer.closed.is_set()):
            entries, is_done = self._next()
            yield from entries

    def is_caught_up(self) -> bool:
        with self._buffer.changed:
            return all(each.is_caught_up and not each.pieces for each in self._buffer.partitions.values())

    def _next(self) -> tuple[list[Records | Position | None], bool]:
        """All that can be handed on, and whether that is the end."""
        buffer = self._buffer
        with buffer.changed:
            news = [buffer.position()] if buffer.has_news else []
            buffer.has_news = False
            taken = self._take()
            is_done = self._stop_at_end and self._is_at_first_ends()
            if not (news or taken or is_done):
                if buffer.error:
                    raise buffer.error
                return [] if buffer.changed.wait(_TICK) else [None], False
        return [*news, *_in_order(taken)], is_done

    def _take(self) -> Taken:
        """Taking costs time for each partition. So while they are being filled, it is done only at intervals."""
        buffer = self._buffer
        waited_for = self._to_wait_for() if self._keeps_order else {}
        if buffer.wanted(waited_for) and time.monotonic() < self._taken_at + _TICK and not buffer.error:
            return []
        self._taken_at = time.monotonic()
        holder = min(waited_for, key=lambda number: waited_for[number].bound, default=-1)
        horizon = waited_for[holder].bound if waited_for else AFTER_ALL
        taken = {
            number: pieces
            for number, each in buffer.partitions.items()
            if each.pieces and (pieces := each.take_until(horizon, "right" if number <= holder else "left"))
        }
        if taken:
            buffer.note_taken(taken)
        elif waited_for:
            buffer.await_records(waited_for[holder])
        return [(buffer.partitions[number].partition(), pieces) for number, pieces in taken.items()]

    def _to_wait_for(self) -> dict[int, PartitionBuffer]:
        """While no broker answers, there is nothing to gain by going on without one."""
        now = time.monotonic()
        partitions = self._buffer.partitions
        if all(now - (each.silent_since or now) > _SILENT_SECONDS for each in partitions.values()):
            self._all_silent_at = now
        waited_for = {}
        away = None
        for number, each in partitions.items():
            silent_since = each.silent_since or now
            if now - max(silent_since, self._all_silent_at) > PATIENCE_SECONDS:
                away = each
            elif not each.is_caught_up or now - silent_since > _SILENT_SECONDS:
                waited_for[number] = each
        if away:
            self._warnings.record_failure(f"partition {away.name} has not been readable for a while")
        return waited_for

    def _is_at_first_ends(self) -> bool:
        """It goes by each partition's end as first seen, since a producer may never stop."""
        partitions = self._buffer.partitions.values()
        return bool(partitions) and all(
            each.first_end is not None and each.taken.offset >= each.first_end for each in partitions
        )


def _in_order(taken: Taken) -> list[Records]:
    """The records in runs, and then an empty run for the cursors that lie beyond their last records."""
    partitions = tuple(partition for partition, _ in taken)
    owned = [(owner, piece) for owner, (_, pieces) in enumerate(taken) for piece in pieces if len(piece.keys)]
    # The pieces of a single partition are in order already, and need not be copied together.
    groups = [owned] if len(taken) > 1 and owned else [[each] for each in owned]
    runs = [run for group in groups for run in _sorted(group, partitions)]
    ends = {owner: int(piece.records.columns[OFFSET, -1]) + 1 for owner, piece in owned}
    beyond = tuple(each for owner, each in enumerate(partitions) if each.cursor.offset != ends.get(owner))
    return [*runs, replace(NO_RECORDS, partitions=beyond)] if beyond else runs


def _sorted(owned: list[tuple[int, Piece]], partitions: tuple[Partition, ...]) -> list[Records]:
    parts = [piece.records for _, piece in owned]
    records = replace(gathered(parts) if len(parts) > 1 else parts[0], partitions=partitions)
    records.columns[OWNER] = np.repeat([owner for owner, _ in owned], [len(part) for part in parts])
    order = np.argsort(np.concatenate([piece.keys for _, piece in owned]), kind="stable")
    return [records[order[first : first + RUN_RECORDS]] for first in range(0, len(order), RUN_RECORDS)]
