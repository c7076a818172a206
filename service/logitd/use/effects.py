"""A model's weights by feature: a category has one, and a number has a slope and perhaps buckets."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from logitd.compiled.arrays import with_room
from logitd.compiled.jit import Array
from logitd.features.index import Kind
from logitd.features.names import Parts, feature, parts, spellings
from logitd.features.scaling import bucket_value, scaled
from logitd.features.table import Table
from logitd.learn.model import Model

CHUNK = 2**14  # features that are Python objects at one time
CURVE_POINTS = 12


class Number(NamedTuple):
    name: Parts
    slope: float
    center: float
    gain: float
    limit: float
    buckets: list[tuple[float, float]]  # a value that lies wholly in the bucket, and the bucket's weight

    def effect(self, value: float) -> float:
        """What this value adds to the logit. It is shared between the powers of two on either side."""
        share = sum(weight * _share(value, at) for at, weight in self.buckets)
        return self.slope * scaled(self, value) + share


def _share(value: float, at: float) -> float:
    if not at:
        return float(not value)
    return max(0.0, min(2 * value / at - 1, 2 - value / at))


class Effects:
    def __init__(self, table: Table, model: Model) -> None:
        self._table, self._scalings = table.index, model.scalings
        self._weights = with_room(model.weights, table.width)
        self._columns = table.index.columns[: table.width]
        self._numerics = table.index.numerics[: len(model.scalings)]
        self._buckets: defaultdict[bytes, list[tuple[float, float]]] = defaultdict(list)
        buckets = self._weighted(Kind.BUCKET)
        for spelled, column in zip(spellings(self._table, buckets), buckets, strict=True):
            at = bucket_value(int(self._columns["bucket"][column]))
            self._buckets[spelled].append((at, float(self._weights[column])))

    @property
    def intercept(self) -> float:
        return float(self._weights[0])

    def categories(self) -> Iterator[list[tuple[Parts, float]]]:
        """In chunks, like the next. Those that weigh nothing are left out."""
        return map(self._categories, _chunks(self._weighted(Kind.CATEGORY)))

    def numbers(self) -> Iterator[list[Number]]:
        matters = (self._weights[self._numerics["column"]] != 0) | (self._numerics["bucketed"] != 0)
        return map(self._numbers, _chunks(np.flatnonzero(matters[1:]) + 1))

    def strongest(self, count: int) -> list[dict[str, Any]]:
        """By how far each moves the logit; for a number with buckets, over its usual values."""
        categories, numerics = self._weighted(Kind.CATEGORY), np.arange(1, len(self._numerics))
        bucketed = self._numerics["bucketed"][1:] != 0
        silenced = self._scalings["limit"][1:] == 0  # as a clock is
        plain, curved = numerics[~bucketed & ~silenced], numerics[bucketed]
        categories = categories[_largest(self._weights[categories], count)]
        plain = plain[_largest(self._weights[self._numerics["column"][plain]], count)]
        found = [
            *(_effect(name, "category", weight) for name, weight in self._categories(categories)),
            *(_effect(one.name, "number", one.slope, per=1 / one.gain) for one in self._numbers(plain)),
            *map(_curve, self._numbers(curved), self._numerics[curved]),
        ]
        return sorted((one for one in found if one["effect"]), key=lambda one: -abs(one["effect"]))[:count]

    def _weighted(self, kind: Kind) -> Array:
        return np.flatnonzero((self._columns["kind"] == kind) & (self._weights != 0))

    def _categories(self, columns: Array) -> list[tuple[Parts, float]]:
        return list(
            zip(map(parts, spellings(self._table, columns)), self._weights[columns].tolist(), strict=True)
        )

    def _numbers(self, numerics: Array) -> list[Number]:
        columns = self._numerics["column"][numerics]
        return [
            Number(parts(name), slope, center, gain, limit, sorted(self._buckets.get(name, [])) * bucketed)
            for name, slope, (center, gain, limit), bucketed in zip(
                spellings(self._table, columns),
                self._weights[columns].tolist(),
                self._scalings[["center", "gain", "limit"]][numerics].tolist(),
                (self._numerics["bucketed"][numerics] != 0).tolist(),
                strict=True,
            )
        ]


def _chunks(array: Array) -> Iterator[Array]:
    return (array[start : start + CHUNK] for start in range(0, len(array), CHUNK))


def _largest(weights: Array, count: int) -> Array:
    return (
        np.argpartition(-np.abs(weights), count)[:count] if count < len(weights) else np.arange(len(weights))
    )


def _effect(name: Parts, kind: str, effect: float, **details: Any) -> dict[str, Any]:
    return {"feature": feature(name), "kind": kind, "effect": effect, **details}


def _curve(number: Number, statistics: Any) -> dict[str, Any]:
    """The effect is the curve's whole rise, and negative if its top comes before its bottom."""
    mean, reach = statistics["mean"], 2 * np.sqrt(statistics["variance"])
    ends = np.clip([mean - reach, mean + reach], statistics["lowest"], statistics["highest"])
    curve = [(value, number.effect(value)) for value in np.linspace(ends[0], ends[1], CURVE_POINTS).tolist()]
    effects = [effect for _, effect in curve]
    low, high = min(effects), max(effects)
    rise = high - low if effects.index(low) <= effects.index(high) else low - high
    # A field that always holds the same value acts as a category does.
    return _effect(number.name, "number", rise if ends[0] < ends[1] else high, curve=curve)
