"""All that a worker or a replica shows of itself at one moment. `None` means that a value does not exist yet."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from logitd.evaluate.label_rate import Shift
from logitd.evaluate.quality import Scores
from logitd.evaluate.segments import SegmentScores
from logitd.join_counts import JoinCounts
from logitd.learn.ensemble import Member
from logitd.model.model import Identity
from logitd.observe.recent_outcomes import RecentOutcomes
from logitd.outcomes import HINTS


@dataclass(frozen=True)
class Learning:
    """The model's whole life, across restarts."""

    optimizer: str
    examples: int
    log_loss: float | None
    label_rate: float | None
    recent: Scores  # by the served model's last snapshot
    frozen: Scores  # by the model frozen at the last window boundary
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
    label_shift: Shift | None = None


@dataclass
class ShardCounts:
    """Since this process started."""

    shards: int = 0
    rounds: int = 0  # that were merged
    examples: int = 0  # in those
    redone: int = 0
    refused: int = 0


@dataclass
class Activity:
    """This process only. Counts start at zero, since one restored from a checkpoint would read as a spike."""

    source: str  # "kafka", "files" or "demo"
    started: float  # like every time here, in seconds since 1970
    examples: int = 0
    learning_seconds: float = 0.0  # of CPU, on the thread that learns
    skipped: int = 0
    rejected: dict[str, int] = field(default_factory=dict)  # has every reason, from the start
    hints: dict[str, str] = field(default_factory=HINTS.copy)  # for each reason, as of its last rejections
    recent: RecentOutcomes = field(default_factory=RecentOutcomes)
    topic: str | None = None
    source_trouble: str | None = None  # why the source cannot be read
    ready: bool = False  # the model is loaded and the source can be read
    stuck: bool = False  # the loop has not come round for too long
    halt_reason: str | None = None
    halt_advice: str | None = None
    lag: dict[str, int] = field(default_factory=dict)  # records, by partition
    lag_seconds: dict[str, float] = field(default_factory=dict)  # zero when caught up
    unmatched_names: dict[str, int] = field(default_factory=dict)  # by setting
    compacted: int | None = None  # messages that were gone before they were read
    join: JoinCounts | None = None
    shards: ShardCounts | None = None
    checkpoint_time: float | None = None  # when the checkpoint on disk was written
    unsaved_since: float | None = None  # when the state first differed from that checkpoint
    checkpoint_bytes: int | None = None
    checkpoint_failures: int = 0
    checkpoint_error: str | None = None  # while the last try has failed


@dataclass(frozen=True)
class FieldReading:
    """One common field, in the last period of examples or requests."""

    name: str
    presence: float
    drift: float
    contribution: float | None
    change: str | None  # "dropped" or "shifted"


@dataclass(frozen=True)
class Snapshot:
    """A worker."""

    activity: Activity
    learning: Learning | None  # None while the model is loading
    fields: Sequence[FieldReading] = ()
    segments: Sequence[SegmentScores] = ()


@dataclass(frozen=True)
class ScorerSnapshot:
    """What a replica that scores a topic has besides."""

    activity: Activity
    partitions: int
    assignments: int


@dataclass(frozen=True)
class ReplicaSnapshot:
    """A replica."""

    failures: int  # looks for a new model that failed
    model: Identity | None
    model_age: float  # seconds since it was taken up
    held_for: str | None = None  # why it holds back newer models
    held_seconds: float = 0.0
    fields: Sequence[FieldReading] = ()
    scorer: ScorerSnapshot | None = None

    @property
    def is_ready(self) -> bool:
        return self.scorer.activity.ready if self.scorer else self.model is not None


@dataclass
class Requests:
    """What POST /predict, or a scorer, has answered."""

    by_status: Counter[int] = field(default_factory=Counter)
    predictions: int = 0
    with_unknown_fields: int = 0
