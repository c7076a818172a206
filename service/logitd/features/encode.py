"""From examples to rows. Learning and predicting go the same way, but predicting changes nothing."""

from typing import NamedTuple

import numpy as np

from logitd.compiled.arrays import Boxed
from logitd.compiled.jit import Array, Record, at, inline, kernel
from logitd.compiled.lanes import LANES
from logitd.compiled.primitives import prefetch, rarely
from logitd.decode.examples import LOOK_AHEAD, Decoded
from logitd.decode.keys import Key
from logitd.decode.tree import Tree
from logitd.features.index import Index, Kind, admit, bucket_key
from logitd.features.rows import INTERCEPT, Rows
from logitd.features.scaling import CACHED_NUMERICS, buckets, observe, observed_counts, scaled
from logitd.features.slots import FULLEST, NOTHING, bring_home, expect, find, home

# With `marks` the index is only read: they note for each slot the last look-up that met it, and end in the
# number of the current one.
Marks = Array | None


class Visit(NamedTuple):
    """One example's way through the index."""

    table: Index
    source: Decoded
    tree: Tree
    rows: Rows
    now: int  # the number of the example, or of the look-up


@kernel
def encode(index: Index, marks: Marks, boxes: tuple[Boxed, Boxed, Boxed], first: int, stop: int) -> int:
    """Make rows of examples first..stop, and return how many. It stops early if it needs more slots."""
    source, tree, rows = boxes[0][0], boxes[1][0], boxes[2][0]
    census, end = index.census[0], 0
    for row in range(stop - first):
        before, example = source.heads[at(first + row)], source.heads[at(first + row + 1)]
        if marks is None:
            if _needs_room(index, before, example):
                return row
            census.examples += 1
        else:
            marks[-1] += 1
        visit = Visit(index, source, tree, rows, census.examples if marks is None else marks[-1])
        head, slope = rows.heads[at(row + 1)], rows.heads[at(row)].slopes_stop
        end = _add(rows, end, INTERCEPT, 1.0)
        head.slopes_stop, numbers_end, square = _add_numbers(visit, marks, before, example, slope, end)
        end = _add_categories(visit, marks, before, example, numbers_end)
        head.label, head.weight, head.square = example.label, example.weight, square + (1 + end - numbers_end)
        for padding in range(LANES):
            _add(rows, end + padding, INTERCEPT, 0.0)
        end = head.stop = (end + LANES - 1) & -LANES
    return stop - first


@inline
def _needs_room(index: Index, before: Record, example: Record) -> bool:
    numbers = example.numbers_stop - before.numbers_stop
    categories = example.categories_stop - before.categories_stop
    columns = min(index.census[0].columns + 3 * numbers + categories, index.max_columns)
    return bool(columns > len(index.slots) * FULLEST)


@inline
def _place(visit: Visit, marks: Marks, key: Key, kind: int, entry: int, bucket: int) -> int:
    """The key's slot. It leads to NOTHING if the feature is unknown, and is not taken in."""
    slots = visit.table.slots
    place = home(slots, key)
    if rarely(slots[at(place)].key != key):
        place = find(slots, key)
        if marks is None and slots[at(place)].target != NOTHING:
            place = bring_home(slots, place)
        elif marks is None:
            admit(visit.table, visit.source, visit.tree, key, place, kind, entry, bucket)
    return place


@inline
def _target_once(visit: Visit, marks: Marks, place: int) -> int:
    """NOTHING for a feature that this example has given already."""
    slot = visit.table.slots[at(place)]
    if marks is None:
        repeated, slot.seen = slot.seen == np.uint32(visit.now), visit.now
    else:
        repeated, marks[at(place)] = marks[at(place)] == visit.now, visit.now
    return NOTHING if rarely(repeated) else int(slot.target)


@inline
def _add_numbers(
    visit: Visit, marks: Marks, before: Record, example: Record, slope: int, end: int
) -> tuple[int, int, float]:
    """Where the slopes and the row now end, and the sum of the squares that it added."""
    index, rows, numbers, square = visit.table, visit.rows, visit.source.numbers, 0.0
    has_many = index.census[0].numerics > CACHED_NUMERICS
    observed_below = 0.0 if index.textbook else observed_counts(visit.now)
    for entry in range(before.numbers_stop, example.numbers_stop):
        prefetch(index.slots, home(index.slots, numbers.keys[at(entry + LOOK_AHEAD)]))
        if has_many:
            _expect_numeric(index, numbers.keys[at(entry + LOOK_AHEAD // 2)])
        key, unscaled = numbers.keys[at(entry)], numbers.values[at(entry)]
        target = _target_once(visit, marks, _place(visit, marks, key, Kind.SLOPE.value, entry, 0))
        if rarely(target == NOTHING):
            continue
        numeric, scaling, made = (
            index.numerics[at(target)],
            index.scalings[at(target)],
            rows.slopes[at(slope)],
        )
        made.unscaled, made.numeric, made.entry, slope = unscaled, target, end, slope + 1
        value = scaled(scaling, unscaled)
        end, square = _add(rows, end, numeric.column, value), square + value * value
        if numeric.bucketed:
            inner, outer, share = buckets(unscaled)
            end = _add_bucket(visit, marks, key, entry, inner, 1 - share, end)
            after = _add_bucket(visit, marks, key, entry, outer, share, end)
            end = after if share > 0 else end
            square += 1 - 2 * share * (1 - share)
        if marks is None and numeric.count < observed_below:
            observe(numeric, scaling, unscaled, visit.now)
    return slope, end, square


@inline
def _expect_numeric(index: Index, key: Key) -> None:
    """Its slot has arrived by now, and most likely lies at its home."""
    target = index.slots[at(home(index.slots, key))].target
    prefetch(index.numerics, target)
    prefetch(index.scalings, target)


@inline
def _add_bucket(visit: Visit, marks: Marks, key: Key, entry: int, bucket: int, share: float, end: int) -> int:
    """No bucket can come twice, since no slope does."""
    place = _place(visit, marks, bucket_key(key, bucket), Kind.BUCKET.value, entry, bucket)
    slot = visit.table.slots[at(place)]
    if marks is None:
        slot.seen = visit.now
    return end if rarely(slot.target == NOTHING) else _add(visit.rows, end, slot.target, share)


@inline
def _add_categories(visit: Visit, marks: Marks, before: Record, example: Record, end: int) -> int:
    slots, categories = visit.table.slots, visit.source.categories
    for entry in range(before.categories_stop, example.categories_stop):
        expect(slots, categories.keys[at(entry + LOOK_AHEAD)])
        if marks is None:
            prefetch(categories.names, entry + LOOK_AHEAD)
        place = _place(visit, marks, categories.keys[at(entry)], Kind.CATEGORY.value, entry, 0)
        column = _target_once(visit, marks, place)
        end = end if rarely(column == NOTHING) else _add(visit.rows, end, column, 1.0)
    return end


@inline
def _add(rows: Rows, end: int, column: int, value: float) -> int:
    rows.columns[at(end)], rows.values[at(end)] = column, value
    return end + 1
