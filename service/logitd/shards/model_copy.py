"""A shard's copy of the model: what it sends after a round, and how it catches up with the merged model.

After each `Update`, a copy has the same columns as the model, in the same order. So a column goes by its number,
and only a new one needs its key and its name.
"""

from typing import NamedTuple

import numpy as np

from logitd.compiled.arrays import Boxed, State, boxed, copied, put, reserved, taken
from logitd.compiled.jit import Array, at, kernel
from logitd.compiled.primitives import copy_record, prefetch
from logitd.decode.examples import Examples
from logitd.features.rows import LOOK_AHEAD
from logitd.features.terms import Layout
from logitd.features.transfer import NewColumns
from logitd.learn.optimizer import Optimizer
from logitd.learn.rules import Rule, move
from logitd.learn.trainer import Trainer
from logitd.model.logistic import probability
from logitd.settings.model import ModelSettings

_LEAST_SHARE, _MOST_RECENCY = 1 / 64, 64.0  # so that no average takes in more than all of a snapshot
_LEAST_PULL = 1e-30  # so that a pull also tells which columns were touched


class OptimizerPart(NamedTuple):
    """An optimizer's state, with the coordinates of just some columns."""

    coordinates: Array
    step: Array
    groups: Array


class Changes(NamedTuple):
    """What a shard has learned in a round."""

    examples: int
    weight: float  # the sum of their importance weights, and of the positive ones'
    positive: float
    new: NewColumns
    columns: Array  # that it has touched, as the shard numbers them
    optimizers: list[OptimizerPart]
    pulls: list[Array]  # for each optimizer and each of those columns: Σ step size · q(1−q) · x²
    numerics: Array  # this and the next are of the numeric features among those columns
    scalings: Array


class Update(NamedTuple):
    """What has changed in the model since its copies last caught up."""

    evictions: list[Array]  # each marks the columns that stayed, of those that the copies have
    rescaled: list[tuple[float, float]] | None  # what each optimizer's lags and traces were multiplied by
    new: NewColumns
    columns: Array
    optimizers: list[OptimizerPart]
    numeric_places: Array
    numerics: Array
    scalings: Array
    examples: int
    layout: Layout
    norms: Array
    blend: Array


def part_of(optimizer: Optimizer, columns: Array) -> OptimizerPart:
    return OptimizerPart(
        taken(optimizer.coordinates, columns), optimizer.step.copy(), optimizer.groups.copy()
    )


def rescale(optimizer: Optimizer, width: int, factors: tuple[float, float]) -> None:
    for name, factor in zip(("lag", "trace"), factors, strict=True):
        optimizer.coordinates[name][:width] *= factor


class ModelCopy:
    """It learns with an ordinary `Trainer`, but leaves every review and eviction to the model."""

    def __init__(self, settings: ModelSettings, state: State) -> None:
        self._trainer = trainer = Trainer(settings, state)
        trainer.table.follow(trainer.table.examples, trainer.table.layout)
        self._optimizers = trainer.ensemble.optimizers
        self._hypers = [optimizer.hyper for optimizer in self._optimizers]
        self._pulls = [reserved(trainer.table.room, np.float32, busy=True) for _ in self._optimizers]
        self._begin_round()

    def set_share(self, share: float) -> None:
        """It is to learn this share of a round. Its averages then fade as fast as they would with all of it."""
        pace = 1 / max(share, _LEAST_SHARE)
        for optimizer, hyper in zip(self._optimizers, self._hypers, strict=True):
            recency = min(hyper.recency * pace, _MOST_RECENCY)
            optimizer.hyper = hyper._replace(recency=recency, horizon=hyper.horizon / pace)

    def learn(self, examples: Examples, first: int, stop: int) -> None:
        trainer = self._trainer
        while first < stop:
            steps = trainer.learn(examples, first, stop)
            for optimizer, pulls in zip(self._optimizers, self._pulls, strict=True):
                _add_pulls(pulls, optimizer.groups, boxed(trainer.rows), steps)
            self._weight += float(steps["weight"].sum())
            self._positive += float(steps["weight"] @ steps["label"])
            first += len(steps)

    def changes(self) -> Changes:
        table = self._trainer.table
        is_touched = self._pulls[0][: table.width] != 0
        (columns,) = is_touched.nonzero()
        parts = [part_of(optimizer, columns) for optimizer in self._optimizers]
        pulls = [each[columns] for each in self._pulls]
        for optimizer, part, own in zip(self._optimizers, parts, pulls, strict=True):
            _scale_pulls(
                own, optimizer.rule, part.coordinates, copied(part.coordinates[:1]), part.step["step_size"][0]
            )
        numeric_places = 1 + np.flatnonzero(is_touched[table.numerics["column"][1:]])
        return Changes(
            table.examples - self._examples,
            self._weight,
            self._positive,
            table.columns_from(self._width),
            columns,
            parts,
            pulls,
            taken(table.numerics, numeric_places),
            taken(table.scalings, numeric_places),
        )

    def catch_up(self, update: Update) -> None:
        """The update covers every column that this copy has changed."""
        trainer, table = self._trainer, self._trainer.table
        for optimizer, pulls in zip(self._optimizers, self._pulls, strict=True):
            optimizer.coordinates[self._width : table.width].view(np.uint8)[:] = 0
            pulls[: table.width] = 0
        table.truncate(self._width)
        for keep in update.evictions:
            trainer.evict(keep.copy())
        for optimizer, factors in zip(self._optimizers, update.rescaled or (), strict=False):
            rescale(optimizer, table.width, factors)
        table.append(update.new)
        table.follow(update.examples, Layout(*map(copied, update.layout)))
        put(table.numerics, update.numeric_places, update.numerics)
        put(table.scalings, update.numeric_places, update.scalings)
        trainer.ensemble.start_terms(table.layout.terms, [])
        trainer.ensemble.norms[:] = update.norms
        trainer.ensemble.blend[:] = update.blend
        for optimizer, part in zip(self._optimizers, update.optimizers, strict=True):
            put(optimizer.coordinates, update.columns, part.coordinates)
            optimizer.step[:] = part.step
            optimizer.groups[:] = part.groups
        self._begin_round()

    def _begin_round(self) -> None:
        self._width = self._trainer.table.width
        self._examples = self._trainer.table.examples
        self._weight = self._positive = 0.0


@kernel
def _add_pulls(pulls: Array, groups: Array, box: Boxed, steps: Array) -> None:
    rows = box[0]
    for row in range(len(steps)):
        predicted = probability(steps[at(row)].logit)
        curvature = steps[at(row)].importance * predicted * (1 - predicted)
        for entry in range(rows.heads[at(row)].stop, rows.heads[at(row + 1)].stop):
            prefetch(pulls, rows.columns[at(entry + LOOK_AHEAD // 2)])
            pull = groups[rows.groups[at(entry)]].factor * curvature * rows.values[at(entry)] ** 2
            pulls[rows.columns[at(entry)]] += pull + _LEAST_PULL


@kernel
def _scale_pulls(pulls: Array, rule: Rule, coordinates: Array, scratch: Array, step_size: float) -> None:
    """By each coordinate's present step size, which the rule gives for a gradient of zero."""
    for index in range(len(pulls)):
        copy_record(scratch, 0, coordinates, index)
        pulls[at(index)] *= step_size * move(rule, scratch[0], 0.0, np.inf)[1]
