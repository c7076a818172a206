"""The names of features. These hold users' data. `watch.naming` decides what a metric or a log may show."""

import re
from typing import Any, NamedTuple, Protocol

import numpy as np

from logitd.compiled.jit import Array, at, kernel
from logitd.compiled.primitives import BLOCK
from logitd.decode.keys import NO_KEY, key_of
from logitd.features.cells import Cut, describe

Parts = list[list[str]]  # [field] or [field, category]; one for each side of a crossed feature
# UTF-8 never holds these bytes, so they can part the pieces of a stored name. A cell is its cut, its level and
# its number, in decimal.
BEFORE_VALUE, BEFORE_PARTNER, BEFORE_CELL = 0xFF, 0xFE, 0xFD
_BEFORE_VALUE = bytes([BEFORE_VALUE])
_BEFORE_PARTNER = bytes([BEFORE_PARTNER])
_CELL = re.compile(rb"(.*)%c([1-5]) (-?\d+) (-?\d+)" % BEFORE_CELL, re.DOTALL)
_CHUNK = 2**16  # names


class Indexed(Protocol):
    """An array, or something that gives parts of one."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: Any, /) -> Any: ...


class KnownFields:
    """The fields of the columns before some width. They are kept, since finding them is slow."""

    def __init__(self) -> None:
        # The width, the fields' sorted keys, and a column of each. Threads replace all three at once.
        self.found = (1, np.zeros(0, np.uint64), np.zeros(0, np.int64))


class FeatureNames(NamedTuple):
    """The name and kind of each column. The arrays may be a feature table's, since it only adds to them."""

    text: Indexed
    stops: Indexed  # of each name in the text; the intercept has none
    kinds: Indexed
    buckets: Indexed
    fields: KnownFields

    def stored(self, columns: Array) -> list[bytes]:
        """The names of these columns, for `parts`. A number's slope and buckets share one."""
        spans = zip(self.stops[columns - 1].tolist(), self.stops[columns].tolist(), strict=True)
        return [self.text[start:stop].tobytes() for start, stop in spans]

    def field_keys(self) -> Array:
        """The sorted keys of the fields that have a feature here."""
        return self._find_fields()[0]

    def has_fields(self, keys: Array) -> Array:
        """For each field's key, whether any feature here belongs to that field."""
        known = self.field_keys()
        return np.asarray(known.searchsorted(keys, "right") > known.searchsorted(keys))

    def field_names(self) -> list[str]:
        """The names of those fields."""
        return list(dict.fromkeys(parts(name)[0][0] for name in self.stored(np.sort(self._find_fields()[1]))))

    @property
    def field_keys_so_far(self) -> Array:
        """Those that `field_keys` has found before. This takes no time."""
        return self.fields.found[1]

    @property
    def has_found_all_fields(self) -> bool:
        return self.fields.found[0] >= len(self.stops)

    @property
    def are_fields_at_hand(self) -> bool:
        """Whether the fields can be had with little work."""
        return len(self.stops) - self.fields.found[0] < _CHUNK

    def _find_fields(self) -> tuple[Array, Array]:
        width, keys, columns = self.fields.found
        if width < len(self.stops):
            firsts = range(width, len(self.stops), _CHUNK)
            new = [np.unique(self._field_keys(first), return_index=True) for first in firsts]
            keys, kept = np.unique(np.concatenate([keys, *(found for found, _ in new)]), return_index=True)
            places = (first + place for first, (_, place) in zip(firsts, new, strict=True))
            columns = np.concatenate([columns, *places])[kept]
            self.fields.found = (len(self.stops), keys, columns)
        return keys, columns

    def _field_keys(self, first: int) -> Array:
        stops = self.stops[first - 1 : first + _CHUNK]
        text = np.append(self.text[stops[0] : stops[-1]], np.zeros(BLOCK, np.uint8))
        keys = np.zeros(len(stops) - 1, np.uint64)
        _find_field_keys(text, stops - stops[0], keys)
        return keys


class Cell(NamedTuple):
    """One side of a derived feature, or a point of a grid."""

    owner: bytes  # the stored name of the field
    cut: Cut
    level: int
    value: int | str


def parts(stored: bytes) -> Parts:
    """The pieces of a stored name. A cell is described in words."""
    return [_pieces(part) for part in stored.split(_BEFORE_PARTNER)]


def cells(stored: bytes) -> list[Cell]:
    """The sides of a derived feature."""
    return list(map(cell_in, stored.split(_BEFORE_PARTNER)))


def cell_in(stored: bytes) -> Cell:
    """The point of a grid, or the one side of a derived feature, that has this name."""
    if cell := _CELL.fullmatch(stored):
        return Cell(cell[1], Cut(int(cell[2])), int(cell[3]), int(cell[4]))
    field, _, category = stored.partition(_BEFORE_VALUE)
    return Cell(field, Cut.CATEGORY, 0, category.decode(errors="replace"))


def without_values(stored: bytes) -> bytes:
    """The name of a category's field, or of its two crossed fields."""
    return _BEFORE_PARTNER.join(part.partition(_BEFORE_VALUE)[0] for part in stored.split(_BEFORE_PARTNER))


def _pieces(part: bytes) -> list[str]:
    field, cut, level, value = cell_in(part)
    if isinstance(value, int):
        return [field.decode(errors="replace"), describe(cut, level, value)]
    return [field.decode(errors="replace"), value] if value else [field.decode(errors="replace")]


def display_name(name: Parts) -> str:
    """Such as `age`, `country=de` or `country=de × age`."""
    return " × ".join(map("=".join, name))


@kernel
def _find_field_keys(text: Array, bounds: Array, keys: Array) -> None:
    for number in range(len(keys)):
        end = bounds[number]
        while end < bounds[number + 1] and text[at(end)] < BEFORE_CELL:
            end += 1
        keys[number] = key_of(NO_KEY, text, bounds[number], end)
