"""Which settings may change when a checkpoint is taken up again."""

from typing import Any

from logitd.checkpoint.contents import Checkpoint
from logitd.faults import Refusal
from logitd.settings.model import ModelSettings, flag

FIXED = ("optimizer", "textbook", "text_fields", "categorical_fields")  # these give the state its meaning


def check_fits(checkpoint: Checkpoint, settings: ModelSettings) -> None:
    """Refuse settings under which the checkpoint's state would mean something else."""
    former, present = checkpoint.header.settings, settings.for_checkpoint()
    for name in FIXED:
        if _shown(former[name]) != _shown(present[name]):
            raise _refusal(name, former[name])
    for name, opposite in (("positive_label", "negative_label"), ("negative_label", "positive_label")):
        if set(former[name]) & set(present[opposite]):
            raise _refusal(name, former[name])


def _refusal(name: str, former: Any) -> Refusal:
    used = (
        f"with {flag(name)} {_shown(former) if former is not True else ''}"
        if former
        else f"without {flag(name)}"
    )
    return Refusal(
        f"{flag(name)} cannot change, since the state's meaning depends on it: "
        f"this model was learned {used.strip()}; go on that way, or give an empty --state-dir"
    )


def _shown(value: Any) -> str:
    return ",".join(sorted(value)) if isinstance(value, list) else str(value)
