"""The feature table of a model that is learning: it grows, evicts features when full, and saves itself."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np

from logitd import limits
from logitd.compiled.arrays import (
    Copier,
    State,
    boxed,
    copied,
    keep_only,
    prefixed,
    quick_fields,
    reserved,
    restored,
    under,
)
from logitd.compiled.jit import Array
from logitd.decode.examples import Examples
from logitd.features.encode import MAX_LOAD, encode_new
from logitd.features.eviction import most_used, pack, read_last_seen
from logitd.features.ids import close_ids
from logitd.features.index import COLUMN, COUNTS, SLOT, Index, Kind, Lookup
from logitd.features.names import FeatureNames, KnownFields
from logitd.features.review import clear_tallies, review_fields
from logitd.features.rows import Rows
from logitd.features.scaling import SCALING, STATISTICS
from logitd.features.search import is_search_due, score_pairs, search
from logitd.features.slots import fill_slots, rehash
from logitd.features.survey import restored_survey, survey_state
from logitd.features.terms import Draft, Layout, layout_state, restored_layout
from logitd.features.transfer import NewColumns, append_columns, note_seen, remove_keys

NAME_BYTES = 64  # for each feature, on average; longer names fill the table sooner
KEPT_SHARE = 0.75  # of a full table
_FEWEST_SLOTS = 2**16

# Surrounds long work that only reads the model, so that a worker can let other threads read it meanwhile.
Unlocked = Callable[[], AbstractContextManager[None]]


class Kept(NamedTuple):
    """Which of the columns, and which of the numeric features, stay after an eviction."""

    columns: Array
    numerics: Array


class FeatureTable:
    """Gives each feature a column and a name, and decides which features each field gives."""

    def __init__(self, max_features: int, textbook: bool, state: State | None = None) -> None:
        state = state or _empty_state()
        self._name_room = NAME_BYTES * max_features + 4 * limits.NAME_BYTES
        counts = restored(state["counts"], COUNTS)
        self.survey = restored_survey(under("survey", state), int(counts["examples"][0]), textbook)
        self._survey_counts = quick_fields(self.survey["counts"])
        self._index = Index(
            slots=np.zeros(0, SLOT),
            numerics=restored(state["numerics"], STATISTICS, max_features + 1),
            scalings=restored(state["scalings"], SCALING, max_features + 1),
            layout=restored_layout(state),
            counts=counts,
            columns=restored(state["columns"], COLUMN, max_features + 1),
            names=restored(state["names"], np.uint8, self._name_room),
            survey=boxed(self.survey),
            max_columns=max_features,
            textbook=textbook,
        )
        self._counts = quick_fields(counts)
        self._known_fields = KnownFields()
        self._rebuild_slots(state["last_seen"])

    @property
    def examples(self) -> int:
        """How many it has encoded for learning."""
        return self._count("examples")

    @property
    def width(self) -> int:
        """How many columns there are, the intercept's included."""
        return self._count("columns")

    @property
    def room(self) -> int:
        """How many columns there can ever be. It is above the limit if a restart has lowered that."""
        return len(self._index.columns)

    @property
    def scalings(self) -> Array:
        """The present scaling of each numeric feature. Learning changes them in place."""
        return self._index.scalings[: self._count("numerics")]

    @property
    def numerics(self) -> Array:
        """The statistics of each numeric feature, in the order of their columns."""
        return self._index.numerics[: self._count("numerics")]

    @property
    def layout(self) -> Layout:
        """The present terms."""
        return self._index.layout

    @property
    def review_at(self) -> int:
        """The example count at which `review` is next due."""
        return int(self._survey_counts["review_at"][0])

    @property
    def evicted(self) -> int:
        """How many features were evicted in the model's whole life."""
        return self._count("evicted")

    @property
    def is_full(self) -> bool:
        """Whether a feature was refused, or a restart lowered the limit: it is time to evict."""
        return self._count("refused") > 0 or self.width > self._index.max_columns + 1

    def encode(self, examples: Examples, first: int, stop: int, rows: Rows, unlocked: Unlocked) -> int:
        """Make rows of at least one of the examples first..stop, admitting new features; returns how many."""
        while not (count := encode_new(self._index, examples, first, stop, rows)):
            with unlocked():
                self.add_slots()
        return count

    def review(
        self, effects: Array, max_crosses: int, were_unseen: bool, seen_share: float, unlocked: Unlocked
    ) -> list[int]:
        """Renew the terms and scalings, given how far each term moves the logit. Returns the terms added.

        Examples that were learned before say nothing of which ids come again, or of which crosses would help.
        """
        found = None
        if were_unseen and is_search_due(self.survey, max_crosses, self.examples):
            with unlocked():
                found = score_pairs(self.survey)
        draft = Draft(self.layout)
        if were_unseen:
            close_ids(self.survey, draft, self.examples)
        moments = review_fields(self._index, self.survey, self.names(), draft, self.examples)
        if were_unseen:
            search(self.survey, draft, found, moments, effects, max_crosses, self.examples, seen_share)
        clear_tallies(self.survey, draft.added, self.examples)
        self._index = self._index._replace(layout=draft.layout())
        return draft.added

    def lookup(self, scalings: Array, layout: Layout) -> Lookup:
        """The present features, with the scalings and the terms of this or an earlier time."""
        return Lookup(self._index.slots, self._index.numerics, scalings, layout)

    def names(self) -> FeatureNames:
        """The names of the present columns. They stay valid whatever is learned or evicted later."""
        columns = self._index.columns[: self.width]
        return FeatureNames(
            self._index.names, columns["name_stop"], columns["kind"], columns["bucket"], self._known_fields
        )

    def add_slots(self) -> None:
        """Double the hash table. Others may read the old one meanwhile."""
        larger = reserved(2 * len(self._index.slots), SLOT, busy=True)
        rehash(self._index.slots, larger)
        self._index = self._index._replace(slots=larger)

    def examples_until_full(self) -> int:
        """A little more than it will take, at the rate of new features since the last call."""
        examples = self.examples - self._count("new_since")
        new_features = self._count("new_features")
        self._set_counts(new_since=self.examples, new_features=0)
        return int(1.05 * (self._index.max_columns + 1 - self.width) * examples / (new_features or 1e-6))

    def evict(self, keep: Array | None = None) -> Kept:
        """Drop the least used features, until a quarter of the table is free; or all that `keep` does not mark."""
        index = self._index
        last_seen = self._last_seen()
        most = int(KEPT_SHARE * index.max_columns) + 1
        name_bytes = int(KEPT_SHARE * self._name_room)
        if keep is None:
            keep = most_used(index.columns[: self.width], last_seen, self.examples, most, name_bytes)
        kept = Kept(keep, keep[self.numerics["column"]])

        # Columns and names go into new arrays, since models and checkpoints may still be reading the old ones.
        self._index = index._replace(
            columns=reserved(self.room, COLUMN), names=reserved(self._name_room, np.uint8)
        )
        self._known_fields = KnownFields()
        pack(index.columns, index.names, keep, self._index.columns, self._index.names)
        keep_only(index.numerics, kept.numerics)
        keep_only(index.scalings, kept.numerics)
        columns, numerics = (int(np.count_nonzero(marks)) for marks in kept)
        self._set_counts(
            columns=columns, numerics=numerics, evicted=self.evicted + len(keep) - columns, refused=0
        )
        slopes = np.flatnonzero(self._index.columns["kind"][:columns] == Kind.SLOPE)
        index.numerics["column"][1:numerics] = slopes
        del index  # frees the old arrays before the new slots are made
        self._rebuild_slots(last_seen[keep])
        return kept

    def columns_from(self, first: int) -> NewColumns:
        """A copy of the columns from this one on, with their names."""
        start, columns = (
            self._index.columns["name_stop"][first - 1],
            copied(self._index.columns[first : self.width]),
        )
        columns["name_stop"] -= start
        return NewColumns(
            columns, self._index.names[start : self._index.columns["name_stop"][self.width - 1]].copy()
        )

    def append(self, new: NewColumns) -> Array:
        """Add another table's columns, and return the number of each here. It is 0 where there was no room."""
        while min(self.width + len(new.columns), self.room) > MAX_LOAD * len(self._index.slots):
            self.add_slots()
        places = np.zeros(len(new.columns), np.int64)
        append_columns(self._index, NewColumns(copied(new.columns), new.names.copy()), places)
        return places

    def truncate(self, width: int) -> None:
        """Forget the columns from this one on. Only for a table whose names nobody else reads."""
        index = self._index
        remove_keys(index.slots, index.columns["key"][width : self.width].copy())
        count = int(self.numerics["column"].searchsorted(width))
        for records in (self.numerics, self.scalings):
            records[count:].view(np.uint8)[:] = 0
        self._set_counts(columns=width, numerics=count, refused=0)

    def pass_examples(self, count: int, seen_again: Array) -> None:
        """So many examples were learned elsewhere, and showed that these columns come again."""
        self._set_counts(examples=self.examples + count)
        self.survey["tallies"]["since"][: len(self.layout.terms)] += count
        note_seen(self._index.slots, self._index.columns["key"][seen_again], self.examples)

    def follow(self, examples: int, layout: Layout) -> None:
        """Take the age and the terms of another table, which does the reviewing for this one."""
        self._set_counts(examples=examples)
        self._index = self._index._replace(layout=layout)
        self.survey["counts"][["tally_period", "newcomer_period", "search_period"]] = math.inf

    def ask_for_room(self) -> None:
        """Count as full, so that the end of the window evicts."""
        self._set_counts(refused=1)

    def state(self, copy: Copier) -> State:
        """Columns and names are not copied: what is once written in those arrays never changes."""
        columns = self._index.columns[: self.width]
        return {
            "counts": self._index.counts.copy(),
            "columns": columns,
            "names": self._index.names[: columns["name_stop"][-1]],
            "last_seen": self._last_seen(),
            "numerics": copy(self.numerics),
            "scalings": copy(self.scalings),
            **layout_state(self.layout),
            **prefixed("survey", survey_state(self.survey, len(self.layout.terms))),
        }

    def _rebuild_slots(self, last_seen: Array) -> None:
        count = max(_FEWEST_SLOTS, 1 << int(self.width / MAX_LOAD).bit_length())
        self._index = self._index._replace(slots=reserved(count, SLOT, busy=count > _FEWEST_SLOTS))
        keys = self._index.columns["key"][: self.width].copy()
        fill_slots(self._index.slots, keys, self.numerics, last_seen)

    def _last_seen(self) -> Array:
        last_seen = np.zeros(self.width, np.uint32)
        read_last_seen(self._index, last_seen)
        return last_seen

    def _count(self, name: str) -> int:
        return int(self._counts[name][0])

    def _set_counts(self, **counts: int) -> None:
        for name, count in counts.items():
            self._counts[name][0] = count


def _empty_state() -> State:
    """Column 0 is the intercept's, and numeric feature 0 is unused."""
    counts = np.zeros(1, COUNTS)
    counts["columns"] = counts["numerics"] = 1
    kinds = {"columns": COLUMN, "last_seen": np.uint32, "numerics": STATISTICS, "scalings": SCALING}
    firsts = {name: np.zeros(1, kind) for name, kind in kinds.items()}
    return {"counts": counts, "names": np.zeros(0, np.uint8), **firsts}
