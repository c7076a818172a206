"""A model: settled weights with the scaling that they were learned under. One function scores any model."""

from typing import NamedTuple

from logitd.compiled.arrays import Boxed
from logitd.compiled.jit import Array, at, inline, kernel
from logitd.compiled.primitives import rarely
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
    before, head = rows.heads[at(row)], rows.heads[at(row + 1)]
    for number in range(before.slopes_stop, head.slopes_stop):
        slope = rows.slopes[at(number)]
        if slope.numeric < len(model.scalings):
            rows.values[slope.entry] = scaled(model.scalings[slope.numeric], slope.unscaled)
    logit = 0.0
    for entry in range(before.stop, head.stop, 4):  # added in pairs, so that few sums wait for another
        first = _term(model, rows, entry) + _term(model, rows, entry + 1)
        logit += first + (_term(model, rows, entry + 2) + _term(model, rows, entry + 3))
    return logit


@inline
def _term(model: Model, rows: Rows, entry: int) -> float:
    column = rows.columns[at(entry)]
    return (
        0.0 if rarely(column >= len(model.weights)) else float(model.weights[column] * rows.values[at(entry)])
    )


@kernel
def score_all(model: Model, rows: Boxed, logits: Array) -> None:
    for row in range(len(logits)):
        logits[row] = score(model, rows[0], row)
