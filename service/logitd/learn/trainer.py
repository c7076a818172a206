"""Learning itself: from decoded examples, through the feature table, to the optimizers."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
import xxhash

from logitd.compiled.arrays import (
    Boxed,
    Copier,
    State,
    boxed,
    copied,
    make_read_only,
    prefixed,
    reserved,
    under,
)
from logitd.compiled.jit import Array, at, kernel, pinned
from logitd.decode.examples import Examples
from logitd.faults import Halt
from logitd.features.rows import INTERCEPT, new_rows
from logitd.features.search import awaits_error, note_error
from logitd.features.table import FeatureTable, Kept, Unlocked
from logitd.features.terms import Layout
from logitd.learn.ensemble import Ensemble
from logitd.model.logistic import probability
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
    """Served weights, scalings and terms, in the table's order. Columns that were added later weigh nothing."""

    weights: Array
    scalings: Array
    layout: Layout

    def keep(self, kept: Kept) -> "Parameters":
        """What is left of them after an eviction."""
        weights = self.weights[kept.columns[: len(self.weights)]]
        return Parameters(weights, self.scalings[kept.numerics[: len(self.scalings)]], self.layout)


class Trainer:
    """Updates a model, and neither measures nor scores it. It is not safe between threads."""

    def __init__(self, settings: ModelSettings, state: State) -> None:
        self.settings = settings
        self.table = FeatureTable(settings.max_features, settings.textbook, under("table", state))
        self.ensemble = Ensemble(settings, state, self.table.room, self.table.layout.terms)
        self.rows = new_rows()  # free for others to use between calls
        self.eviction_listeners: list[Callable[[Kept], None]] = []
        self._served = reserved(self.table.room, float)
        self._served_view = self._served.view()
        make_read_only(self._served_view)

    def learn(
        self,
        examples: Examples,
        first: int,
        stop: int,
        are_unseen: bool = True,
        unlocked: Unlocked = nullcontext,
    ) -> Array:
        """Give its own update to each of the examples first..stop, or to at least the first of them.

        Returns a STEP for each, until the next call. `stop` must not lie past the table's next review.
        """
        count = self.table.encode(examples, first, stop, self.rows, unlocked)
        steps = self.ensemble.learn(self.rows, count, self.table.width, are_unseen)
        _note_errors(boxed(self.table.survey), self.table.examples - count, steps)
        return steps

    def review(
        self,
        effects: Array,
        were_unseen: bool = True,
        seen_share: float = 1.0,
        unlocked: Unlocked = nullcontext,
    ) -> None:
        """Renew the terms and scalings, given how far each term moves the logit."""
        added = self.table.review(effects, self.settings.max_crosses, were_unseen, seen_share, unlocked)
        if added:
            self.ensemble.start_terms(self.table.layout.terms, added)

    def evict(self, keep: Array | None = None) -> Kept:
        """Free a quarter of the table, or all that `keep` does not mark, and forget the weights of what goes."""
        kept = self.table.evict(keep)
        self.ensemble.keep(kept.columns)
        for listener in self.eviction_listeners:
            listener(kept)
        return kept

    def parameters(self) -> Parameters:
        """A copy of what is served now. Raises Diverged if that is of no use."""
        weights = self.ensemble.served_weights(self.table.width)
        if not -LARGEST_WEIGHT < weights.min() <= weights.max() < LARGEST_WEIGHT:
            raise Diverged
        return Parameters(weights, copied(self.table.scalings), self.table.layout)

    def live_model(self) -> Model:
        """The present model, until the next update. Its weights are worked out only as rows need them."""
        table = self.table
        identity = Identity("latest", None, table.examples)
        lookup = table.lookup(table.scalings, table.layout)
        return Model(identity, self.settings, lookup, self._served_view, table.names(), self._refresh)

    def state(self, copy: Copier) -> State:
        """All that is needed to learn on, for a checkpoint."""
        return prefixed("table", self.table.state(copy)) | self.ensemble.state(self.table.width, copy)

    def _refresh(self, columns: Array) -> None:
        weights = self.ensemble.served_weights(len(columns), columns)
        self._served.put(columns, weights)
        self._served[INTERCEPT] = weights[0]  # only the first has the blend's constant


@pinned
@kernel
def _note_errors(survey: Boxed, seen: int, steps: Array) -> None:
    for row in range(len(steps)):
        if awaits_error(survey, seen + row + 1):
            step = steps[at(row)]
            predicted = probability(step.logit)
            note_error(
                survey,
                step.importance * (predicted - step.label),
                step.importance * predicted * (1 - predicted),
            )


def fingerprint(state: State) -> str:
    """A hash of the features, their statistics and the optimizers' state, in column order."""
    digest = xxhash.xxh3_128()
    for name in sorted(state):
        if name.rpartition(".")[2] in {"blend", "columns", "numerics", "step", "groups", "coordinates"}:
            digest.update(state[name].view(np.uint8).data)
    return digest.hexdigest()
