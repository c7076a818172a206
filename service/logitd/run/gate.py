"""Whether a replica may swap its model for a new one."""

from typing import NamedTuple

from logitd.checkpoint.contents import Header
from logitd.evaluate.quality import Quality
from logitd.observe.snapshot import Learning

YOUNGER = 2  # times fewer examples


class Doubt(NamedTuple):
    reason: str
    details: str


def doubts_about(learning: Learning) -> dict[str, str]:
    """What the worker knows against a model, for its checkpoint."""
    doubts = {"label_shift": str(learning.label_shift)} if learning.label_shift else {}
    for quality in map(Quality, (learning.frozen, learning.recent)):
        if quality.is_worse_than_base_rate:
            doubts["worse_than_base_rate"] = (
                f"its recent loss is {quality.normalised_entropy:.2f} times the base rate's"
            )
    return doubts


def doubt_about(new: Header, number: int, served: Header) -> Doubt | None:
    """What speaks against checkpoint `number`, and not against the one being served too."""
    lineage, rollbacks = new.ledger.lineage, new.ledger.rollbacks
    if rollbacks and rollbacks[-1][1] + 1 == number:  # the very copy that a rollback made
        return None
    examples, former = new.summary["examples"], served.summary["examples"]
    is_same_model = lineage == served.ledger.lineage and bool(lineage or rollbacks)
    if not is_same_model and YOUNGER * examples < former:
        return Doubt(
            "young_lineage", f"it is another model, of {examples:,} examples where this has {former:,}"
        )
    return next((Doubt(*doubt) for doubt in new.doubts.items() if doubt[0] not in served.doubts), None)


class Gate:
    """Holds back doubtful models, but for no longer than `max_hold` seconds on end. It is handed the time."""

    def __init__(self, max_hold: float) -> None:
        self.max_hold = max_hold
        self.doubt: Doubt | None = None
        self._since = 0.0

    def admits(self, doubt: Doubt | None, now: float) -> bool:
        if doubt and not self.doubt:
            self._since = now
        self.doubt = doubt
        if self.has_run_out(now):
            self.doubt = None
        return not self.doubt

    def held_seconds(self, now: float) -> float:
        return now - self._since if self.doubt else 0.0

    def has_run_out(self, now: float) -> bool:
        return self.held_seconds(now) >= self.max_hold
