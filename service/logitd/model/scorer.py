"""From decoded examples to probabilities. Outside the update itself, this is the only dot product."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from logitd.compiled.arrays import Boxed, boxed
from logitd.compiled.jit import Array, at, inline, kernel, pinned
from logitd.compiled.primitives import rarely
from logitd.decode.examples import Examples
from logitd.features.encode import encode_known
from logitd.features.rows import INTERCEPT, Rows, new_rows
from logitd.model.logistic import probability
from logitd.model.model import Model


class Products(NamedTuple):
    """What adds up to an example's logit, beside the intercept."""

    columns: Array
    amounts: Array  # weight times value


class Scorer:
    """Scores with any model, in scratch space of its own. Each thread needs its own."""

    def __init__(self) -> None:
        self.rows = new_rows()
        self._columns, self._stops = self.rows["columns"], self.rows["heads"]["stop"]
        self.held_rows = 0  # how many of the last scored examples `rows` still holds

    def probabilities(self, model: Model, examples: Examples) -> Array:
        """One for each example; NaN where its logit overflows."""
        probabilities = np.empty(examples.size)
        for first, stop in self._encode(model, examples):
            _score(model.weights, model.correction, boxed(self.rows), probabilities[first:stop])
            self.held_rows = stop - first
        return probabilities

    def products(self, model: Model, examples: Examples) -> Iterator[Products]:
        """For each example, the products of the features that the model knows."""
        values = self.rows["values"]
        for first, stop in self._encode(model, examples):
            for start, end in pairwise(self._stops[: stop - first + 1].tolist()):
                entries = start + np.flatnonzero(self._columns[start:end] != INTERCEPT)
                columns = self._columns[entries]
                yield Products(columns, model.weights[columns] * values[entries])

    def _encode(self, model: Model, examples: Examples) -> Iterator[tuple[int, int]]:
        for first, stop in encode_known(model.lookup, examples, self.rows):
            if model.refresh:
                model.refresh(self._columns[: self._stops[stop - first]])
            yield first, stop


@inline
def logit_of(weights: Array, rows: Rows, row: int) -> float:
    """The dot product of a row with the weights. A column past their end weighs nothing."""
    logit = 0.0
    for entry in range(rows.heads[at(row)].stop, rows.heads[at(row + 1)].stop):
        column = rows.columns[at(entry)]
        if not rarely(column >= len(weights)):
            logit += weights[column] * rows.values[at(entry)]
    return logit


@pinned
@kernel
def _score(weights: Array, correction: float, rows: Boxed, probabilities: Array) -> None:
    for row in range(len(probabilities)):
        logit = logit_of(weights, rows[0], row)
        probabilities[row] = probability(logit + correction) if math.isfinite(logit) else math.nan
