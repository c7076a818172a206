"""Keeping track of what the shards' copies lack of the model."""

import numpy as np

from logitd.compiled.arrays import State, copied, taken
from logitd.compiled.jit import Array
from logitd.features.table import Kept
from logitd.learn.trainer import Trainer
from logitd.shards.model_copy import Update, part_of, rescale

# An optimizer rescales its lags and traces at a far smaller scale, which no copy would hear of. It needs over so
# many examples to get from the one to the other.
_SMALLEST_SCALE, _LONGEST_GAP = 1e-50, 8 * 10**6


class Updates:
    """The copies start from `whole`, and each `next` brings them up to the present."""

    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer
        self._evictions: list[Array] = []
        trainer.eviction_listeners.append(self._note_eviction)
        self._mark()

    def whole(self) -> State:
        self._rescale()
        self._mark()
        return self._trainer.state(copied)

    def next(self) -> Update | State:
        table, ensemble = self._trainer.table, self._trainer.ensemble
        if table.examples - self._examples > _LONGEST_GAP:
            return self.whole()
        rescaled = self._rescale()
        is_changed = ensemble.optimizers[0].coordinates["snapshot"][: table.width] >= self._snapshot
        (columns,) = is_changed.nonzero()
        is_sent = is_changed[table.numerics["column"]] | (table.numerics["column"] >= self._width)
        is_reviewed = table.scalings[: len(self._scalings)] != self._scalings
        is_sent[: len(is_reviewed)] |= is_reviewed
        (numeric_places,) = is_sent.nonzero()
        evictions, new = self._evictions, table.columns_from(self._width)
        self._mark()
        return Update(
            evictions,
            rescaled,
            new,
            columns,
            [part_of(optimizer, columns) for optimizer in ensemble.optimizers],
            numeric_places,
            taken(table.numerics, numeric_places),
            taken(table.scalings, numeric_places),
            table.examples,
            table.layout,
            ensemble.norms.copy(),
            ensemble.blend.copy(),
        )

    def _mark(self) -> None:
        """Take a snapshot. Each coordinate notes the last one that it was touched in, which tells what changes."""
        table, norms = self._trainer.table, self._trainer.ensemble.norms
        norms["snapshot"] += 1
        norms["snapshot_at"] = norms["examples"]
        self._snapshot = int(norms["snapshot"][0])
        self._examples = table.examples
        self._width = table.width
        self._scalings = copied(table.scalings)
        self._evictions = []

    def _note_eviction(self, kept: Kept) -> None:
        keep = kept.columns[: self._width]
        self._evictions.append(keep)
        self._width = int(np.count_nonzero(keep))
        self._scalings = self._scalings[kept.numerics[: len(self._scalings)]]

    def _rescale(self) -> list[tuple[float, float]] | None:
        optimizers = self._trainer.ensemble.optimizers
        scales = [optimizer.step[["lag_scale", "trace_scale"]][0].item() for optimizer in optimizers]
        if min(map(min, scales)) > _SMALLEST_SCALE:
            return None
        for optimizer, factors in zip(optimizers, scales, strict=True):
            rescale(optimizer, self._trainer.table.width, factors)
            optimizer.step["lag_scale"] = optimizer.step["trace_scale"] = 1.0
        return scales
