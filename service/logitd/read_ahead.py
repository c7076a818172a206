"""Making the next items of an iterator on another thread, while this one works on the last."""

import threading
from collections.abc import Generator, Iterable
from queue import Empty, SimpleQueue
from typing import TypeVar

Item = TypeVar("Item")


def read_ahead(
    items: Iterable[Item], held: int, idle_seconds: float | None = None
) -> Generator[Item | None, None, None]:
    """The items, and None each time that `idle_seconds` pass without one. An error arrives in its turn.

    No more than `held` items exist at once, counting the one being made and the one being used. So that many
    buffers, taken in turn, are enough. Closing this does not wait for the thread, which may be blocked on a read.
    """
    ready: SimpleQueue[Item | BaseException] = SimpleQueue()
    permits: SimpleQueue[bool] = SimpleQueue()
    closed = threading.Event()

    def make() -> None:
        try:
            remaining = iter(items)
            while permits.get() and not closed.is_set():
                ready.put(next(remaining))
        except BaseException as error:  # StopIteration too
            ready.put(error)

    for _ in range(held):
        permits.put(True)
    threading.Thread(target=make, name="read", daemon=True).start()
    try:
        while True:
            try:
                item = ready.get(timeout=idle_seconds)
            except Empty:
                yield None
                continue
            if isinstance(item, StopIteration):
                return
            if isinstance(item, BaseException):
                raise item
            yield item
            permits.put(True)
    finally:
        closed.set()
        permits.put(False)
