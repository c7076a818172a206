"""A fitted model, which scores with no trainer beside it."""

import math
from typing import Literal, NamedTuple

import numpy as np

from logitd.compiled.jit import Array
from logitd.features.index import Lookup
from logitd.features.names import FeatureNames
from logitd.settings.model import ModelSettings

Which = Literal["latest", "best"]


class Identity(NamedTuple):
    """Which model this is, as answers and exports state it."""

    which: Which
    checkpoint: int | None  # None for a worker's model of the moment
    examples: int


class Model(NamedTuple):
    """All that a prediction depends on. Nothing changes it, so any number of threads may use it with no lock."""

    identity: Identity
    settings: ModelSettings  # they say how to read an example
    lookup: Lookup  # from a feature's key to its column, with the scalings and the terms
    weights: Array  # by column
    names: FeatureNames
    name_columns: Array | None = None  # where each column is in `names`, if not at its own number

    @property
    def correction(self) -> float:
        """Keeping one negative in n multiplies the odds by n. Adding this to a logit undoes that."""
        return math.log(self.settings.negative_rate)

    def stored_names(self, columns: Array) -> list[bytes]:
        """The names of columns other than the intercept's."""
        return self.names.stored(self._in_names(columns))

    def kinds(self, columns: Array) -> Array:
        """The Kind of each of these columns."""
        return np.asarray(self.names.kinds[self._in_names(columns)])

    def _in_names(self, columns: Array) -> Array:
        return columns if self.name_columns is None else self.name_columns[columns]
