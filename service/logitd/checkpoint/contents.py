"""What a checkpoint holds: a header, and the arrays that `schema` lists."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray
from pydantic import BaseModel

from logitd.messages import Position


class Streak(BaseModel):
    """The messages of one partition from a rejected one on, with no example among them."""

    first_offset: int
    rejected: dict[str, int] = {}
    skipped: int = 0


class LabelBlock(BaseModel):
    """A stretch of examples whose labels the guard counts together."""

    positives: float = 0
    examples: float = 0
    start: int = 0  # the model's example count
    offsets: dict[str, int] = {}


class Rounds(BaseModel):
    """How far `train --passes` has come with one set of examples."""

    done: int = 1
    index: int | None = None  # into the pass under way; None when there is none
    stopped_by: str | None = None


class Ledger(BaseModel):
    """What has become of every message so far. Streaks and positions are by kind of source."""

    positions: dict[str, Position] = {}
    rejected: dict[str, int] = {}
    skipped: int = 0
    streaks: dict[str, dict[str, Streak]] = {}
    label_blocks: list[LabelBlock] = []
    rounds: dict[str, Rounds] = {}
    # (to, from): the checkpoints after `to`, up to `from`, were given up.
    rollbacks: list[tuple[int, int]] = []


class Header(BaseModel):
    """All of a checkpoint but its arrays."""

    summary: dict[str, Any]  # as --json prints it
    settings: dict[str, Any]  # those that shape the model; never a secret
    ledger: Ledger
    history: dict[str, Any] = {}


@dataclass(frozen=True)
class Checkpoint:
    """The arrays go by their names in the schema. One that was read for a model holds only some of them."""

    header: Header
    arrays: dict[str, NDArray[Any]]
