"""A model: settled weights with the scaling that they were learned under. One function scores any model."""

from typing import NamedTuple

from logitd.compiled.jit import Array, at, inline, kernel
from logitd.features.rows import Rows
from logitd.features.scaling import scaled


class Model(NamedTuple):
    """It may be older than the feature table: the columns that it lacks weigh nothing."""

    weights: Array
    scalings: Array

    def keep(self, survivors: tuple[Array, Array]) -> "Model":
        return Model(*(array[keep[: len(array)]] for array, keep in zip(self, survivors, strict=True)))


@inline
def score(model: Model, rows: Rows, row: int) -> float:
    """The row's logit. Its slopes' values are left as this model scales them."""
    start, first, head = rows.heads[at(row)].stop, rows.heads[at(row)].unscaled_stop, rows.heads[at(row + 1)]
    for slope in range(head.unscaled_stop - first):
        unscaled, entry = rows.unscaled[at(first + slope)], start + 1 + slope
        if unscaled.numeric < len(model.scalings):
            rows.values[at(entry)] = scaled(model.scalings[unscaled.numeric], unscaled.value)
    logit = 0.0
    for entry in range(start, head.stop):
        column = rows.columns[at(entry)]
        logit += model.weights[column] * rows.values[at(entry)] if column < len(model.weights) else 0.0
    return logit


@kernel
def score_all(model: Model, rows: Rows, logits: Array) -> None:
    for row in range(len(logits)):
        logits[row] = score(model, rows, row)
