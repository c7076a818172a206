"""Learning itself: from decoded examples, through the feature table, to the optimizers."""

import hashlib
from typing import NamedTuple

import numpy as np

from logitd.compiled.arrays import Copier, State, copied, prefixed, under
from logitd.compiled.jit import Array
from logitd.decode.examples import Examples
from logitd.faults import Halt
from logitd.features.rows import Rows, new_rows
from logitd.features.table import FeatureTable, Kept
from logitd.learn.ensemble import Ensemble
from logitd.model.model import Identity, Model
from logitd.settings.model import ModelSettings

LARGEST_WEIGHT = 1e140  # past this, the next square may not be finite


class Diverged(Halt):
    """A weight or the loss has grown too large to go on with."""

    def __init__(self) -> None:
        advice = (
            "the weights diverged: lower --learning-rate, or start anew without --textbook to scale features"
        )
        super().__init__("diverged", advice)


class Parameters(NamedTuple):
    """Served weights and their scalings, in the table's order. Columns that were added later weigh nothing."""

    weights: Array
    scalings: Array

    def keep(self, kept: Kept) -> "Parameters":
        """What is left of them after an eviction."""
        return Parameters(*(array[marks[: len(array)]] for array, marks in zip(self, kept, strict=True)))


class Learned(NamedTuple):
    """Rows that were just learned, with the logit that each had beforehand. They last until the next call."""

    rows: Rows
    logits: Array


class Trainer:
    """Updates a model, and neither measures nor scores it. It is not safe between threads."""

    def __init__(self, settings: ModelSettings, state: State) -> None:
        self.settings = settings
        self.table = FeatureTable(settings.max_features, settings.textbook, under("table", state))
        self.ensemble = Ensemble(settings, state, self.table.room)
        self._rows = new_rows()

    def learn(self, examples: Examples, first: int, stop: int) -> Learned:
        """Give its own update to each of the examples first..stop, or to at least the first of them."""
        count = self.table.encode(examples, first, stop, self._rows)
        return Learned(self._rows, self.ensemble.learn(self._rows, count, self.table.width))

    def look_up(self, examples: Examples) -> Rows:
        """Rows of the features that are known, with nothing learned. They last until the next call."""
        self.table.look_up(examples, self._rows)
        return self._rows

    def evict(self) -> Kept:
        """Free a quarter of the table, and forget the weights of what goes."""
        kept = self.table.evict()
        self.ensemble.keep(kept.columns)
        return kept

    def parameters(self) -> Parameters:
        """A copy of what is served now. Raises Diverged if that is of no use."""
        weights = self.ensemble.served_weights(self.table.width)
        if not -LARGEST_WEIGHT < weights.min() <= weights.max() < LARGEST_WEIGHT:
            raise Diverged
        return Parameters(weights, copied(self.table.scalings))

    def model_for(self, examples: Examples, negative_rate: float = 1.0) -> Model:
        """The present model, cut down to these examples' features: a copy of all of it would take too long."""
        lookup, columns = self.table.excerpt(examples, self._rows)
        weights = self.ensemble.served_weights(len(columns), columns)
        identity = Identity("latest", None, self.table.examples)
        return Model(identity, self.settings, lookup, weights, self.table.names(), columns, negative_rate)

    def state(self, copy: Copier) -> State:
        """All that is needed to learn on, for a checkpoint."""
        return prefixed("table", self.table.state(copy)) | self.ensemble.state(self.table.width, copy)


def fingerprint(state: State) -> str:
    """A hash of the features, their statistics and the optimizers' state, in column order."""
    digest = hashlib.sha256()
    for name in sorted(state):
        if name.rpartition(".")[2] in {"blend", "columns", "numerics", "step", "coordinates"}:
            digest.update(state[name].view(np.uint8).data)
    return digest.hexdigest()[:32]
