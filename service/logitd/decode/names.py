"""Telling whether the fields that settings name exist, and which were probably meant."""

import difflib
from collections.abc import Sequence

import orjson

from logitd.decode.batches import batches
from logitd.decode.decoder import Decoder
from logitd.decode.examples import Examples
from logitd.decode.patterns import Name, names_in
from logitd.messages import run_of_texts
from logitd.settings.fields import FieldSettings
from logitd.settings.model import flag

_FIELDS_A_MESSAGE = 1000
_MOST_COMPARED = 5000


def matched_by(fields: Sequence[str], settings: FieldSettings) -> set[Name]:
    """The names in the settings that match one of these fields. The decoder judges, as it would of a message."""
    parts = (fields[first : first + _FIELDS_A_MESSAGE] for first in range(0, len(fields), _FIELDS_A_MESSAGE))
    examples = [dict.fromkeys(part) for part in parts]
    messages = run_of_texts(
        [orjson.dumps({settings.root: each} if settings.root else each) for each in examples]
    )
    decoder = Decoder(settings, labelled=False)
    out = Examples()
    for _ in batches(decoder, messages, lambda: out):
        pass
    return set(names_in(settings)) - set(decoder.unmatched_names())


def is_mistake(name: Name) -> bool:
    """Whether it must be wrong to match nothing. An ignored field may be absent, and a wildcard a precaution."""
    return name.setting != "ignore_fields" and "*" not in name.written


def nearest(name: str, fields: Sequence[str], cutoff: float = 0.0) -> str | None:
    """The field that is spelled most like it, if any is as similar as `cutoff`."""
    spelled = {field.lower(): field for field in fields[:_MOST_COMPARED] if field}
    near = difflib.get_close_matches(name.lower(), spelled, n=1, cutoff=cutoff)
    return spelled[near[0]][:100] if near else None


def unmatched_text(name: Name, fields: Sequence[str]) -> str:
    near = nearest(name.written, fields)
    return f"{flag(name.setting)} {name.written} matches no field" + (
        f"; the nearest is {near}" if near else ""
    )
