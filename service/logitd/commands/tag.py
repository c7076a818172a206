"""`logitd tag`."""

import logging
import re

from logitd.checkpoint.models import load_model, ready_to_predict
from logitd.checkpoint.series import Checkpoints, checkpoints_at
from logitd.checkpoint.tags import delete_tag, set_tag
from logitd.faults import Refusal
from logitd.settings.model import Settings
from logitd.settings.use import NEWEST, TAG_NAME

log = logging.getLogger(__name__)


def main(settings: Settings, names: list[str]) -> int:
    name = names[0].lower()
    if not re.fullmatch(TAG_NAME, name) or name in NEWEST:
        raise Refusal(
            "a tag is a letter and then up to 62 letters, digits, dots, dashes or underscores, "
            "but not latest or best"
        )
    checkpoints = checkpoints_at(settings.state_dir)
    try:
        print(_delete(checkpoints, name) if settings.delete else _set(checkpoints, name, settings.model))
    except OSError as error:
        raise Refusal(f"{checkpoints.store} cannot be written: {error.strerror or error}") from None
    return 0


def _set(checkpoints: Checkpoints, name: str, chosen: str) -> str:
    model, header, _ = load_model(checkpoints, chosen)
    which, number, examples = ready_to_predict(model, None).identity
    assert number
    former = checkpoints.tags().get(name)
    set_tag(checkpoints.store, name, number, which)
    checkpoints.find(number)  # refuses if a worker has thinned it out in this very moment
    for doubt in header.doubts.values():
        log.warning("A replica would hold this model back, but takes it by its tag: %s", doubt)
    moved = f"; it was checkpoint {former.number}" if former else ""
    return f"{name} is the {which} model of checkpoint {number}, of {examples:,} examples{moved}"


def _delete(checkpoints: Checkpoints, name: str) -> str:
    number = checkpoints.tag(name).number
    delete_tag(checkpoints.store, name)
    return f"{name} is removed; it was checkpoint {number}"
