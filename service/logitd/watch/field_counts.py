"""Counting the fields and values of a sample of the examples.

Each field has a row, and so has each object above it, under a name that ends in a dot. Row 0 is the example itself.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from logitd.compiled.arrays import Boxed, boxed, reserved_record
from logitd.compiled.jit import Array, Record, at, inline, kernel, pinned
from logitd.compiled.primitives import BLOCK
from logitd.decode.examples import Examples
from logitd.decode.keys import NO_KEY, key_of
from logitd.features.sampling import is_sampled

MOST_ROWS, MOST_CHILDREN, LONGEST_NAME = 4096, 1024, 120
DOT = ord(".")
# Numbers are counted in order of size, by half octaves on either side of zero. Categories follow, by their hash.
SMALLEST_OCTAVE, SIZES, CATEGORY_BINS = -20, 128, 32
ZERO_BIN = SIZES
FIRST_CATEGORY_BIN = 2 * SIZES + 1
BINS = FIRST_CATEGORY_BIN + CATEGORY_BINS

_ROW = np.dtype(
    [
        ("key", "u8"),
        *((count, "i8") for count in ("parent", "children", "length", "present", "steps", "ordered")),
        ("stamp", "i8"),  # the last example that had it ...
        ("number_stamp", "i8"),  # ... and as a number
        ("last_number", "f8"),
        ("last_category", "u8"),
        ("is_crowded", "?"),  # a child found no room
        ("name", "u1", (LONGEST_NAME,)),
        ("bins", "f4", (BINS,)),
    ],
    align=True,
)
_TABLE = np.dtype(
    [("size", "i8"), ("examples", "i8"), ("slots", "i4", (4 * MOST_ROWS,)), ("rows", _ROW, (MOST_ROWS,))]
)


class Count(NamedTuple):
    """One field in so many sampled examples."""

    examples: int
    present: int
    steps: int  # from one value to the next; `ordered` counts those that rose or stayed
    ordered: int
    bins: Array


class FieldCounts:
    def __init__(self) -> None:
        self._table = reserved_record(_TABLE)
        self._boxed = boxed(self._table)
        self.clear([])

    @property
    def examples(self) -> int:
        return int(self._table["examples"])

    @property
    def rows(self) -> Array:
        rows: Array = self._table["rows"][: self._table["size"]]
        return rows

    def names(self, rows: list[int]) -> list[str]:
        texts, lengths = self.rows["name"][rows], self.rows["length"][rows].tolist()
        return [
            text[:length].tobytes().decode(errors="replace")
            for text, length in zip(texts, lengths, strict=True)
        ]

    def counts(self, rows: list[int]) -> list[Count]:
        examples, found = self.examples, self.rows
        tallies = (found[name][rows].tolist() for name in ("present", "steps", "ordered"))
        return [
            Count(examples, *each) for each in zip(*tallies, found["bins"][rows].astype(float), strict=True)
        ]

    def clear(self, names: Iterable[str]) -> list[int]:
        """Start over, with a row for each of these names so that none is crowded out. Returns their rows."""
        self.rows.view(np.uint8)[:] = 0
        self._table["slots"] = 0
        self._table["size"], self._table["examples"] = 1, 0
        texts = [name.encode() for name in names]
        return [
            _add_name(self._boxed, np.frombuffer(text + bytes(BLOCK), np.uint8), len(text)) for text in texts
        ]

    def add(self, examples: Examples, first: int, stop: int, seen: int, period: float) -> None:
        """Count one in `period` of the examples first..stop, which follow `seen` others."""
        _add_examples(self._boxed, boxed(examples.decoded), boxed(examples.tree), first, stop, seen, period)


@inline
def _child(table: Record, parent: int, text: Array, start: int, stop: int) -> int:
    """The row of this name, which is added if it is new; 0 if there is no room."""
    key = key_of(NO_KEY, text, start, stop)
    slot = np.int64(key >> np.uint64(32)) % len(table.slots)
    while table.slots[at(slot)]:
        if table.rows[at(table.slots[at(slot)])].key == key:
            return int(table.slots[at(slot)])
        slot = (slot + 1) % len(table.slots)
    above = table.rows[at(parent)]
    if table.size == MOST_ROWS or above.children == MOST_CHILDREN or stop - start > LONGEST_NAME:
        above.is_crowded |= stop - start <= LONGEST_NAME
        return 0
    above.children += 1
    row = table.rows[at(table.size)]
    row.key = key
    row.parent = parent
    row.length = stop - start
    for index in range(stop - start):
        row.name[at(index)] = text[at(start + index)]
    table.slots[at(slot)] = table.size
    table.size += 1
    return int(table.size - 1)


@inline
def _part_stop(text: Array, index: int, stop: int) -> int:
    """After the next dot, or at the end."""
    index += 1
    while index < stop and text[at(index - 1)] != DOT:
        index += 1
    return index


@kernel
def _add_name(table: Boxed, text: Array, length: int) -> int:
    row = index = 0
    while index < length:
        index = _part_stop(text, index, length)
        row = _child(table[0], row, text, 0, index)
    return row


@inline
def _number_bin(number: float) -> int:
    if number == 0:
        return ZERO_BIN
    size = 1 + int(min(max(2 * (np.log2(abs(number)) - SMALLEST_OCTAVE), 0), SIZES - 1))
    return ZERO_BIN + size if number > 0 else ZERO_BIN - size


@inline
def _count(row: Record, stamp: int, place: Any, number: float, category: np.uint64) -> None:
    """A whole number comes as a category too, after all numbers. That is left out."""
    is_number = place < FIRST_CATEGORY_BIN
    if is_number:
        row.number_stamp = stamp
    elif row.number_stamp == stamp:
        return
    row.bins[at(place)] += 1
    if row.stamp != stamp:
        row.stamp = stamp
        row.present += 1
        if place != ZERO_BIN:
            row.steps += 1
            row.ordered += number >= row.last_number if is_number else category == row.last_category
            row.last_number = number
            row.last_category = category


@inline
def _count_entry(table: Record, tree: Record, entries: Record, entry: int, is_number: bool) -> None:
    name = entries.names[at(entry)]
    category = entries.keys[at(entry)]
    number = entries.values[at(entry)] if is_number else 0.0
    if name.partner or np.isnan(number):
        return
    place = (
        _number_bin(number)
        if is_number
        else FIRST_CATEGORY_BIN + np.int64(category >> np.uint64(32)) % CATEGORY_BINS
    )
    field = tree.fields[at(name.field)]
    row, index = 0, int(field.name_start)
    while True:
        _count(table.rows[at(row)], table.examples, place, number, category)
        if index == field.path_stop:
            return
        index = _part_stop(tree.paths, index, field.path_stop)
        row = _child(table, row, tree.paths, field.name_start, index)
        if not row:
            return


@pinned
@kernel
def _add_examples(
    table: Boxed, decoded: Boxed, tree: Boxed, first: int, stop: int, seen: int, period: float
) -> None:
    source = decoded[0]
    for example in range(first, stop):
        if is_sampled(seen + example - first, period):
            table[0].examples += 1
            before, head = source.heads[at(example)], source.heads[at(example + 1)]
            for entry in range(before.numbers_stop, head.numbers_stop):
                _count_entry(table[0], tree[0], source.numbers, entry, True)
            for entry in range(before.categories_stop, head.categories_stop):
                _count_entry(table[0], tree[0], source.categories, entry, False)
