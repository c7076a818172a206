"""Taking a round's changes into the model, unless rows that no shard has learned show that they make it worse."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from logitd.compiled.arrays import copied
from logitd.compiled.jit import Array
from logitd.decode.examples import Examples
from logitd.features.encode import encode_known
from logitd.features.rows import INTERCEPT
from logitd.features.slots import EMPTY
from logitd.run.training import Training
from logitd.shards.merge import COUPLINGS, Merge
from logitd.shards.model_copy import Changes, OptimizerPart, put, taken

FEWEST_ROWS = 500  # that can judge a merge
WORSE_BY, WORSE_BY_ERRORS = (
    0.01,
    3.0,
)  # a merge is refused if its loss is higher by this share, and beyond chance
_MEMORY = 0.5  # of the evidence for each coupling, at each round


class HeldRows(NamedTuple):
    """Examples as sparse rows. Each entry has its row, its column and its value."""

    labels: Array
    weights: Array
    rows: Array
    columns: Array
    values: Array

    def logits(self, weights: Array) -> Array:
        """`weights` has one for each entry."""
        return np.bincount(self.rows, weights * self.values, len(self.labels))

    def losses(self, logits: Array) -> Array:
        """Weighted, so that their mean is the log loss."""
        return np.asarray(
            np.logaddexp(0, np.where(self.labels, -logits, logits)) * self.weights / self.weights.mean()
        )


class Merger:
    def __init__(self, training: Training) -> None:
        self._training = training
        self._trainer = training.trainer
        self._evidence = np.zeros((len(self._trainer.ensemble.optimizers), len(COUPLINGS)))

    def merge(self, all_changes: list[Changes], held: Iterable[Examples]) -> bool:
        """Returns whether it was done. If not, the model has only gained columns that weigh nothing."""
        table, ensemble = self._trainer.table, self._trainer.ensemble
        width = table.width
        all_changes = [_renumbered(changes, width, table.append(changes.new)) for changes in all_changes]
        touches = np.bincount(
            np.concatenate([changes.columns for changes in all_changes]), minlength=table.width
        )
        is_touched = touches > 0
        (columns,) = is_touched.nonzero()
        slot_of = np.cumsum(is_touched) - 1
        slots = [slot_of[changes.columns] for changes in all_changes]
        merges = [
            Merge(
                optimizer,
                columns,
                slots,
                [each.optimizers[number] for each in all_changes],
                [each.pulls[number] for each in all_changes],
            )
            for number, optimizer in enumerate(ensemble.optimizers)
        ]
        former_scalings = self._take_scalings(all_changes)
        rows = self._rows_of(held)
        couplings = self._choose(merges, rows, is_touched, slot_of)
        if couplings is None:
            table.scalings[:] = former_scalings
            return False

        examples = sum(changes.examples for changes in all_changes)
        ensemble.norms["examples"] += examples
        ensemble.norms["snapshot_at"] = ensemble.norms["examples"]
        for merge, coupling in zip(merges, couplings, strict=True):
            merge.apply(coupling, int(ensemble.norms["snapshot"][0]))
        comes_again = ensemble.optimizers[0].coordinates["seen"][columns] > 1
        table.pass_examples(examples, columns[comes_again & (columns != INTERCEPT)])
        self._note_progress(all_changes, rows)
        return True

    def _take_scalings(self, all_changes: list[Changes]) -> Array:
        """A rare number's scaling follows its values, so the shard that has seen most of them has the best."""
        table = self._trainer.table
        former = copied(table.scalings)
        for changes in sorted(all_changes, key=lambda changes: changes.examples):
            places = table.numerics["column"].searchsorted(changes.numerics["column"])
            (better,) = (changes.numerics["count"] >= table.numerics["count"][places]).nonzero()
            put(table.numerics, places[better], taken(changes.numerics, better))
            put(table.scalings, places[better], taken(changes.scalings, better))
        return former

    def _rows_of(self, held: Iterable[Examples]) -> HeldRows:
        table, rows = self._trainer.table, self._trainer.rows
        parts = [HeldRows(np.zeros(0), np.zeros(0), np.zeros(0, int), np.zeros(0, int), np.zeros(0))]
        count = 0
        for examples in held:
            for first, stop in encode_known(table.lookup(table.scalings, table.layout), examples, rows):
                heads = rows["heads"][1 : stop - first + 1]
                owners = np.repeat(count + np.arange(len(heads)), np.diff(heads["stop"], prepend=0))
                weights = self._trainer.ensemble.tempered(heads["weight"].copy())
                entries = (rows[name][: len(owners)].copy() for name in ("columns", "values"))
                parts.append(HeldRows(heads["label"].copy(), weights, owners, *entries))
                count += len(heads)
        return HeldRows(*map(np.concatenate, zip(*parts, strict=True)))

    def _choose(
        self, merges: list[Merge], rows: HeldRows, is_touched: Array, slot_of: Array
    ) -> list[float] | None:
        """Each optimizer's coupling, or None if even the best is worse than no merge. With few rows, the mean."""
        if len(rows.labels) < FEWEST_ROWS:
            return [COUPLINGS[-1]] * len(merges)
        is_moved = is_touched[rows.columns]
        moved = rows._replace(
            rows=rows.rows[is_moved], columns=slot_of[rows.columns[is_moved]], values=rows.values[is_moved]
        )
        chosen = np.zeros(slot_of[-1] + 1, np.bool_)
        chosen[moved.columns] = True
        places = (np.cumsum(chosen) - 1)[moved.columns]
        couplings = []
        for merge, optimizer, evidence in zip(
            merges, self._trainer.ensemble.optimizers, self._evidence, strict=True
        ):
            weights = np.zeros(len(rows.columns))
            optimizer.add_served_weights((1.0, 0.0), rows.columns.astype(np.uint32), weights)
            logits = rows.logits(weights)
            before = rows.losses(logits)
            excesses = [
                rows.losses(logits + moved.logits(each[places])) - before
                for each in merge.changes_of_weights(chosen)
            ]
            sound = [number for number, excess in enumerate(excesses) if not _is_worse(excess, before)]
            if not sound:
                return None
            evidence[:] = _MEMORY * evidence + np.fmin([excess.mean() for excess in excesses], before.mean())
            couplings.append(COUPLINGS[min(sound, key=evidence.__getitem__)])
        return couplings

    def _note_progress(self, all_changes: list[Changes], rows: HeldRows) -> None:
        """A shard's own loss is not that of a model that is served, so the merged model's stands for it."""
        progress = self._training.progress
        loss = progress.log_loss or 0.0
        if len(rows.labels):
            columns = np.append(INTERCEPT, rows.columns).astype(np.uint32)
            weights = self._trainer.ensemble.served_weights(len(columns), columns)
            loss = float(
                rows.losses(rows.logits(np.where(rows.columns == INTERCEPT, weights[0], weights[1:]))).mean()
            )
        for changes in all_changes:
            progress.add_totals(changes.weight, changes.positive, loss)


def _is_worse(excess: Array, before: Array) -> bool:
    """NaN is worse too."""
    error = excess.std() / np.sqrt(len(excess))
    return not excess.mean() <= max(WORSE_BY * before.mean(), WORSE_BY_ERRORS * error)


def _renumbered(changes: Changes, width: int, places: Array) -> Changes:
    """With the model's numbers for the shard's new columns, and without those for which it had no room."""

    def in_model(columns: Array) -> tuple[Array, Array]:
        is_new = columns >= width
        found = columns.astype(np.int64)
        found[is_new] = places[found[is_new] - width]
        return found, np.flatnonzero(~is_new | (found != EMPTY))

    columns, kept = in_model(changes.columns)
    slopes, kept_slopes = in_model(changes.numerics["column"])
    numerics = taken(changes.numerics, kept_slopes)
    numerics["column"] = slopes[kept_slopes]
    changes = changes._replace(
        columns=columns, numerics=numerics, scalings=taken(changes.scalings, kept_slopes)
    )
    if len(kept) == len(columns):
        return changes
    return changes._replace(
        columns=columns[kept],
        optimizers=[OptimizerPart(taken(part.coordinates, kept), *part[1:]) for part in changes.optimizers],
        pulls=[pulls[kept] for pulls in changes.pulls],
    )
