"""A model remembers its settings. They are taken up again at a restart, and some of them may not change."""

import logging
from collections.abc import Callable
from typing import Any

from logitd.checkpoint.contents import Header
from logitd.decode.names import matched_by
from logitd.decode.patterns import BUILT_IN_LABELS, label_of
from logitd.faults import Refusal
from logitd.settings.fields import FieldSettings
from logitd.settings.join import JoinSettings
from logitd.settings.model import ModelSettings, Settings, checked, flag

log = logging.getLogger(__name__)


def inherited(given: Settings, header: Header | None, joins: bool) -> Settings:
    """With the checkpoint's settings for those that were left out. A model that has learned nothing has none.

    The settings of a join are inherited only by a command that `joins`.
    """
    if header is None or not header.summary["examples"]:
        return given
    stored = header.settings | (header.ledger.join if joins and "label_topic" not in given.reset else {})
    defaults = _defaults()
    kept = {
        name: value
        for name, value in stored.items()
        if name not in (*given.model_fields_set, *given.reset) and value != defaults[name]
    }
    if kept:
        log.info("As the model was learned: %s", " ".join(_as_flag(*setting) for setting in kept.items()))
    return checked(Settings, kept | {name: getattr(given, name) for name in given.model_fields_set})


def log_changes(former: dict[str, Any], present: dict[str, Any]) -> bool:
    """Log each setting that differs, old beside new, and return whether any does."""
    former = _defaults() | former
    changed = [name for name, value in present.items() if _shown(value) != _shown(former[name])]
    for name in changed:
        log.warning("%s changes from %s to %s", flag(name), _shown(former[name]), _shown(present[name]))
    return bool(changed)


def check_fits(header: Header, present: ModelSettings, known_fields: Callable[[], list[str]]) -> None:
    """Refuse settings under which the checkpoint's state would mean something else."""
    former = checked(ModelSettings, header.settings)
    for name in ("optimizer", "textbook"):
        if getattr(former, name) != getattr(present, name):
            raise _refusal(name, former)
    for name in ("text_fields", "categorical_fields"):
        changed = set(getattr(former, name)) ^ set(getattr(present, name))
        asked = {"root_field": present.root_field, name: sorted(changed)}
        if changed and matched_by(known_fields(), FieldSettings.model_validate(asked)):
            raise _refusal(name, former)
    words = [*former.positive_label, *former.negative_label] or [
        word for side in BUILT_IN_LABELS for word in side
    ]
    for word in words:
        if label_of(word, present) not in (None, label_of(word, former)):
            raise _refusal("negative_label" if word in former.negative_label else "positive_label", former)


def _defaults() -> dict[str, Any]:
    return checked(ModelSettings, {}).for_checkpoint() | checked(JoinSettings, {}).model_dump(mode="json")


def _refusal(name: str, former: ModelSettings) -> Refusal:
    value = getattr(former, name)
    used = f"with {_as_flag(name, value)}" if value else f"without {flag(name)}"
    return Refusal(
        f"{flag(name)} cannot change, since the state's meaning depends on it: "
        f"this model was learned {used}; go on that way, or give an empty --state-dir"
    )


def _as_flag(name: str, value: Any) -> str:
    return flag(name) if value is True else f"{flag(name)} {_shown(value)}"


def _shown(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(sorted(value)) or "unset"
    return "unset" if value is None else str(value)
