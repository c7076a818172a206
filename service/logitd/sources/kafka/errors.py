"""Broker error codes, backoff after failures that pass, and lost offsets, which need a person."""

import logging
import math
import time
from dataclasses import dataclass

from kafka import errors

from logitd.faults import Halt, Unavailable, denied
from logitd.messages import Cursor

log = logging.getLogger("logitd.kafka")


def raise_for_code(code: int, doing: str) -> None:
    """Raise if a broker's error code is not 0. `doing` follows "to", as in "read topic clicks"."""
    if code:
        error = errors.for_code(code)
        if issubclass(error, errors.AuthorizationError):
            raise no_right_to(doing)
        raise Unavailable(f"failed to {doing}: {error.message or code}")


def no_right_to(doing: str) -> Halt:
    return denied(f"this user has no right to {doing}; grant it in the cluster's ACLs, then restart")


class Backoff:
    """Exponential backoff between retries, which logs each cause at most twice a minute."""

    def __init__(self, consequence: str) -> None:
        self._consequence = consequence
        self._logged_at: dict[str, float] = {}
        self._pause = 0.0
        self.last_cause: str | None = None

    def record_failure(self, cause: Exception | str) -> float:
        """Log the cause if that is due, and return the seconds to wait before the next try."""
        now = time.monotonic()
        self.last_cause = str(cause)
        self._logged_at = {text: at for text, at in self._logged_at.items() if now - at < 30}
        if now - self._logged_at.get(str(cause), -math.inf) >= 30 and len(self._logged_at) < 5:
            self._logged_at[str(cause)] = now
            log.warning("%s; %s", cause, self._consequence)
        self._pause = min(2 * self._pause or 0.05, 1.0)
        return self._pause

    def reset(self) -> bool:
        """Start over after a success, and return whether there had been failures."""
        pause = self._pause
        self._pause = 0.0
        self.last_cause = None
        return pause > 0


@dataclass
class DataLoss(Exception):
    """A range of a partition's offsets that was deleted, truncated or damaged."""

    partition: int
    first: int
    last: int
    cause: str  # follows "offsets 5 to 9"
    resume: Cursor  # where reading goes on if the user accepts it
    is_gone: bool = False  # no repair could bring it back
    prefix: str = ""  # of the names of its topic's partitions

    @property
    def name(self) -> str:
        """The range as --accept-loss takes it."""
        return f"{self.prefix}{self.partition}:{self.first}-{self.last}"


def data_loss_halt(losses: list[DataLoss]) -> Halt:
    """One halt that names all the losses, so that one restart is enough."""
    first, *others = losses = sorted(losses, key=lambda loss: loss.partition)
    return Halt(
        "data_loss",
        f"offsets {first.first} to {first.last} of partition {first.prefix}{first.partition} {first.cause}"
        + (f", and {len(others)} more partitions have losses too" if others else "")
        + f"; to go on regardless, restart with --accept-loss {','.join(loss.name for loss in losses)}",
    )


def out_of_range(partition: int, cursor: Cursor, start: int, end: Cursor) -> DataLoss:
    """The loss that explains why `cursor` is not in a log that now matches ours from `start` to `end`."""
    here = cursor.offset
    if here < start:
        cause = "were deleted, by retention or by hand, before they were read"
        return DataLoss(partition, here, start - 1, cause, Cursor(start), is_gone=True)
    if here > end.offset:
        cause = "were read, but the broker's log has since been cut back to before them"
        return DataLoss(partition, end.offset, here - 1, cause, end, is_gone=True)
    cause = "were read, but the broker has since replaced some of them"
    return DataLoss(partition, min(start, here - 1), here - 1, cause, Cursor(here), is_gone=True)
