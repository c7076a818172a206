"""The lock between learning and those who look at the model."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from logitd.faults import Busy


class FairLock:
    """Learning takes the lock again at once, so with a plain one a scrape or a prediction could wait for ever."""

    def __init__(self) -> None:
        self._turnstile = threading.Lock()
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        with self._turnstile:
            self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    @contextmanager
    def if_free(self) -> Iterator[None]:
        """Hold it, or raise `Busy` at once."""
        if not self._lock.acquire(blocking=False):
            raise Busy
        try:
            yield
        finally:
            self._lock.release()

    @contextmanager
    def released(self) -> Iterator[None]:
        """For its holder: let others have it for a block."""
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()
