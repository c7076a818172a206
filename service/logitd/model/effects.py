"""A model's weights by feature: a category has one, and a number has a slope and perhaps buckets and a grid."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from logitd.compiled.jit import Array
from logitd.features.cells import Cut, start_of
from logitd.features.index import Kind
from logitd.features.names import Cell, Parts, cell_in, cells, parts
from logitd.features.scaling import is_within_grid, scaled
from logitd.features.slots import targets_of
from logitd.features.terms import field_names, sides_of
from logitd.model.model import Model

CHUNK = 2**14  # features that are Python objects at one time

Points = list[tuple[float, float]]  # a value that lies wholly in a bucket or on a point, and the weight there
Sides = tuple[
    tuple[bytes, Cut, int], ...
]  # of a derived term: each field's stored name, its cut and its level


class NumericFeature(NamedTuple):
    """All that a model does with one number. The export has these keys."""

    name: Parts
    slope: float
    center: float
    gain: float
    limit: float
    buckets: Points
    grid_step: float | None
    grid: Points
    zero: Literal["counts", "skipped", "implied"]

    def effect(self, value: float) -> float:
        """What this value adds to the logit."""
        if self.zero == "skipped" and not value:
            return 0.0
        if self.grid_step and is_within_grid(self, value):
            shares = (weight * max(0.0, 1 - abs(value - at) / self.grid_step) for at, weight in self.grid)
        else:
            shares = (weight * _share(value, at) for at, weight in self.buckets)
        return self.slope * scaled(self, value) + sum(shares)


class DerivedFeature(NamedTuple):
    """One cell of a time, or of a cross that was found."""

    name: Parts
    term: int  # its place in `Effects.derived_terms`
    cells: list[Cell]
    weight: float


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
        layout = model.lookup.layout
        self._implied = set(targets_of(model.lookup.slots, layout.terms["key"][layout.implied]).tolist())
        names = field_names(layout)
        self.derived_terms: list[Sides] = [
            tuple((names[field], cut, level) for field, cut, level in sides_of(term))
            for term in layout.terms[layout.derived]
        ]
        self._term_places = {sides: place for place, sides in enumerate(self.derived_terms)}

        self._buckets: defaultdict[bytes, Points] = defaultdict(list)
        buckets = self.weighted(Kind.BUCKET)
        for (name, weight), bucket in zip(
            self._named(buckets), model.names.buckets[buckets].tolist(), strict=True
        ):
            self._buckets[name].append((start_of(Cut.OCTAVE, 0, bucket), weight))
        self._grids: defaultdict[tuple[bytes, int], Points] = defaultdict(list)
        for name, weight in self._named(self.weighted(Kind.GRID)):
            owner, cut, level, point = cell_in(name)
            self._grids[owner, level].append((start_of(cut, level, int(point)), weight))

    @property
    def intercept(self) -> float:
        return float(self._weights[0])

    def weighted(self, kind: Kind) -> Array:
        """The columns of this kind that weigh anything."""
        return np.flatnonzero((self._kinds == kind) & (self._weights != 0))

    def all_categories(self) -> Iterator[list[tuple[Parts, float]]]:
        """Each category that weighs anything, in chunks."""
        return map(self.categories, _chunks(self.weighted(Kind.CATEGORY)))

    def all_numbers(self) -> Iterator[list[NumericFeature]]:
        """Each number that has a slope or buckets, in chunks."""
        matters = (self._weights[self._numerics["column"]] != 0) | self._scalings["bucketed"]
        return map(self.numbers, _chunks(np.flatnonzero(matters[1:]) + 1))

    def all_derived(self) -> Iterator[list[DerivedFeature]]:
        """Each derived feature that weighs anything, in chunks."""
        return (list(filter(None, self.derived(chunk))) for chunk in _chunks(self.weighted(Kind.DERIVED)))

    def categories(self, columns: Array) -> list[tuple[Parts, float]]:
        """The name and the weight of each of these."""
        return [(parts(name), weight) for name, weight in self._named(columns)]

    def derived(self, columns: Array) -> Iterator[DerivedFeature | None]:
        """Each of these; None for one whose term has been dropped, since no example has it any more."""
        for name, weight in self._named(columns):
            own = cells(name)
            term = self._term_places.get(tuple(cell[:3] for cell in own))
            yield None if term is None else DerivedFeature(parts(name), term, own, weight)

    def numbers(self, numerics: Array) -> list[NumericFeature]:
        """Each of these numeric features."""
        named = self._named(self._numerics["column"][numerics])
        fields = ["center", "gain", "limit", "grid_level", "has_grid", "bucketed", "skips_zero"]
        return [
            NumericFeature(
                parts(name),
                slope,
                center,
                gain,
                limit,
                buckets=sorted(self._buckets.get(name, [])) if bucketed else [],
                grid_step=2.0**level if has_grid else None,
                grid=sorted(self._grids.get((name, level), [])) if has_grid else [],
                zero="implied" if numeric in self._implied else "skipped" if skips_zero else "counts",
            )
            for numeric, (name, slope), (center, gain, limit, level, has_grid, bucketed, skips_zero) in zip(
                numerics.tolist(), named, self._scalings[fields][numerics].tolist(), strict=True
            )
        ]

    def _named(self, columns: Array) -> Iterator[tuple[bytes, float]]:
        return zip(self._model.names.stored(columns), self._weights[columns].tolist(), strict=True)


def _chunks(array: Array) -> Iterator[Array]:
    return (array[start : start + CHUNK] for start in range(0, len(array), CHUNK))
