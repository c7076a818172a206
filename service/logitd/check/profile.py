"""Statistics of each field of a sample."""

from datetime import datetime
from functools import cached_property

import numpy as np

from logitd.check.auc import FieldCells, auc_by_magnitude, auc_by_value
from logitd.check.entries import DecodedSample
from logitd.compiled.jit import Array
from logitd.features.cells import time_units

KINDS = ("number", "category", "tags", "words")
NUMBER, CATEGORY, TAGS, WORDS = range(len(KINDS))
TIMES_TRIED = 50


class FieldProfile:
    """Counts, kinds and AUCs. Every public array has an element for each field."""

    def __init__(self, decoded: DecodedSample) -> None:
        self.decoded = decoded
        entries = decoded.entries
        examples = max(1, len(decoded.labels))
        keys, self._field = np.unique(entries.field, return_inverse=True)
        places, cell = np.unique(self._field * examples + entries.example, return_inverse=True)
        distinct, self._token = np.unique(entries.token, return_inverse=True)
        self.cells = FieldCells(places // examples, places % examples, cell, len(keys))
        self._entry_of_cell = _one_of_each(cell, len(places))
        self._numbers = entries.number[self._entry_of_cell]

        self.present = self._sum(self.cells.field)
        self.distinct = self._sum(self._field[_one_of_each(self._token, len(distinct))])
        self.with_positive = self._sum(self.cells.field, decoded.labels[self.cells.example])
        self._first_cell = np.cumsum(self.present) - self.present

    def __len__(self) -> int:
        return self.cells.fields

    def name(self, field: int) -> str:
        return self.decoded.name(self._entry_of_cell[self._first_cell[field]])

    def categories(self, field: int, most: int) -> list[str]:
        """The field's category in each of its first `most` examples. They are users' data."""
        first = self._first_cell[field]
        entries = self._entry_of_cell[first : first + min(most, self.present[field])]
        return [self.decoded.category(entry) for entry in entries]

    def values(self, field: int) -> tuple[Array, Array]:
        """For each example that has the field: its number or NaN, and a token that is the same for equal values."""
        cells = slice(self._first_cell[field], self._first_cell[field] + self.present[field])
        return self._numbers[cells], self._token[self._entry_of_cell[cells]]

    @cached_property
    def kinds(self) -> Array:
        """How many examples give the field as each of KINDS."""
        is_whole = self.decoded.entries.is_whole
        cell = self.cells.of_entry
        several = np.where(np.bincount(cell, ~is_whole) > 0, WORDS, TAGS)
        kind = np.where(np.isnan(self._numbers), np.where(np.bincount(cell) > 1, several, CATEGORY), NUMBER)
        counts = np.bincount(self.cells.field * len(KINDS) + kind, minlength=len(self) * len(KINDS))
        return counts.reshape(-1, len(KINDS))

    @cached_property
    def auc(self) -> Array:
        """How well each field alone predicts the label; NaN unless the sample has both labels."""
        labels = self.decoded.labels
        cells = self.cells
        numeric = ~np.isnan(self._numbers)
        if labels.all() or not labels.any():
            return np.full(len(self), np.nan)
        of_numbers = labels[cells.example[numeric]]
        by_magnitude = auc_by_magnitude(
            cells.field[numeric], self._numbers[numeric], of_numbers, labels, len(self)
        )
        auc: Array = np.maximum(by_magnitude, auc_by_value(cells, self._token, labels))
        return auc

    def sequential_share(self) -> Array:
        """The share of its values that are whole and above the one before, or as large as a Unix time."""
        numbers = self._numbers
        rises = (numbers > np.roll(numbers, 1)) & (numbers == np.floor(numbers))
        share: Array = self._sum(self.cells.field, rises | (abs(numbers) >= 1e9)) / self.present
        return share

    def is_time(self, field: int) -> bool:
        """Whether its first values are all Unix times of one unit, or all times in ISO 8601."""
        first = self._first_cell[field]
        numbers = self._numbers[first : first + min(TIMES_TRIED, self.present[field])]
        if not np.isnan(numbers).any():
            return bool(time_units(numbers).all(axis=0).any())
        try:
            return all(map(datetime.fromisoformat, self.categories(field, TIMES_TRIED)))
        except ValueError:
            return False

    def has_base64_lengths(self) -> Array:
        """Whether each of its values is a category whose length is a multiple of four."""
        lengths = np.diff(self.decoded.entries.spans[:, 2:]).ravel()
        has_base64_lengths: Array = self._sum(self._field, (lengths % 4 > 0) | (lengths == 0)) == 0
        return has_base64_lengths

    def _sum(self, fields: Array, weights: Array | None = None) -> Array:
        return np.bincount(fields, weights, len(self)).astype(np.int64)


def _one_of_each(groups: Array, count: int) -> Array:
    members = np.zeros(count, np.int64)
    members[groups] = np.arange(len(groups))
    return members
