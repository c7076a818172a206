"""A model's terms: its common fields, and the families of features that are derived from them.

A derived term cuts one to three fields into cells, and has a feature for each combination that occurs. With one
field it is a time's hour, weekday or date; with more it is a cross that the search has found.
"""

from enum import IntEnum
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from logitd.compiled.arrays import State, copied, restored
from logitd.compiled.jit import Array, Record, at, inline, kernel
from logitd.compiled.primitives import rarely
from logitd.decode.keys import NO_KEY, Key, joined
from logitd.features.cells import Cut
from logitd.features.slots import home

MOST_TERMS = 2**14
MOST_SIDES = 3
MOST_DERIVED = 128
BIAS, OTHER_FIELDS, FIRST_TERM = range(3)  # the intercept's term, and that of all fields that are not common
_SLOTS_PER_TERM = 16


class Part(IntEnum):
    """A term's features fall into these groups, and each group has a step size of its own."""

    SLOPE = 0
    BUCKETS = 1
    GRID = 2
    CATEGORIES = 3


PARTS = len(Part)
MOST_GROUPS = PARTS * MOST_TERMS

TERM = np.dtype(
    [
        ("key", "u8"),  # zero where the number is free
        ("name_length", "u4"),  # of a field
        # For each side of a derived term: the field's term, and how it is cut.
        ("fields", "u2", (MOST_SIDES,)),
        ("levels", "i2", (MOST_SIDES,)),
        ("cuts", "u1", (MOST_SIDES,)),
        ("sides", "u1"),  # none for a field
        ("crossed", "?"),  # two fields of a --cross, from which nothing more is derived
        ("sparse", "?"),  # a vector's coordinate
        ("implied", "?"),  # ... that is centred, so that it is given the value zero where it is left out
        ("closed", "?"),  # its categories do not come again, so hardly any are admitted
        ("is_time", "?"),
    ]
)


class Side(NamedTuple):
    """One field of a derived term."""

    field: int
    cut: Cut
    level: int = 0


class Layout(NamedTuple):
    """The terms at one time. Nothing changes it, so models may share one with the table."""

    terms: Array
    slots: Array  # a hash table of the fields' terms
    implied: Array  # this and the next list terms by number
    derived: Array
    names: Array  # of the fields, joined


@inline
def term_of(layout: Layout, key: Key) -> int:
    """The term of the field with this key."""
    return int(layout.slots[at(_place(layout.terms, layout.slots, key))])


@inline
def group_of(term: int, part: int) -> int:
    """The number of a group of features."""
    return PARTS * term + part


@inline
def _place(terms: Array, slots: Array, key: Key) -> int:
    place = home(slots, key)
    while rarely((terms[slots[at(place)]].key != key) & (slots[at(place)] != OTHER_FIELDS)):
        place = 0 if place + 1 == len(slots) else place + 1
    return place


@kernel
def _fill_slots(terms: Array, slots: Array) -> None:
    for number in range(FIRST_TERM, len(terms)):
        if terms[number].key and not terms[number].sides:
            slots[_place(terms, slots, terms[number].key)] = number


@kernel
def _derived_key(terms: Array, derived: Array) -> Key:
    key = NO_KEY
    for side in range(derived[0].sides):
        key = joined(key, terms[derived[0].fields[side]].key)
        key = joined(key, derived[0].levels[side] * 256 + derived[0].cuts[side])
    return key


def layout_of(terms: Array, names: Array) -> Layout:
    """With all that follows from the terms."""
    slots = np.full(_SLOTS_PER_TERM * len(terms), OTHER_FIELDS, np.uint16)
    _fill_slots(terms, slots)
    return Layout(terms, slots, np.flatnonzero(terms["implied"]), np.flatnonzero(terms["sides"]), names)


def restored_layout(state: State) -> Layout:
    """From `layout_state`. With no state, there are only the two fixed terms."""
    if "terms" not in state:
        return layout_of(np.zeros(FIRST_TERM, TERM), np.zeros(0, np.uint8))
    return layout_of(restored(state["terms"], TERM), np.array(state["term_names"], np.uint8))


def layout_state(layout: Layout) -> State:
    """What a checkpoint holds of it."""
    return {"terms": layout.terms, "term_names": layout.names}


def field_names(layout: Layout) -> list[bytes]:
    """The stored name of each term that is a field, by number."""
    text = layout.names.tobytes()
    bounds = accumulate(layout.terms["name_length"].tolist(), initial=0)
    return [text[start:stop] for start, stop in pairwise(bounds)]


def sides_of(term: Record) -> list[Side]:
    """None for a field."""
    parts = zip(
        term["fields"].tolist(), map(Cut, term["cuts"].tolist()), term["levels"].tolist(), strict=True
    )
    return list(map(Side._make, parts))[: term["sides"]]


class Draft:
    """The next layout, while a review changes it."""

    def __init__(self, layout: Layout) -> None:
        self._former = layout
        self.terms = copied(layout.terms)
        self._names: dict[int, bytes] = {}
        self.added: list[int] = []

    @property
    def fields(self) -> Array:
        """The numbers of the terms that are fields."""
        return np.flatnonzero((self.terms["key"] != NO_KEY) & (self.terms["sides"] == 0))

    def derived(self, sides: list[Side]) -> Array:
        """A term with these sides, not yet added. Its key does not depend on their order."""
        term = np.zeros(1, TERM)
        ordered = sorted(sides, key=lambda side: (self.terms["key"][side.field], side.cut, side.level))
        term["sides"] = len(sides)
        for name, values in zip(("fields", "cuts", "levels"), zip(*ordered, strict=True), strict=True):
            term[name][0, : len(sides)] = values
        term["key"] = _derived_key(self.terms, term)
        return term

    def add(self, new: Array, names: list[bytes]) -> None:
        """Give the lowest free numbers to these terms, as far as there is room."""
        free = FIRST_TERM + np.flatnonzero(self.terms["key"][FIRST_TERM:] == NO_KEY)
        numbers = np.append(free, np.arange(len(self.terms), min(len(self.terms) + len(new), MOST_TERMS)))
        numbers = numbers[: len(new)]
        self.terms = np.append(self.terms, np.zeros(np.count_nonzero(numbers >= len(self.terms)), TERM))
        self.terms[numbers] = new[: len(numbers)]
        self.terms["name_length"][numbers] = [len(name) for name in names[: len(numbers)]]
        self._names |= zip(numbers.tolist(), names, strict=False)
        self.added += numbers.tolist()

    def drop(self, numbers: Array) -> None:
        """Free these terms' numbers, and those of the terms that are derived from them."""
        if len(numbers):
            self.drop_derived(numbers)
            self.terms[numbers] = np.zeros(1, TERM)
            self._names |= dict.fromkeys(numbers.tolist(), b"")

    def drop_derived(self, fields: Array) -> None:
        """Drop the terms that have one of these fields as a side."""
        self.drop(np.flatnonzero(np.isin(self.terms["fields"], fields).any(axis=1)))

    def layout(self) -> Layout:
        """The former one itself, if nothing has changed."""
        if self.terms.tobytes() == self._former.terms.tobytes():
            return self._former
        names = dict(enumerate(field_names(self._former))) | self._names
        joined_names = b"".join(names[number] for number in range(len(self.terms)))
        return layout_of(self.terms, np.frombuffer(bytearray(joined_names), np.uint8))
