"""A model's weights by feature: a category has one, and a number has a slope and perhaps buckets."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from logitd.compiled.jit import Array
from logitd.features.index import Kind
from logitd.features.names import Parts, display_name, parts
from logitd.features.scaling import bucket_value, scaled
from logitd.model.model import Model

CHUNK = 2**14  # features that are Python objects at one time
CURVE_POINTS = 12


class NumericFeature(NamedTuple):
    """All that a model does with one number. The export has these keys."""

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
    """Reads a whole model by feature, for `inspect` and `export`."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._weights = model.weights
        self._kinds = model.names.kinds[:]
        self._numerics = model.lookup.numerics
        self._scalings = model.lookup.scalings
        self._buckets: defaultdict[bytes, list[tuple[float, float]]] = defaultdict(list)
        buckets = self._weighted(Kind.BUCKET)
        found = zip(
            model.stored_names(buckets),
            model.names.buckets[buckets].tolist(),
            self._weights[buckets].tolist(),
            strict=True,
        )
        for name, bucket, weight in found:
            self._buckets[name].append((bucket_value(bucket), weight))

    @property
    def intercept(self) -> float:
        return float(self._weights[0])

    def categories(self) -> Iterator[list[tuple[Parts, float]]]:
        """The name and weight of each category that weighs anything, in chunks."""
        return map(self._categories, _chunks(self._weighted(Kind.CATEGORY)))

    def numbers(self) -> Iterator[list[NumericFeature]]:
        """Each number that has a slope or buckets, in chunks."""
        matters = (self._weights[self._numerics["column"]] != 0) | self._numerics["bucketed"]
        return map(self._numbers, _chunks(np.flatnonzero(matters[1:]) + 1))

    def strongest(self, count: int) -> list[dict[str, Any]]:
        """The features that move the logit furthest. A number with buckets is judged over its usual values."""
        categories = self._weighted(Kind.CATEGORY)
        numerics = np.arange(1, len(self._numerics))
        bucketed = self._numerics["bucketed"][1:]
        silenced = self._scalings["limit"][1:] == 0  # as a number that keeps rising is
        plain = numerics[~bucketed & ~silenced]
        curved = numerics[bucketed]
        categories = categories[_largest(self._weights[categories], count)]
        plain = plain[_largest(self._weights[self._numerics["column"][plain]], count)]
        found = [
            *(_effect(name, "category", weight) for name, weight in self._categories(categories)),
            *(_effect(one.name, "number", one.slope, per=1 / one.gain) for one in self._numbers(plain)),
            *map(_curve, self._numbers(curved), self._model.usual_values),
        ]
        return sorted((one for one in found if one["effect"]), key=lambda one: -abs(one["effect"]))[:count]

    def _weighted(self, kind: Kind) -> Array:
        return np.flatnonzero((self._kinds == kind) & (self._weights != 0))

    def _categories(self, columns: Array) -> list[tuple[Parts, float]]:
        return list(
            zip(map(parts, self._model.stored_names(columns)), self._weights[columns].tolist(), strict=True)
        )

    def _numbers(self, numerics: Array) -> list[NumericFeature]:
        columns = self._numerics["column"][numerics]
        return [
            NumericFeature(
                parts(name), slope, center, gain, limit, sorted(self._buckets.get(name, [])) * bucketed
            )
            for name, slope, (center, gain, limit), bucketed in zip(
                self._model.stored_names(columns),
                self._weights[columns].tolist(),
                self._scalings[["center", "gain", "limit"]][numerics].tolist(),
                self._numerics["bucketed"][numerics].tolist(),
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
    return {"feature": display_name(name), "kind": kind, "effect": effect, **details}


def _curve(number: NumericFeature, ends: tuple[float, float]) -> dict[str, Any]:
    """The effect is the curve's whole rise, and negative if its top comes before its bottom."""
    curve = [(value, number.effect(value)) for value in np.linspace(ends[0], ends[1], CURVE_POINTS).tolist()]
    effects = [effect for _, effect in curve]
    low, high = min(effects), max(effects)
    rise = high - low if effects.index(low) <= effects.index(high) else low - high
    # A field that always holds the same value acts as a category does.
    return _effect(number.name, "number", rise if ends[0] < ends[1] else high, curve=curve)
