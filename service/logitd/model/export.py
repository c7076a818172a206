"""The model as JSON, and its weights as CSV. Both are written a chunk at a time."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import Any

import orjson

from logitd.features.names import Parts, display_name
from logitd.model.effects import Effects, NumericFeature
from logitd.model.escaping import for_spreadsheet
from logitd.model.model import Model

VERSION = 1
CSV_HEADER = ("feature", "kind", "weight", "bucket", "center", "gain", "limit")


def as_json(model: Model) -> Iterator[bytes]:
    """One object, with a line for each feature."""
    effects = Effects(model)
    head = {
        "format": "logitd-model",
        "version": VERSION,
        "model": model.identity._asdict(),
        "settings": model.settings.for_checkpoint(),
        "negative_rate": model.negative_rate,
        "intercept": effects.intercept + model.correction,
    }
    yield orjson.dumps(head)[:-1] + b',\n"numbers":['
    yield from _elements(map(NumericFeature._asdict, chunk) for chunk in effects.numbers())
    yield b'],\n"categories":['
    yield from _elements(
        ({"name": name, "weight": weight} for name, weight in chunk) for chunk in effects.categories()
    )
    yield b"]}\n"


def as_csv(model: Model) -> Iterator[bytes]:
    """A row for each weight."""
    effects = Effects(model)
    yield _lines([CSV_HEADER, ("(intercept)", "intercept", effects.intercept + model.correction)])
    for numbers in effects.numbers():
        yield _lines(row for number in numbers for row in _number_rows(number))
    for categories in effects.categories():
        yield _lines((_cell(name), "category", weight) for name, weight in categories)


def _elements(chunks: Iterable[Iterable[dict[str, Any]]]) -> Iterator[bytes]:
    before = b"\n"
    for chunk in chunks:
        yield before + b",\n".join(map(orjson.dumps, chunk))
        before = b",\n"


def _number_rows(number: NumericFeature) -> Iterator[tuple[Any, ...]]:
    name = _cell(number.name)
    yield name, "slope", number.slope, "", number.center, number.gain, number.limit
    for at, weight in number.buckets:
        yield name, "bucket", weight, at


def _cell(name: Parts) -> str:
    return for_spreadsheet(display_name(name))


def _lines(rows: Iterable[tuple[Any, ...]]) -> bytes:
    """The name is quoted and comes first, so it stays one cell whichever separator a spreadsheet assumes."""
    text = io.StringIO()
    blanks = ("",) * len(CSV_HEADER)
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows(row + blanks[len(row) :] for row in rows)
    return text.getvalue().encode()
