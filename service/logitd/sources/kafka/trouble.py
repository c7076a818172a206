"""What can go wrong with a cluster, sorted into what passes and what needs a person."""

import logging
import math
import time

from kafka import errors

from logitd.faults import Unavailable, denied

log = logging.getLogger("logitd.kafka")


def check(code: int, doing: str) -> None:
    """Raise a broker's error code, if there is one. `doing` follows "to", as in "read topic clicks"."""
    if code:
        error = errors.for_code(code)
        if issubclass(error, errors.AuthorizationError):
            raise denied(f"this user has no right to {doing}; grant it in the cluster's ACLs, then restart")
        raise Unavailable(f"failed to {doing}: {error.message or code}")


class Outage:
    """Says that something is away, at most twice a minute, and spaces out the tries."""

    def __init__(self, consequence: str) -> None:
        self._consequence = consequence
        self._said_at: dict[str, float] = {}
        self._pause = 0.0

    def note(self, cause: Exception) -> float:
        """The seconds to wait before the next try."""
        now = time.monotonic()
        self._said_at = {said: at for said, at in self._said_at.items() if now - at < 30}
        if now - self._said_at.get(str(cause), -math.inf) >= 30 and len(self._said_at) < 5:
            self._said_at[str(cause)] = now
            log.warning("%s; %s", cause, self._consequence)
        self._pause = min(2 * self._pause or 0.05, 1.0)
        return self._pause

    def end(self) -> bool:
        """Whether there was an outage to end."""
        pause = self._pause
        self._pause = 0.0
        return pause > 0
