"""From examples to rows. Learning and predicting go the same way, but predicting changes nothing."""

import numpy as np

from logitd.compiled.jit import Array, Record, at, inline, kernel
from logitd.compiled.primitives import prefetch
from logitd.decode.examples import LOOK_AHEAD, Examples
from logitd.decode.keys import Key, joined
from logitd.features.index import NOTHING, Index, Kind, admit, find, home
from logitd.features.rows import INTERCEPT, Rows
from logitd.features.scaling import begin, buckets, observe, scaled

# With `marks` the index is only read: they note for each slot the last look-up that met it, and end in the
# number of the current one.
Marks = Array | None


@kernel
def encode(index: Index, marks: Marks, source: Examples, first: int, stop: int, rows: Rows) -> int:
    """Make rows of examples first..stop, and return how many. It stops early if the index needs room."""
    census, end = index.census[0], 0
    for row in range(stop - first):
        before, example = source.heads[at(first + row)], source.heads[at(first + row + 1)]
        if marks is None:
            if _needs_room(index, before, example):
                return row
            census.examples += 1
        head, start = rows.heads[at(row + 1)], end
        rows.columns[at(end)], rows.values[at(end)] = INTERCEPT, 1.0
        head.slopes_stop = _add_slopes(index, marks, source, before, example, rows, end + 1)
        end = _add_buckets(index, marks, source, rows, start + 1, head.slopes_stop)
        square = 0.0
        for entry in range(start, end):
            square += rows.values[at(entry)] ** 2
        head.stop = _add_categories(index, marks, source, before, example, rows, end)
        head.label, head.weight, head.square = example.label, example.weight, square + head.stop - end
        end = head.stop
        if marks is not None:
            marks[-1] += 1
    return stop - first


@inline
def _needs_room(index: Index, before: Record, example: Record) -> bool:
    census, numbers = index.census[0], example.numbers_stop - before.numbers_stop
    columns = census.columns + 3 * numbers + example.categories_stop - before.categories_stop
    most = index.max_columns + 1
    return bool(
        min(columns, most) > len(index.columns) or min(census.numerics + numbers, most) > len(index.numerics)
    )


@inline
def _target(
    index: Index, marks: Marks, source: Examples, entry: Record, key: Key, kind: int, bucket: int
) -> int:
    """What a key leads to; NOTHING for a feature that is unknown, or that this example has given already."""
    place = find(index.slots, key)
    slot = index.slots[at(place)]
    if marks is None:
        if slot.target == NOTHING:
            admit(index, source, entry, key, slot, kind, bucket)
        now = np.uint32(index.census[0].examples)
        repeated, slot.seen = slot.seen == now, now
    else:
        repeated, marks[at(place)] = marks[at(place)] == marks[-1], marks[-1]
    return NOTHING if repeated else int(slot.target)


@inline
def _add_slopes(
    index: Index, marks: Marks, source: Examples, before: Record, example: Record, rows: Rows, end: int
) -> int:
    census = index.census[0]
    for number in range(before.numbers_stop, example.numbers_stop):
        entry, known = source.numbers[at(number)], census.numerics
        target = _target(index, marks, source, entry, entry.key, Kind.SLOPE.value, 0)
        if target == NOTHING:
            continue
        numeric, scaling, unscaled = (
            index.numerics[at(target)],
            index.scalings[at(target)],
            rows.unscaled[at(end)],
        )
        if target == known:
            begin(numeric, scaling, entry.value, census.examples, index.textbook)
        rows.columns[at(end)], rows.values[at(end)] = numeric.column, scaled(scaling, entry.value)
        unscaled.value, unscaled.numeric = entry.value, target
        unscaled.entry = number if numeric.bucketed else -1
        end += 1
        if marks is None:  # noqa: SIM102 - numba drops a branch only if it tests nothing else
            if not index.textbook:
                observe(numeric, scaling, entry.value, census.examples)
    return end


@inline
def _add_buckets(index: Index, marks: Marks, source: Examples, rows: Rows, start: int, stop: int) -> int:
    end = stop
    for slope in range(start, stop):
        if rows.unscaled[at(slope)].entry >= 0:
            entry = source.numbers[at(rows.unscaled[at(slope)].entry)]
            inner, outer, share = buckets(entry.value)
            end = _add_bucket(index, marks, source, entry, inner, 1 - share, rows, end)
            end = _add_bucket(index, marks, source, entry, outer, share, rows, end)
    return end


@inline
def _add_bucket(
    index: Index,
    marks: Marks,
    source: Examples,
    entry: Record,
    bucket: int,
    share: float,
    rows: Rows,
    end: int,
) -> int:
    column = _target(index, marks, source, entry, joined(entry.key, bucket), Kind.BUCKET.value, bucket)
    rows.columns[at(end)], rows.values[at(end)] = column, share
    return end + ((column != NOTHING) & (share != 0))


@inline
def _add_categories(
    index: Index, marks: Marks, source: Examples, before: Record, example: Record, rows: Rows, end: int
) -> int:
    for number in range(before.categories_stop, example.categories_stop):
        prefetch(index.slots, home(index.slots, source.categories[at(number + LOOK_AHEAD)].key))
        entry = source.categories[at(number)]
        column = _target(index, marks, source, entry, entry.key, Kind.CATEGORY.value, 0)
        rows.columns[at(end)], rows.values[at(end)] = column, 1.0
        end += column != NOTHING
    return end
