"""Messages that are not what the settings take them for: in another format, or in another shape."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import get_args

import numpy as np
import orjson

from logitd.check.finding import Finding, printable_name
from logitd.check.sample import MessageSample
from logitd.decode.batches import batches
from logitd.decode.decoder import Decoder
from logitd.decode.examples import Examples
from logitd.decode.patterns import names_in
from logitd.messages import Syntax, run_of_texts
from logitd.outcomes import Outcome
from logitd.settings.fields import FieldSettings

_TRIED = 100  # messages
_JSON_IN_STRING = re.compile(rb'"([^"\\]{1,200})"\s*:\s*"\{\s*\\"')
_SPARK_VECTOR = re.compile(rb'"type":\s*0,\s*"size":\s*\d+,\s*"indices":')


def shape_findings(sample: MessageSample, settings: FieldSettings) -> Iterator[Finding]:
    first = next(iter(sample), None)
    if first is None:
        return
    texts = first.texts[:_TRIED]
    outcomes = first.outcomes
    is_unreadable = 2 * (outcomes[Outcome.MALFORMED] + outcomes[Outcome.NOT_AN_OBJECT]) > outcomes.total()
    if is_unreadable and (format := _likely_format(texts, first.syntax, settings)):
        text = f"The messages were read as {first.syntax}, but look like {format}."
        yield Finding("wrong_format", text, fix={"format": (format,)})
    if not outcomes[Outcome.EXAMPLE] and (match := _JSON_IN_STRING.search(texts[0])):
        name = printable_name(match[1].decode(errors="replace"))
        text = (
            f"The field {name} holds JSON in a string, which is not looked into. Send it as an object: for "
            "Debezium's MongoDB connector, with the ExtractNewDocumentState transform."
        )
        yield Finding("json_in_string", text, (name,))
    if _SPARK_VECTOR.search(texts[0]):
        text = "A field holds Spark's sparse vectors, which are read by position here. Send objects keyed by index."
        yield Finding("spark_vector", text)
    if beside := _beside_a_list_of_features(texts[0], settings, sample.join_on):
        listed = ", ".join(map(printable_name, beside[:5]))
        text = (
            f"Only the list in `features` is learned, and not {listed} beside it. "
            "If that list is just one field of the example, learn the others instead."
        )
        yield Finding("beside_features", text, tuple(beside), {"ignore_fields": ("features",)})


def _beside_a_list_of_features(text: bytes, settings: FieldSettings, join_on: str | None) -> list[str]:
    """A house, say, has `features` such as a pool. Beside an object, other fields are usually bookkeeping."""
    with suppress(ValueError, AttributeError):
        message = orjson.loads(text)
        if isinstance(message.get("features"), list) and settings.has_features_key:
            named = [
                settings.label_field,
                "features",
                "weight",
                join_on or "",
                *(name.written for name in names_in(settings)),
            ]
            used = {path.lower().partition(".")[0] for path in named}
            return [name for name in message if name.lower() not in used]
    return []


def _likely_format(texts: list[bytes], tried: Syntax, settings: FieldSettings) -> str | None:
    out = Examples()
    for syntax in get_args(Syntax):
        if syntax == tried:
            continue
        batch = next(batches(Decoder(settings), run_of_texts(texts, syntax), lambda: out))
        if np.mean(batch.outcomes == Outcome.EXAMPLE) > 0.5:
            return str(syntax)
    counts = ({text.count(separator) for text in texts} for separator in (b",", b";", b"\t"))
    is_table = not texts[0].lstrip().startswith((b"{", b"[")) and any(
        len(each) <= 3 and min(each) for each in counts
    )
    return "csv" if is_table and len(texts) > 1 else None
