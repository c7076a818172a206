"""All that the worker shows of itself at one moment. `None` means that a value does not exist yet."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.typing import NDArray


class Scores(NamedTuple):
    """The last 10,000 or fewer scores, in no order, each given before its example was learned."""

    logits: NDArray[Any]
    labels: NDArray[Any]  # 0 or 1
    weights: NDArray[Any]  # importance, above zero


class Member(NamedTuple):
    """One of the learners that `--optimizer auto` combines."""

    name: str
    log_loss: float | None  # recent
    coefficient: float


@dataclass(frozen=True)
class Learning:
    """The model's whole life, across restarts."""

    optimizer: str
    examples: int
    log_loss: float | None
    label_rate: float | None
    recent: Scores  # by the learning weights
    frozen: Scores  # by the model frozen at the last window boundary, which is of the kind that is served
    objective: float | None
    best_objective: float | None
    gradient_norm: float | None
    step_norm: float | None
    step_size: float | None
    nonzero_weights: int | None
    features: int
    max_features: int
    dropped_features: int
    members: tuple[Member, ...] = ()


@dataclass
class Activity:
    """This process only. Counts start at zero, since one restored from a checkpoint would read as a spike."""

    source: str  # "kafka", "files" or "demo"
    started: float  # like every time here, in seconds since 1970
    examples: int = 0
    skipped: int = 0
    rejected: dict[str, int] = field(default_factory=dict)  # has every reason, from the start
    ready: bool = False  # the model is loaded and the source can be read
    stuck: bool = False  # the loop has not come round for too long
    halt_reason: str | None = None
    halt_advice: str | None = None
    lag: dict[str, int] = field(default_factory=dict)  # records, by partition
    lag_seconds: dict[str, float] = field(default_factory=dict)  # zero when caught up
    checkpoint_time: float | None = None  # when the checkpoint on disk was written
    unsaved_since: float | None = None  # when the state first differed from that checkpoint
    checkpoint_bytes: int | None = None
    checkpoint_failures: int = 0


@dataclass(frozen=True)
class Snapshot:
    activity: Activity
    learning: Learning | None  # None while the model is loading
