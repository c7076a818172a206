"""What a checkpoint holds: a header, and the arrays that `schema` lists."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from logitd.messages import Position


class Streak(BaseModel):
    """The recent messages from a rejected one on, for as long as they could still turn out to be a flood."""

    offsets: dict[str, list[int]] = {}  # of the rejected ones, by partition
    rejected: dict[str, int] = {}  # by reason
    examples: int = 0
    excess: int = 0  # the most by which rejections outnumber examples, in any stretch up to now


class Retry(BaseModel):
    """Of a partition's messages before `until`, only those with these offsets are still to be read."""

    until: int
    offsets: list[int]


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


class FieldPast(BaseModel):
    """What has been usual for a field, in a fading sample of the examples."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    examples: float
    present: float
    bins: bytes  # of its values, as `watch.field_counts` numbers them; each is a little-endian float32
    ordered: float  # the share of its values that were no less than the one before
    changed_since: float | None = None  # in seconds since 1970


class Ledger(BaseModel):
    """What has become of every message so far. Positions, streaks and retries are by kind of source."""

    positions: dict[str, Position] = {}
    rejected: dict[str, int] = {}
    skipped: int = 0
    open_streaks: dict[str, Streak] = {}
    retries: dict[str, dict[str, Retry]] = {}
    skip_scopes: dict[str, str] = {}  # the topic or file that each range of --skip was first given for
    unmatched_names: list[tuple[str, str]] = []  # settings, each with a field that no message has had
    join: dict[str, Any] = {}  # the settings of the join, if there is one
    label_blocks: list[LabelBlock] = []
    rounds: dict[str, Rounds] = {}
    # (to, from): the checkpoints after `to`, up to `from`, were given up.
    rollbacks: list[tuple[int, int]] = []
    automatic_rollbacks: list[tuple[int, int]] = []  # those of them that the label guard made
    rolled_back_to: str | None = None  # the tag or time of --roll-back-to, for as long as that stays set
    lineage: str = ""  # random, and the same through a model's whole life; format 1 had none
    label_shift_since: float | None = None  # in seconds since 1970
    fields: dict[str, FieldPast] = {}

    def is_given_up(self, number: int) -> bool:
        """Whether a rollback has left this checkpoint behind."""
        return any(to < number <= upto for to, upto in self.rollbacks)


class Header(BaseModel):
    """All of a checkpoint but its arrays."""

    summary: dict[str, Any]  # as --json prints it
    settings: dict[str, Any]  # those that shape the model; never a secret
    ledger: Ledger
    history: dict[str, Any] = {}
    doubts: dict[str, str] = {}  # what speaks against serving it: a reason, and its details


@dataclass(frozen=True)
class Checkpoint:
    """The arrays go by their names in the schema. One that was read for a model holds only some of them."""

    header: Header
    arrays: dict[str, NDArray[Any]]
