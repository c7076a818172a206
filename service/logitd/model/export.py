"""The model as JSON, and its weights as CSV. Both are written a chunk at a time."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import Any

import orjson

from logitd.features.cells import Cut, start_of
from logitd.features.names import Cell, Parts, display_name
from logitd.model.effects import DerivedFeature, Effects, NumericFeature, Sides
from logitd.model.escaping import for_spreadsheet
from logitd.model.model import Model
from logitd.model.vectors import scored_messages

VERSION = 2
CSV_HEADER = ("feature", "kind", "weight", "bucket", "center", "gain", "limit")


def as_json(model: Model) -> Iterator[bytes]:
    """One object, with a line for each feature.

    Version 1 had lists of numbers and of categories. They are objects now, so that a scorer for that version fails
    at once, and does not leave out the weights that it knows nothing of.
    """
    effects = Effects(model)
    head = {
        "format": "logitd-model",
        "version": VERSION,
        "model": model.identity._asdict(),
        "settings": model.settings.for_checkpoint(),
        "negative_rate": model.settings.negative_rate,
        "intercept": effects.intercept + model.correction,
    }
    yield orjson.dumps(head)[:-1] + b',\n"numbers":{"items":['
    yield from _elements(map(NumericFeature._asdict, chunk) for chunk in effects.all_numbers())
    yield b']},\n"categories":{"items":['
    yield from _elements(
        ({"name": name, "weight": weight} for name, weight in chunk) for chunk in effects.all_categories()
    )
    yield b']},\n"derived":{"terms":['
    yield from _elements([map(_term, effects.derived_terms)])
    yield b'],\n"items":['
    yield from _elements(map(_derived, chunk) for chunk in effects.all_derived())
    yield b']},\n"tests":['
    yield from _elements([scored_messages(model, effects)])
    yield b"]}\n"


def as_csv(model: Model) -> Iterator[bytes]:
    """A row for each weight."""
    effects = Effects(model)
    yield _lines([CSV_HEADER, ("(intercept)", "intercept", effects.intercept + model.correction)])
    for numbers in effects.all_numbers():
        yield _lines(row for number in numbers for row in _number_rows(number))
    for categories in effects.all_categories():
        yield _lines((_cell(name), "category", weight) for name, weight in categories)
    for derived in effects.all_derived():
        yield _lines((_cell(one.name), "derived", one.weight) for one in derived)


def _elements(chunks: Iterable[Iterable[Any]]) -> Iterator[bytes]:
    before = b"\n"
    for chunk in chunks:
        if lines := b",\n".join(map(orjson.dumps, chunk)):
            yield before + lines
            before = b",\n"


def _term(sides: Sides) -> list[dict[str, Any]]:
    return [
        {
            "field": field.decode(errors="replace"),
            "cut": cut.name.lower(),
            "unit": (2.0 if cut == Cut.STEP else 10.0) ** level,
        }
        for field, cut, level in sides
    ]


def _derived(feature: DerivedFeature) -> dict[str, Any]:
    return {"term": feature.term, "cells": list(map(_cell_value, feature.cells)), "weight": feature.weight}


def _cell_value(cell: Cell) -> float | str:
    return start_of(cell.cut, 0, int(cell.value)) if cell.cut == Cut.OCTAVE else cell.value


def _number_rows(number: NumericFeature) -> Iterator[tuple[Any, ...]]:
    name = _cell(number.name)
    yield name, "slope", number.slope, "", number.center, number.gain, number.limit
    for kind, points in (("bucket", number.buckets), ("grid", number.grid)):
        yield from ((name, kind, weight, at) for at, weight in points)


def _cell(name: Parts) -> str:
    return for_spreadsheet(display_name(name))


def _lines(rows: Iterable[tuple[Any, ...]]) -> bytes:
    """The name is quoted and comes first, so it stays one cell whichever separator a spreadsheet assumes."""
    text = io.StringIO()
    blanks = ("",) * len(CSV_HEADER)
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows(row + blanks[len(row) :] for row in rows)
    return text.getvalue().encode()
