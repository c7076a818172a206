"""Offsets that we cannot have, and what became of them."""

from dataclasses import dataclass

from logitd.faults import Halt
from logitd.messages import Cursor


@dataclass
class Loss(Exception):
    partition: int
    first: int
    last: int
    cause: str  # follows "offsets 5 to 9"
    resume: Cursor  # where reading goes on if the user accepts it

    @property
    def name(self) -> str:
        return f"{self.partition}:{self.first}-{self.last}"


def halt(losses: list[Loss]) -> Halt:
    """One halt for them all, so that one restart is enough."""
    first, *others = losses = sorted(losses, key=lambda loss: loss.partition)
    return Halt(
        "data_loss",
        f"offsets {first.first} to {first.last} of partition {first.partition} {first.cause}"
        + (f", and {len(others)} more partitions have losses too" if others else "")
        + f"; to go on regardless, restart with --accept-loss {','.join(loss.name for loss in losses)}",
    )


def out_of_range(partition: int, cursor: Cursor, start: int, end: Cursor) -> Loss:
    """Why `cursor` is no place in a log that begins at `start`, and is the one we read up to `end`."""
    here = cursor.offset
    if here < start:
        cause = "were deleted, by retention or by hand, before they were learned"
        return Loss(partition, here, start - 1, cause, Cursor(start))
    if here > end.offset:
        cause = "were learned, but the broker's log has since been cut back to before them"
        return Loss(partition, end.offset, here - 1, cause, end)
    cause = "were learned, but the broker has since replaced some of them"
    return Loss(partition, min(start, here - 1), here - 1, cause, Cursor(here))
