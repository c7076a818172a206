"""Why an example got its probability, and what in it the model has never seen."""

from collections import defaultdict
from typing import Any

import numpy as np

from logitd.compiled.jit import Array
from logitd.decode.examples import Examples
from logitd.features.names import display_name, parts
from logitd.features.rows import INTERCEPT
from logitd.features.slots import mark_known
from logitd.model.model import Model
from logitd.model.scorer import Scorer, Terms


def explanations(scorer: Scorer, model: Model, examples: Examples) -> list[dict[str, Any]]:
    """For each example, the keys that `?explain=true` adds to its answer."""
    terms = scorer.terms(model, examples)
    is_known = np.zeros(examples.counts["categories"], np.bool_)
    mark_known(model.lookup.slots, examples.decoded["categories"]["keys"][: len(is_known)], is_known)
    return [
        _contributions(model, terms, row) | _unseen(model, examples, row, is_known)
        for row in range(examples.size)
    ]


def _contributions(model: Model, terms: Terms, row: int) -> dict[str, Any]:
    """A numeric feature's slope and buckets add up to one contribution."""
    intercept, stop = terms.stops[row : row + 2]
    sums: defaultdict[str, float] = defaultdict(float)
    entries = intercept + np.flatnonzero(terms.columns[intercept:stop] != INTERCEPT)
    names = model.stored_names(terms.columns[entries])
    for name, product in zip(names, terms.products[entries].tolist(), strict=True):
        sums[display_name(parts(name))] += product
    return {
        "intercept": float(terms.products[intercept]) + model.correction,
        "contributions": dict(sorted(sums.items(), key=lambda pair: -abs(pair[1]))),
    }


def _unseen(model: Model, examples: Examples, row: int, is_known: Array) -> dict[str, Any]:
    before, head = examples.heads[row : row + 2]
    numbers = examples.decoded["numbers"]["names"][before["numbers_stop"] : head["numbers_stop"]]
    numeric_fields = set(numbers["field"][numbers["partner"] == 0].tolist())
    span = slice(before["categories_stop"], head["categories_stop"])
    categories = examples.decoded["categories"]["names"][span][~is_known[span]]
    categories = categories[categories["partner"] == 0]
    present = np.array([*numeric_fields, *categories["field"].tolist()], np.int64)
    fields = set(present[~model.names.has_fields(examples.tree["fields"]["key"][present])].tolist())
    values = {
        f"{_field_name(examples, field)}={_text(examples.decoded['text'][start:stop])}"
        for field, start, stop in categories[["field", "start", "stop"]].tolist()
        if field not in fields and field not in numeric_fields  # a new whole number is no news
    }
    names = {_field_name(examples, field) for field in fields}
    return {"unseen_fields": sorted(names), "unseen_values": sorted(values)}


def _field_name(examples: Examples, field: int) -> str:
    record = examples.tree["fields"][field]
    return _text(examples.tree["paths"][record["name_start"] : record["path_stop"]])


def _text(data: Array) -> str:
    return data.tobytes().decode(errors="replace")
