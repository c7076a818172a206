"""The feature table: makes room for the kernels, drops features when full, and saves itself."""

from typing import NamedTuple

import numpy as np

from logitd import limits
from logitd.compiled.arrays import State, copied, kept, reserved, with_room
from logitd.compiled.jit import Array
from logitd.decode.examples import Examples
from logitd.features.encode import encode
from logitd.features.index import (
    CENSUS,
    COLUMN,
    FULLEST,
    SLOT,
    Index,
    Kind,
    fill_slots,
    mark_known,
    move_slots,
    read_last_seen,
)
from logitd.features.names import Name, close_gaps, name_of
from logitd.features.rows import INTERCEPT, Rows
from logitd.features.scaling import NUMERIC, SCALING

NAME_BYTES = 64  # for each feature, on average; longer names fill the table sooner
KEPT_SHARE = 0.75  # of a full table
_FEWEST_SLOTS = 2**14


class Survivors(NamedTuple):
    """Which of the columns, and which of the numeric features, stay."""

    columns: Array
    numerics: Array


class Table:
    def __init__(self, max_features: int, textbook: bool, state: State | None = None) -> None:
        state = state or _empty_state()
        self._name_room = NAME_BYTES * max_features + 4 * limits.NAME_BYTES
        self.index = Index(
            census=state["census"].copy(),
            slots=np.zeros(0, SLOT),
            columns=with_room(state["columns"], max_features + 1),
            names=with_room(state["names"], self._name_room),
            numerics=with_room(state["numerics"], max_features + 1),
            scalings=with_room(state["scalings"], max_features + 1),
            max_columns=max_features,
            textbook=textbook,
        )
        self._rebuild_slots(state["seen"])

    @property
    def width(self) -> int:
        """How many columns there are, the intercept's included."""
        return self._count("columns")

    @property
    def room(self) -> int:
        """How many columns there can ever be."""
        return len(self.index.columns)

    @property
    def scalings(self) -> Array:
        return self.index.scalings[: self._count("numerics")]

    @property
    def dropped(self) -> int:
        return self._count("dropped")

    @property
    def is_full(self) -> bool:
        return self._count("turned_away") > 0 or self.width > self.index.max_columns + 1

    def encode(self, examples: Examples, first: int, stop: int, rows: Rows) -> int:
        """Make rows of at least one of the examples first..stop, taking in what is new; returns how many."""
        while not (count := encode(self.index, None, examples, first, stop, rows)):
            self.add_slots()
        return count

    def add_slots(self) -> None:
        crowded = self.index.slots
        self._take_slots(2 * len(crowded))
        move_slots(crowded, self.index.slots)

    def look_up(self, examples: Examples, rows: Rows) -> None:
        """Make rows of all the examples from the features that are known, and learn nothing."""
        encode(self.index, self._marks, examples, 0, examples.size, rows)

    def knows(self, entries: Array) -> Array:
        known = np.zeros(len(entries), np.bool_)
        mark_known(self.index.slots, entries, known)
        return known

    def name(self, column: int) -> Name:
        return name_of(self.index, column)

    def examples_until_full(self) -> int:
        """A little more than it will take, at the pace since the last call."""
        census = self.index.census[0]
        examples, newcomers = int(census["examples"] - census["counted_from"]), int(census["newcomers"])
        census["counted_from"], census["newcomers"] = census["examples"], 0
        return int(1.05 * (self.index.max_columns + 1 - self.width) * examples / (newcomers or 1e-6))

    def drop_least_used(self) -> Survivors:
        """Drop the features seen once, then those least recently seen, until a quarter of the table is free."""
        index, seen = self.index, self._last_seen()
        keep = self._most_used(seen)
        survivors = Survivors(keep, keep[index.numerics["column"][: self._count("numerics")]])
        columns, names = copied(index.columns[: len(keep)]), reserved(self._name_room, np.uint8)
        close_gaps(index.names, columns, keep, names)
        numerics = kept(index.numerics, survivors.numerics)
        numerics["column"] = (np.cumsum(keep) - 1)[numerics["column"]]
        self.index = index._replace(
            columns=with_room(np.compress(keep, columns), self.room),
            names=names,
            numerics=numerics,
            scalings=kept(index.scalings, survivors.numerics),
        )
        census = index.census[0]
        census["dropped"] += len(keep) - keep.sum()
        census["columns"], census["numerics"], census["turned_away"] = keep.sum(), survivors.numerics.sum(), 0
        self._rebuild_slots(seen[keep])
        return survivors

    def state(self) -> State:
        """Columns and names are not copied: what is once written in those arrays never changes."""
        index, columns = self.index, self.index.columns[: self.width]
        return {
            "census": index.census.copy(),
            "columns": columns,
            "names": index.names[: columns["name_stop"][-1]],
            "seen": self._last_seen(),
            "numerics": copied(index.numerics[: self._count("numerics")]),
            "scalings": copied(self.scalings),
        }

    def _most_used(self, seen: Array) -> Array:
        columns = self.index.columns[: self.width]
        age = (np.uint32(self._count("examples") % 2**32) - seen).astype(np.int64)
        seen_once = (columns["born"] == seen) & (
            columns["kind"] != Kind.BUCKET
        )  # buckets are few, and return
        rank = age + (seen_once.astype(np.int64) << 32)
        rank[INTERCEPT] = -1
        order = np.argsort(rank, kind="stable")[: int(KEPT_SHARE * self.index.max_columns) + 1]
        name_bytes = np.cumsum(np.diff(columns["name_stop"], prepend=0)[order])
        keep = np.zeros(self.width, np.bool_)
        keep[order[name_bytes <= KEPT_SHARE * self._name_room]] = True
        return keep

    def _take_slots(self, count: int) -> None:
        self.index = self.index._replace(slots=reserved(count, SLOT, busy=count > _FEWEST_SLOTS))
        self._marks = reserved(count + 1, np.int64)

    def _rebuild_slots(self, seen: Array) -> None:
        self._take_slots(max(_FEWEST_SLOTS, 1 << int(self.width / FULLEST).bit_length()))
        fill_slots(self.index, seen)

    def _last_seen(self) -> Array:
        seen = np.zeros(self.width, np.uint32)
        read_last_seen(self.index, seen)
        return seen

    def _count(self, name: str) -> int:
        return int(self.index.census[name][0])


def _empty_state() -> State:
    census = np.zeros(1, CENSUS)
    census["columns"] = census["numerics"] = 1
    kinds = {"columns": COLUMN, "seen": np.uint32, "numerics": NUMERIC, "scalings": SCALING}
    firsts = {name: np.zeros(1, kind) for name, kind in kinds.items()}
    return {"census": census, "names": np.zeros(0, np.uint8), **firsts}
