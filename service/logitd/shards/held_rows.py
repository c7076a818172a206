"""The held-back examples as sparse rows, which score many sets of weights at once."""

from collections.abc import Iterable

import numpy as np

from logitd.compiled.jit import Array, at, kernel
from logitd.decode.examples import Examples
from logitd.features.encode import encode_known
from logitd.features.rows import INTERCEPT
from logitd.learn.trainer import Trainer


class HeldRows:
    """`columns` lists those that the rows use, with the intercept first."""

    def __init__(self, trainer: Trainer, held: Iterable[Examples]) -> None:
        table, rows = trainer.table, trainer.rows
        heads, columns, values = [rows["heads"][:0]], [rows["columns"][:0]], [rows["values"][:0]]
        for examples in held:
            for first, stop in encode_known(table.lookup(table.scalings, table.layout), examples, rows):
                own = rows["heads"][1 : stop - first + 1].copy()
                size = own["stop"][-1]
                own["stop"] += sum(map(len, columns))
                heads.append(own)
                columns.append(rows["columns"][:size].copy())
                values.append(rows["values"][:size].copy())
        self._heads, entries, self._values = map(np.concatenate, (heads, columns, values))
        is_used = np.zeros(table.width, np.bool_)
        is_used[entries] = is_used[INTERCEPT] = True
        self.columns = np.flatnonzero(is_used).astype(np.uint32)
        places = np.zeros(table.width, np.uint32)
        places[self.columns] = np.arange(len(self.columns))
        self._places = places[entries]
        self._weights = trainer.ensemble.tempered(self._heads["weight"].copy())

    def __len__(self) -> int:
        return len(self._heads)

    def losses(self, weights: Array) -> Array:
        """`weights` has a row for each of `columns`, and a column for each model.

        The result has a row for each model. It is weighted, so that its mean is that model's log loss.
        """
        logits = np.zeros((len(self), weights.shape[1]))
        _add_products(logits, self._heads, self._places, self._values, weights)
        margins = np.where(self._heads["label"], -logits.T, logits.T)
        return np.asarray(np.logaddexp(0, margins) * self._weights / self._weights.mean())


@kernel
def _add_products(logits: Array, heads: Array, places: Array, values: Array, weights: Array) -> None:
    start = 0
    for row in range(len(heads)):
        for entry in range(start, heads[row].stop):
            for model in range(weights.shape[1]):
                logits[at(row), at(model)] += weights[places[at(entry)], at(model)] * values[at(entry)]
        start = heads[row].stop
