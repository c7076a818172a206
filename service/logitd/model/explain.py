"""Why an example got its probability, and what in it the model has never seen."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from logitd.compiled.jit import Array
from logitd.decode.examples import Examples
from logitd.features.index import Kind
from logitd.features.names import FeatureNames, cell_in, display_name, parts
from logitd.features.rows import INTERCEPT
from logitd.features.slots import EMPTY, targets_of
from logitd.model.model import Model
from logitd.model.recognition import unknown_fields
from logitd.model.scorer import Products, Scorer


class Evidence(NamedTuple):
    """All that explanations need of a model but its names. It stays valid when a live model learns on."""

    intercept: float
    products: list[Products]  # of each example
    is_known: Array  # for each of the examples' categories


def evidence_for(scorer: Scorer, model: Model, examples: Examples) -> Evidence:
    products = list(scorer.products(model, examples))
    _, categories = examples.entries
    is_known = targets_of(model.lookup.slots, examples.decoded["categories"]["keys"][:categories]) != EMPTY
    return Evidence(float(model.weights[INTERCEPT]) + model.correction, products, is_known)


def explanations(evidence: Evidence, names: FeatureNames, examples: Examples) -> list[dict[str, Any]]:
    """For each example, the keys that `?explain=true` adds to its answer."""
    return [
        {"intercept": evidence.intercept, "contributions": _contributions(names, products)}
        | _unseen(names, examples, row, evidence.is_known)
        for row, products in enumerate(evidence.products)
    ]


def _contributions(names: FeatureNames, products: Products) -> dict[str, float]:
    """The largest first. A number's slope, buckets and grid add up to one contribution."""
    sums: defaultdict[str, float] = defaultdict(float)
    stored = names.stored(products.columns)
    is_grid = names.kinds[products.columns] == Kind.GRID
    for name, on_grid, amount in zip(stored, is_grid.tolist(), products.amounts.tolist(), strict=True):
        sums[display_name(parts(cell_in(name).owner if on_grid else name))] += amount
    return dict(sorted(sums.items(), key=lambda pair: -abs(pair[1])))


def _unseen(names: FeatureNames, examples: Examples, row: int, is_known: Array) -> dict[str, Any]:
    before, head = examples.heads[row : row + 2]
    numbers = examples.decoded["numbers"]["names"][before["numbers_stop"] : head["numbers_stop"]]
    numeric_fields = set(numbers["field"][numbers["partner"] == 0].tolist())
    span = slice(before["categories_stop"], head["categories_stop"])
    categories = examples.decoded["categories"]["names"][span][~is_known[span]]
    categories = categories[categories["partner"] == 0]
    present = np.array([*numeric_fields, *categories["field"].tolist()], np.int64)
    fields = set(present[~names.has_fields(examples.tree["fields"]["key"][present])].tolist())
    values = {
        f"{_field_name(examples, field)}={_text(examples.decoded['text'][start:stop])}"
        for field, start, stop in categories[["field", "start", "stop"]].tolist()
        if field not in fields and field not in numeric_fields  # a new whole number is no news
    }
    return {
        "unseen_fields": unknown_fields(names, examples, row, row + 1),
        "unseen_values": sorted(values),
    }


def _field_name(examples: Examples, field: int) -> str:
    record = examples.tree["fields"][field]
    return _text(examples.tree["paths"][record["name_start"] : record["path_stop"]])


def _text(data: Array) -> str:
    return data.tobytes().decode(errors="replace")
