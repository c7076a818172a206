"""From decoded examples to probabilities. Outside the update itself, this is the only dot product."""

import math
from typing import NamedTuple

import numpy as np

from logitd.compiled.arrays import Boxed, boxed
from logitd.compiled.jit import Array, at, inline, kernel
from logitd.compiled.primitives import rarely
from logitd.decode.examples import Examples
from logitd.features.encode import encode_known
from logitd.features.rows import Rows, new_rows
from logitd.model.logistic import probability
from logitd.model.model import Model


class Terms(NamedTuple):
    """What adds up to each example's logit. Example i has those from `stops[i]` to `stops[i + 1]`."""

    stops: list[int]
    columns: Array  # each example's first is the intercept, and later ones with that column are padding
    products: Array  # weight times value


class Scorer:
    """Scores with any model, in scratch space of its own. Each thread needs its own."""

    def __init__(self) -> None:
        self._rows = new_rows()

    def probabilities(self, model: Model, examples: Examples) -> Array:
        """One for each example; NaN where its logit overflows."""
        encode_known(model.lookup, examples, self._rows)
        probabilities = np.empty(examples.size)
        _score(model.weights, model.correction, boxed(self._rows), probabilities)
        return probabilities

    def terms(self, model: Model, examples: Examples) -> Terms:
        """The terms of the features that the model knows."""
        rows = self._rows
        encode_known(model.lookup, examples, rows)
        stops = rows["heads"]["stop"][: examples.size + 1].tolist()
        columns = rows["columns"][: stops[-1]].copy()
        return Terms(stops, columns, model.weights[columns] * rows["values"][: stops[-1]])


@inline
def logit_of(weights: Array, rows: Rows, row: int) -> float:
    """The dot product of a row with the weights. A column past their end weighs nothing."""
    logit = 0.0
    # Added in pairs, so that few sums wait for another.
    for entry in range(rows.heads[at(row)].stop, rows.heads[at(row + 1)].stop, 4):
        first = _term(weights, rows, entry) + _term(weights, rows, entry + 1)
        logit += first + (_term(weights, rows, entry + 2) + _term(weights, rows, entry + 3))
    return logit


@inline
def _term(weights: Array, rows: Rows, entry: int) -> float:
    column = rows.columns[at(entry)]
    return 0.0 if rarely(column >= len(weights)) else float(weights[column] * rows.values[at(entry)])


@kernel
def _score(weights: Array, correction: float, rows: Boxed, probabilities: Array) -> None:
    for row in range(len(probabilities)):
        logit = logit_of(weights, rows[0], row)
        probabilities[row] = probability(logit + correction) if math.isfinite(logit) else math.nan
