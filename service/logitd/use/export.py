"""The model as JSON, and its weights as CSV. Both are written a chunk at a time."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import Any

import orjson

from logitd.features.names import Parts, feature
from logitd.use.chosen import Chosen
from logitd.use.effects import Effects, Number
from logitd.use.inert import for_spreadsheet
from logitd.use.predictor import correction

VERSION = 1
CSV_HEADER = ("feature", "kind", "weight", "bucket", "center", "gain", "limit")


def as_json(chosen: Chosen, negative_rate: float) -> Iterator[bytes]:
    """One object, with a line for each feature."""
    effects = Effects(chosen.trainer.table, chosen.model)
    head = {
        "format": "logitd-model",
        "version": VERSION,
        "model": chosen.identity(),
        "settings": chosen.header.settings,
        "negative_rate": negative_rate,
        "intercept": effects.intercept + correction(negative_rate),
    }
    yield orjson.dumps(head)[:-1] + b',\n"numbers":['
    yield from _elements(map(Number._asdict, chunk) for chunk in effects.numbers())
    yield b'],\n"categories":['
    yield from _elements(
        ({"name": name, "weight": weight} for name, weight in chunk) for chunk in effects.categories()
    )
    yield b"]}\n"


def as_csv(chosen: Chosen, negative_rate: float) -> Iterator[bytes]:
    effects = Effects(chosen.trainer.table, chosen.model)
    yield _lines([CSV_HEADER, ("(intercept)", "intercept", effects.intercept + correction(negative_rate))])
    for numbers in effects.numbers():
        yield _lines(row for number in numbers for row in _number_rows(number))
    for categories in effects.categories():
        yield _lines((_cell(name), "category", weight) for name, weight in categories)


def _elements(chunks: Iterable[Iterable[dict[str, Any]]]) -> Iterator[bytes]:
    before = b"\n"
    for chunk in chunks:
        yield before + b",\n".join(map(orjson.dumps, chunk))
        before = b",\n"


def _number_rows(number: Number) -> Iterator[tuple[Any, ...]]:
    name = _cell(number.name)
    yield name, "slope", number.slope, "", number.center, number.gain, number.limit
    for at, weight in number.buckets:
        yield name, "bucket", weight, at


def _cell(name: Parts) -> str:
    return for_spreadsheet(feature(name))


def _lines(rows: Iterable[tuple[Any, ...]]) -> bytes:
    """The name is quoted and comes first, so it stays one cell whichever separator a spreadsheet assumes."""
    text, blanks = io.StringIO(), ("",) * len(CSV_HEADER)
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows(row + blanks[len(row) :] for row in rows)
    return text.getvalue().encode()
