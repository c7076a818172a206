"""The feature table: makes room for the kernels, drops features when full, and saves itself."""

from typing import NamedTuple

import numpy as np

from logitd import limits
from logitd.compiled.arrays import Boxed, Copier, State, boxed, keep_only, reserved, with_room
from logitd.compiled.jit import Array
from logitd.decode.examples import Examples
from logitd.features.dropping import most_used, pack
from logitd.features.encode import encode
from logitd.features.index import CENSUS, COLUMN, Index, fill_slots, mark_known, read_last_seen
from logitd.features.rows import Rows
from logitd.features.scaling import NUMERIC, SCALING
from logitd.features.slots import FULLEST, SLOT, spread_slots

NAME_BYTES = 64  # for each feature, on average; longer names fill the table sooner
KEPT_SHARE = 0.75  # of a full table
_FEWEST_SLOTS = 2**16


class Survivors(NamedTuple):
    """Which of the columns, and which of the numeric features, stay."""

    columns: Array
    numerics: Array


class Table:
    def __init__(self, max_features: int, textbook: bool, state: State | None = None) -> None:
        state = state or _empty_state()
        self._name_room = NAME_BYTES * max_features + 4 * limits.NAME_BYTES
        # A restart may have lowered the limit.
        self._slot_room = reserved(_slots_for(max(max_features + 1, len(state["columns"]))), SLOT)
        self._marks = reserved(len(self._slot_room) + 1, np.int64)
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
        while not (count := encode(self.index, None, _boxes(examples, rows), first, stop)):
            self.add_slots()
        return count

    def add_slots(self) -> None:
        self._take_slots(2 * len(self.index.slots))
        spread_slots(self.index.slots)

    def look_up(self, examples: Examples, rows: Rows) -> None:
        """Make rows of all the examples from the features that are known, and learn nothing."""
        encode(self.index, self._marks, _boxes(examples, rows), 0, examples.size)

    def knows(self, keys: Array) -> Array:
        known = np.zeros(len(keys), np.bool_)
        mark_known(self.index.slots, keys, known)
        return known

    def examples_until_full(self) -> int:
        """A little more than it will take, at the pace since the last call."""
        census = self.index.census[0]
        examples, newcomers = int(census["examples"] - census["counted_from"]), int(census["newcomers"])
        census["counted_from"], census["newcomers"] = census["examples"], 0
        return int(1.05 * (self.index.max_columns + 1 - self.width) * examples / (newcomers or 1e-6))

    def drop_least_used(self) -> Survivors:
        """Until a quarter of the table is free."""
        index, seen, census = self.index, self._last_seen(), self.index.census[0]
        most, name_bytes = int(KEPT_SHARE * index.max_columns) + 1, int(KEPT_SHARE * self._name_room)
        keep = most_used(index.columns[: self.width], seen, self._count("examples"), most, name_bytes)
        survivors = Survivors(keep, keep[index.numerics["column"][: self._count("numerics")]])

        self.index = index._replace(
            columns=reserved(self.room, COLUMN), names=reserved(self._name_room, np.uint8)
        )
        pack(index.columns, index.names, keep, self.index.columns, self.index.names)
        keep_only(index.numerics, survivors.numerics)
        keep_only(index.scalings, survivors.numerics)
        census["columns"], census["numerics"] = map(np.count_nonzero, survivors)
        census["dropped"], census["turned_away"] = census["dropped"] + len(keep) - self.width, 0
        self._rebuild_slots(seen[keep])
        return survivors

    def state(self, copy: Copier) -> State:
        """Columns and names are not copied: what is once written in those arrays never changes."""
        index, columns = self.index, self.index.columns[: self.width]
        return {
            "census": index.census.copy(),
            "columns": columns,
            "names": index.names[: columns["name_stop"][-1]],
            "seen": self._last_seen(),
            "numerics": copy(index.numerics[: self._count("numerics")]),
            "scalings": copy(self.scalings),
        }

    def _take_slots(self, count: int) -> None:
        self.index = self.index._replace(slots=self._slot_room[:count])

    def _rebuild_slots(self, seen: Array) -> None:
        self.index.slots.view(np.uint8).fill(0)
        self._take_slots(_slots_for(self.width))
        fill_slots(self.index, seen)

    def _last_seen(self) -> Array:
        seen = np.zeros(self.width, np.uint32)
        read_last_seen(self.index, seen)
        return seen

    def _count(self, name: str) -> int:
        return int(self.index.census[name][0])


def _boxes(examples: Examples, rows: Rows) -> tuple[Boxed, Boxed, Boxed]:
    return boxed(examples.decoded), boxed(examples.tree), boxed(rows)


def _slots_for(columns: int) -> int:
    return max(_FEWEST_SLOTS, 1 << int(columns / FULLEST).bit_length())


def _empty_state() -> State:
    census = np.zeros(1, CENSUS)
    census["columns"] = census["numerics"] = 1
    kinds = {"columns": COLUMN, "seen": np.uint32, "numerics": NUMERIC, "scalings": SCALING}
    firsts = {name: np.zeros(1, kind) for name, kind in kinds.items()}
    return {"census": census, "names": np.zeros(0, np.uint8), **firsts}
