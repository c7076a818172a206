"""Whether a refused login is tried again. Amazon MSK throttles connections by refusing logins that are right."""

import functools
import threading
import time

from logitd.faults import Halt, Unavailable
from logitd.settings.kafka import SecuritySettings

PAUSES = (1.0, 2.0, 4.0, 8.0, 16.0)  # seconds before each retry; few, since many could lock an account
_REFUSED = "a broker refused a login that had worked before"


class Logins:
    """The history of one set of credentials, over all connections. Only those that once worked are retried."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._have_worked = False
        self._failures = 0
        self._retry_at = 0.0

    def check_due(self) -> None:
        """Raises `Unavailable` during the pause after a refusal."""
        if time.monotonic() < self._retry_at:
            raise Unavailable(_REFUSED)

    def succeeded(self) -> None:
        with self._lock:
            self._have_worked = True
            self._failures = 0

    def refused(self, halt: Halt) -> Exception:
        """What to raise: `halt`, unless there is a retry left."""
        with self._lock:
            if time.monotonic() >= self._retry_at:  # connections that fail together count once
                if not self._have_worked or self._failures == len(PAUSES):
                    return halt
                self._retry_at = time.monotonic() + PAUSES[self._failures]
                self._failures += 1
        return Unavailable(_REFUSED)


@functools.cache
def logins_of(settings: SecuritySettings) -> Logins:
    return Logins()
