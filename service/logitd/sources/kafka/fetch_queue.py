"""The queue between the fetcher threads and the reader."""

import contextlib
import copy
import queue
import threading
from collections.abc import Iterator

from logitd.messages import Cursor, Messages, Position

_TICK = 0.2  # seconds between looks at whether to stop


class FetchQueue:
    """All brokers' messages in one order, and the position at its end. Hold `lock` to change either."""

    def __init__(self, position: Position, stop_at_end: bool) -> None:
        self.position = position
        self.lock = threading.RLock()
        self.closed = threading.Event()
        self.end_offsets: dict[str, int] = {}  # last stable offsets
        self._stop_offsets: dict[str, int] | None = {} if stop_at_end else None
        self._entries: queue.Queue[Messages | Position | Exception | None] = queue.Queue(2)

    def entries(self, stop: threading.Event) -> Iterator[Messages | Position]:
        """Yield what is queued, until the end or a stop. A queued error is raised."""
        while not stop.is_set() and not self.closed.is_set():
            try:
                entry = self._entries.get(timeout=_TICK)
            except queue.Empty:
                continue
            if entry is None:
                return
            if isinstance(entry, Exception):
                raise entry
            yield entry

    def add(self, messages: Messages) -> None:
        self.position.cursors[messages.partition] = messages.cursor
        self._put(messages)

    def move(self, cursors: dict[str, Cursor]) -> None:
        """Set cursors without reading, and announce the whole position."""
        self.position.cursors.update(cursors)
        self._put(copy.deepcopy(self.position))

    def begin(self, identity: dict[str, str], cursors: dict[str, Cursor]) -> None:
        """Switch to another topic, at these cursors."""
        self.position.identity = identity
        for by_partition in (self.position.cursors, self.end_offsets, self._stop_offsets or {}):
            by_partition.clear()
        self.move(cursors)

    def note_end(self, partition: str, end: int) -> None:
        """Record a partition's last stable offset."""
        self.end_offsets[partition] = end
        if self._stop_offsets is not None:
            self._stop_offsets.setdefault(partition, end)

    def finish_if_caught_up(self) -> None:
        """For --stop-at-end. It goes by each partition's end as first seen, since a producer may never stop."""
        stop_offsets = self._stop_offsets
        cursors = self.position.cursors
        if stop_offsets and all(
            name in stop_offsets and cursor.offset >= stop_offsets[name] for name, cursor in cursors.items()
        ):
            self._put(None)

    def fail(self, error: Exception) -> None:
        """Have the reader raise `error`, after what is already queued."""
        self._put(error)

    def _put(self, entry: Messages | Position | Exception | None) -> None:
        while not self.closed.is_set():
            with contextlib.suppress(queue.Full):
                return self._entries.put(entry, timeout=_TICK)
        return None

    def close(self) -> None:
        self.closed.set()
        with contextlib.suppress(queue.Empty):
            while True:  # let go of the buffers, and of any thread that waits for room
                self._entries.get_nowait()
