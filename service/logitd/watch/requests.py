"""Watching the fields of a replica's requests, beside those that its model learned."""

import threading

import numpy as np

from logitd.checkpoint.contents import FieldPast
from logitd.compiled.arrays import Boxed, boxed
from logitd.compiled.jit import Array, kernel, pinned
from logitd.decode.examples import Examples
from logitd.evaluate.contributions import (
    CONTRIBUTION,
    MEMORY,
    add_row,
    by_field_name,
    carried_over,
    deviations,
)
from logitd.model.model import Model
from logitd.model.scorer import Scorer
from logitd.observe.snapshot import FieldReading
from logitd.watch.fields import FieldWatch

MEASURED_ROWS = 8  # of one request, for the contributions


class RequestWatch:
    """Only fields that the model learned are watched, so no request can add a series. Any thread may call it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._fields = FieldWatch({})
        self._model: Model | None = None
        self._contributions = np.zeros(0, CONTRIBUTION)
        self._measured = 0

    def compare_with(self, model: Model, pasts: dict[str, FieldPast]) -> None:
        with self._lock:
            self._model = model
            self._fields.compare_with(pasts)
            self._fade(model)
        self.take(model, Examples(), Scorer())  # so that no request waits for compiling

    def take(self, model: Model, examples: Examples, scorer: Scorer) -> None:
        """Take in the examples that `scorer` has just scored."""
        with self._lock:
            self._fields.take(examples, examples.size)
            if model is self._model:
                count = min(scorer.held_rows, MEASURED_ROWS)
                _add_rows(self._contributions, model.weights, boxed(scorer.rows), count)
                self._measured += count
                if self._measured > MEMORY:
                    self._fade(model)

    def readings(self) -> list[FieldReading]:
        with self._lock:
            if not self._model:
                return []
            self._fade(self._model)
            layout = self._model.lookup.layout
            return self._fields.readings(by_field_name(layout, deviations(self._contributions, layout.terms)))

    def _fade(self, model: Model) -> None:
        self._contributions["examples"] += self._measured
        self._measured = 0
        self._contributions = carried_over(self._contributions, model.lookup.layout.terms, 4 * MEMORY)


@pinned
@kernel
def _add_rows(contributions: Array, weights: Array, rows: Boxed, count: int) -> None:
    for row in range(count):
        add_row(contributions, weights, rows[0], row)
