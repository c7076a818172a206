"""A fitted model, which scores with no trainer beside it."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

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
    """All that a prediction depends on. Nothing changes a stored one, so any number of threads may use it.

    A live one is a view of a model in training. Its lookup and weights are valid only until that learns again.
    """

    identity: Identity
    settings: ModelSettings  # they say how to read an example
    lookup: Lookup  # from a feature's key to its column, with the scalings and the terms
    weights: Array  # by column
    names: FeatureNames
    refresh: Callable[[Array], None] | None = None  # if it is live: brings these columns' weights up to date

    @property
    def correction(self) -> float:
        """Keeping one negative in n multiplies the odds by n. Adding this to a logit undoes that."""
        return math.log(self.settings.negative_rate)
