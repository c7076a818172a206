"""From examples to rows. Learning and predicting go the same way, but predicting changes nothing."""

from typing import NamedTuple

import numpy as np

from logitd.compiled.jit import Array, Record, at, inline, kernel
from logitd.compiled.primitives import prefetch, rarely
from logitd.decode.examples import LOOK_AHEAD, Examples
from logitd.decode.keys import Key
from logitd.features.index import FULLEST, NOTHING, Index, Kind, admit, bucket_key, find, home
from logitd.features.rows import INTERCEPT, Rows
from logitd.features.scaling import SAMPLE_PERIOD, SETTLED, buckets, is_sampled, observe, scaled

# With `marks` the index is only read: they note for each slot the last look-up that met it, and end in the
# number of the current one.
Marks = Array | None


class Visit(NamedTuple):
    """One example's way through the index."""

    table: Index
    source: Examples
    rows: Rows
    now: int  # the number of the example, or of the look-up


@kernel
def encode(index: Index, marks: Marks, source: Examples, first: int, stop: int, rows: Rows) -> int:
    """Make rows of examples first..stop, and return how many. It stops early if it needs more slots."""
    census, end = index.census[0], 0
    for row in range(stop - first):
        before, example = source.heads[at(first + row)], source.heads[at(first + row + 1)]
        if marks is None:
            if _needs_room(index, before, example):
                return row
            census.examples += 1
        else:
            marks[-1] += 1
        visit = Visit(index, source, rows, census.examples if marks is None else marks[-1])
        head, slopes = rows.heads[at(row + 1)], rows.heads[at(row)].unscaled_stop
        rows.columns[at(end)], rows.values[at(end)] = INTERCEPT, 1.0
        count, square = _add_slopes(visit, marks, before.numbers_stop, example.numbers_stop, end + 1, slopes)
        end, square = _add_buckets(visit, marks, slopes, slopes + count, end + 1 + count, square + 1)
        head.stop = _add_categories(visit, marks, before.categories_stop, example.categories_stop, end)
        head.label, head.weight, head.square = example.label, example.weight, square + (head.stop - end)
        if marks is None:
            _observe_slopes(visit, slopes, slopes + count)
        end, head.unscaled_stop = head.stop, slopes + count
    return stop - first


@inline
def _needs_room(index: Index, before: Record, example: Record) -> bool:
    numbers, categories = (
        example.numbers_stop - before.numbers_stop,
        example.categories_stop - before.categories_stop,
    )
    columns = min(index.census[0].columns + 3 * numbers + categories, index.max_columns)
    return bool(columns > len(index.slots) * FULLEST)


@inline
def _target(visit: Visit, marks: Marks, entry: Record, key: Key, kind: int, bucket: int) -> int:
    """What a key leads to; NOTHING for a feature that is unknown, or that this example has given already."""
    slots = visit.table.slots
    place = find(slots, key)
    slot = slots[at(place)]
    if marks is None:
        if rarely(slot.key != key):
            admit(visit.table, visit.source, entry, key, slot, kind, bucket)
        repeated, slot.seen = slot.seen == np.uint32(visit.now), visit.now
    else:
        repeated, marks[at(place)] = marks[at(place)] == visit.now, visit.now
    return NOTHING if rarely(repeated) else int(slot.target)


@inline
def _add_slopes(
    visit: Visit, marks: Marks, first: int, stop: int, end: int, slopes: int
) -> tuple[int, float]:
    """How many it adds, and the sum of their squares."""
    index, rows, count, square = visit.table, visit.rows, 0, 0.0
    for number in range(first, stop):
        entry = visit.source.numbers[at(number)]
        prefetch(index.slots, home(index.slots, visit.source.numbers[at(number + LOOK_AHEAD)].key))
        target = _target(visit, marks, entry, entry.key, Kind.SLOPE.value, 0)
        if rarely(target == NOTHING):
            continue
        numeric, unscaled = index.numerics[at(target)], rows.unscaled[at(slopes + count)]
        value = scaled(index.scalings[at(target)], entry.value)
        rows.columns[at(end + count)], rows.values[at(end + count)] = numeric.column, value
        unscaled.value, unscaled.numeric, unscaled.entry = (
            entry.value,
            target,
            number if numeric.bucketed else -1,
        )
        count, square = count + 1, square + value * value
    return count, square


@inline
def _add_buckets(
    visit: Visit, marks: Marks, first: int, stop: int, end: int, square: float
) -> tuple[int, float]:
    """Where the row now ends, and `square` with their squares added."""
    for slope in range(first, stop):
        unscaled = visit.rows.unscaled[at(slope)]
        if unscaled.entry >= 0:
            entry = visit.source.numbers[at(unscaled.entry)]
            inner, outer, share = buckets(unscaled.value)
            end = _add_bucket(visit, marks, entry, inner, 1 - share, end)
            end = _add_bucket(visit, marks, entry, outer, share, end)
            square += 1 - 2 * share * (1 - share)
    return end, square


@inline
def _add_bucket(visit: Visit, marks: Marks, entry: Record, bucket: int, share: float, end: int) -> int:
    column = _target(visit, marks, entry, bucket_key(entry.key, bucket), Kind.BUCKET.value, bucket)
    if rarely(column == NOTHING):
        return end
    visit.rows.columns[at(end)], visit.rows.values[at(end)] = column, share
    return end + (share > 0)


@inline
def _add_categories(visit: Visit, marks: Marks, first: int, stop: int, end: int) -> int:
    slots, keys = visit.table.slots, visit.source.category_keys
    for number in range(first, stop):
        prefetch(slots, home(slots, keys[at(number + LOOK_AHEAD)]))
        entry = visit.source.categories[at(number)]
        column = _target(visit, marks, entry, keys[at(number)], Kind.CATEGORY.value, 0)
        visit.rows.columns[at(end)], visit.rows.values[at(end)] = column, 1.0
        end += 0 if rarely(column == NOTHING) else 1
    return end


@inline
def _observe_slopes(visit: Visit, first: int, stop: int) -> None:
    index, sampled = visit.table, is_sampled(visit.now, SAMPLE_PERIOD)
    for slope in range(first, first if index.textbook else stop):
        unscaled = visit.rows.unscaled[at(slope)]
        numeric = index.numerics[unscaled.numeric]
        if sampled or numeric.count < SETTLED:
            observe(numeric, index.scalings[unscaled.numeric], unscaled.value, visit.now)
