"""Taking a round's changes into the model, unless rows that no shard has learned show that they make it worse."""

from collections.abc import Callable, Iterable

import numpy as np

from logitd.compiled.arrays import copied, put, taken
from logitd.compiled.jit import Array
from logitd.decode.examples import Examples
from logitd.features.rows import INTERCEPT
from logitd.features.slots import EMPTY
from logitd.run.training import Training
from logitd.shards.held_rows import HeldRows
from logitd.shards.merge import COUPLINGS, Merge
from logitd.shards.model_copy import Changes, OptimizerPart

FEWEST_ROWS = 500  # that can judge a merge
# A merge is refused if it raises the loss by this share, and by so many standard errors.
WORSE_BY, WORSE_BY_ERRORS = 0.01, 3.0
_MEMORY = 0.5  # of the evidence for each coupling, at each round


class Merger:
    def __init__(self, training: Training) -> None:
        self._training = training
        self._trainer = training.trainer
        self._evidence = np.zeros((len(self._trainer.ensemble.optimizers), len(COUPLINGS)))
        self._held: Callable[[], Iterable[Examples]] = tuple
        self._losses_when_unseen: dict[int, Array] = {}  # of those rows, by optimizer

    def judge_by(self, held: Callable[[], Iterable[Examples]]) -> None:
        """These examples judge the next merge. They also stand in for later ones, as at the end of the input."""
        self._held = held
        self._losses_when_unseen = {}

    def merge(self, all_changes: list[Changes]) -> bool:
        """Returns whether it was done. If not, the model has only gained columns that weigh nothing."""
        table, ensemble = self._trainer.table, self._trainer.ensemble
        width = table.width
        all_changes = [_renumbered(changes, width, table.append(changes.new)) for changes in all_changes]
        is_touched = np.zeros(table.width, np.bool_)
        for changes in all_changes:
            is_touched[changes.columns] = True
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
        former = copied(table.numerics), copied(table.scalings)
        self._take_scalings(all_changes)
        rows = HeldRows(self._trainer, self._held())
        couplings = self._choose(merges, rows, is_touched, slot_of)
        if couplings is None:
            table.numerics[:], table.scalings[:] = former
            return False

        examples = sum(changes.examples for changes in all_changes)
        ensemble.norms["examples"] += examples
        ensemble.norms["snapshot_at"] = ensemble.norms["examples"]
        for merge, coupling in zip(merges, couplings, strict=True):
            seen = merge.apply(coupling, int(ensemble.norms["snapshot"][0]))
        table.pass_examples(examples, columns[(seen > 1) & (columns != INTERCEPT)])
        self._note_progress(all_changes, rows)
        return True

    def _take_scalings(self, all_changes: list[Changes]) -> None:
        """A rare number's scaling follows its values, so the shard that has seen most of them has the best."""
        table = self._trainer.table
        for changes in sorted(all_changes, key=lambda changes: changes.examples):
            places = table.numerics["column"].searchsorted(changes.numerics["column"])
            (better,) = (changes.numerics["count"] >= table.numerics["count"][places]).nonzero()
            put(table.numerics, places[better], taken(changes.numerics, better))
            put(table.scalings, places[better], taken(changes.scalings, better))

    def _choose(
        self, merges: list[Merge], rows: HeldRows, is_touched: Array, slot_of: Array
    ) -> list[float] | None:
        """Each optimizer's coupling, or None if even the best is worse than no merge. With few rows, the mean."""
        if len(rows) < FEWEST_ROWS:
            return [COUPLINGS[-1]] * len(merges)
        is_moved = is_touched[rows.columns]
        chosen = np.zeros(slot_of[-1] + 1, np.bool_)
        chosen[slot_of[rows.columns[is_moved]]] = True
        couplings = []
        for number, optimizer in enumerate(self._trainer.ensemble.optimizers):
            unmerged = np.zeros(len(rows.columns))
            optimizer.add_served_weights((1.0, 0.0), rows.columns, unmerged)
            weights = np.repeat(unmerged[:, None], 1 + len(COUPLINGS), axis=1)
            weights[is_moved, 1:] += merges[number].changes_of_weights(chosen)
            before, *after = rows.losses(weights)
            if (best := self._best_of(number, before, after)) is None:
                return None
            couplings.append(COUPLINGS[best])
        return couplings

    def _best_of(self, optimizer: int, before: Array, after: list[Array]) -> int | None:
        """Any merge looks worse on rows that were learned meanwhile, so those go by their losses before that."""
        evidence = self._evidence[optimizer]
        are_unseen = optimizer not in self._losses_when_unseen
        before = self._losses_when_unseen.get(optimizer, before)
        excesses = [losses - before for losses in after]
        sound = [number for number, excess in enumerate(excesses) if not _is_worse(excess, before)]
        if not sound:
            return None
        if are_unseen:
            evidence[:] = _MEMORY * evidence + np.fmin([excess.mean() for excess in excesses], before.mean())
        best = min(sound, key=evidence.__getitem__)
        self._losses_when_unseen.setdefault(optimizer, after[best])
        return best

    def _note_progress(self, all_changes: list[Changes], rows: HeldRows) -> None:
        """A shard's own loss is not that of a model that is served, so the merged model's stands for it."""
        progress = self._training.progress
        served = self._trainer.ensemble.served_weights(len(rows.columns), rows.columns)
        loss = float(rows.losses(served.reshape(-1, 1)).mean()) if len(rows) else progress.log_loss or 0.0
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
