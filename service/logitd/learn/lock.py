"""The lock on a model."""

import threading


class FairLock:
    """Learning takes the lock again at once, so with a plain one a scrape or a prediction could wait for ever."""

    def __init__(self) -> None:
        self._turnstile, self._lock = threading.Lock(), threading.Lock()

    def __enter__(self) -> None:
        with self._turnstile:
            self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()
