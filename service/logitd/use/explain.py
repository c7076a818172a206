"""Why an example got its probability, and what in it the model has never seen."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from logitd.compiled.jit import Array, at, kernel
from logitd.decode.examples import Examples
from logitd.decode.keys import NO_KEY, key_of
from logitd.features.index import BEFORE_PARTNER, Index
from logitd.features.names import feature, parts, spellings
from logitd.features.rows import INTERCEPT
from logitd.learn.model import Model
from logitd.learn.trainer import Trainer


class Evidence(NamedTuple):
    """Copied while the model is locked, so that the slow work of naming holds nobody up."""

    table: Index  # its first `width` columns and their names never change
    width: int
    stops: list[int]
    columns: Array
    products: Array
    known: Array  # for each of the examples' categories

    @classmethod
    def gather(cls, trainer: Trainer, model: Model | None, examples: Examples) -> "Evidence":
        """Call it straight after scoring."""
        count, rows, table = examples.size, trainer.rows, trainer.table
        weights = (model or trainer.model_for_rows(count)).weights
        stops = rows["heads"]["stop"][: count + 1].tolist()
        columns = trainer.columns_of_rows(count).copy()
        products = weights.take(columns, mode="clip") * (columns < len(weights)) * rows["values"][: stops[-1]]
        known = table.knows(examples.decoded["categories"]["keys"][: examples.tally["categories"]])
        return cls(table.index, table.width, stops, columns, products, known)


class KnownFields:
    """The keys of the fields that a table has a feature of. It keeps up with a table that grows."""

    def __init__(self) -> None:
        self._names: Array | None = None
        self._width = 1
        self._keys: set[int] = set()

    def of(self, table: Index, width: int) -> set[int]:
        if table.names is not self._names:  # features were dropped, or the model was replaced
            self._names, self._width, self._keys = table.names, 1, set()
        keys = np.zeros(width - self._width, np.uint64)
        _field_keys(table.names, table.columns, self._width, keys)
        self._keys.update(np.unique(keys).tolist())
        self._width = width
        return self._keys


def explanations(
    evidence: Evidence, examples: Examples, known_fields: KnownFields, correction: float
) -> list[dict[str, Any]]:
    fields = known_fields.of(evidence.table, evidence.width)
    return [
        _contributions(evidence, row, correction) | _unseen(evidence, examples, row, fields)
        for row in range(examples.size)
    ]


def _contributions(evidence: Evidence, row: int, correction: float) -> dict[str, Any]:
    """A numeric feature's slope and buckets add up to one contribution."""
    intercept, stop = evidence.stops[row : row + 2]
    sums: defaultdict[str, float] = defaultdict(float)
    entries = intercept + np.flatnonzero(evidence.columns[intercept:stop] != INTERCEPT)
    names = spellings(evidence.table, evidence.columns[entries])
    for spelling, product in zip(names, evidence.products[entries].tolist(), strict=True):
        sums[feature(parts(spelling))] += product
    return {
        "intercept": float(evidence.products[intercept]) + correction,
        "contributions": dict(sorted(sums.items(), key=lambda pair: -abs(pair[1]))),
    }


def _unseen(evidence: Evidence, examples: Examples, row: int, known_fields: set[int]) -> dict[str, Any]:
    before, head = examples.heads[row : row + 2]
    numbers = examples.decoded["numbers"]["names"][before["numbers_stop"] : head["numbers_stop"]]
    span = slice(before["categories_stop"], head["categories_stop"])
    categories = examples.decoded["categories"]["names"][span][~evidence.known[span]]
    measured = set(numbers["field"][numbers["partner"] == 0].tolist())
    categories = categories[categories["partner"] == 0]
    fields, values = set(), set()
    for field in measured | set(categories["field"].tolist()):
        if int(examples.tree["fields"]["key"][field]) not in known_fields:
            fields.add(field)
    for field, start, stop in categories[["field", "start", "stop"]].tolist():
        if field not in fields and field not in measured:  # a new whole number is no news
            values.add(f"{_field_name(examples, field)}={_text(examples.decoded['text'][start:stop])}")
    names = {_field_name(examples, field) for field in fields}
    return {"unseen_fields": sorted(names), "unseen_values": sorted(values)}


def _field_name(examples: Examples, field: int) -> str:
    record = examples.tree["fields"][field]
    return _text(examples.tree["paths"][record["name_start"] : record["path_stop"]])


def _text(data: Array) -> str:
    return data.tobytes().decode(errors="replace")


@kernel
def _field_keys(names: Array, columns: Array, first: int, keys: Array) -> None:
    for number in range(len(keys)):
        start = end = columns[first + number - 1].name_stop
        while end < columns[first + number].name_stop and names[at(end)] < BEFORE_PARTNER:
            end += 1
        keys[number] = key_of(NO_KEY, names, start, end)
