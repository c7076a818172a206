"""From decoded examples to rows. Learning and predicting go the same way, but predicting changes nothing."""

from typing import Any, Literal, NamedTuple

import numpy as np

from logitd.compiled.arrays import Boxed, boxed
from logitd.compiled.jit import Record, at, inline, kernel
from logitd.compiled.primitives import leading_zeros, prefetch, rarely
from logitd.compiled.simd import LANES
from logitd.decode.examples import LOOK_AHEAD, Decoded, Examples
from logitd.decode.keys import Key
from logitd.decode.tree import Tree
from logitd.features.index import Index, Kind, Lookup, admit, bucket_key
from logitd.features.rows import INTERCEPT, MET_PER_ENTRY, Rows
from logitd.features.scaling import CACHED_NUMERICS, buckets, observe, observed_counts, scaled
from logitd.features.slots import EMPTY, find, home, move_to_home, prefetch_slots

MAX_LOAD = 0.6  # the share of a learning table's slots that may be in use

# True while learning. It is None rather than False otherwise, since numba then drops the branches that write
# to the table before it types them.
Learning = Literal[True] | None


def encode_new(index: Index, examples: Examples, first: int, stop: int, rows: Rows) -> int:
    """Make rows of examples first..stop, admitting new features. Returns how many: fewer if it needs slots."""
    return _encode(index, True, _boxes(examples, rows), first, stop)


def encode_known(lookup: Lookup, examples: Examples, rows: Rows) -> None:
    """Make rows of all the examples, from the features that the lookup knows. It is only read."""
    _encode(lookup, None, _boxes(examples, rows), 0, examples.size)


def _boxes(examples: Examples, rows: Rows) -> tuple[Boxed, Boxed, Boxed]:
    return boxed(examples.decoded), boxed(examples.tree), boxed(rows)


class _Context(NamedTuple):
    """What encoding one example works with."""

    table: Any  # an Index while learning, and otherwise a Lookup
    source: Decoded
    tree: Tree
    rows: Rows
    now: int  # the example's number
    met_mask: int


@kernel
def _encode(table: Any, learning: Learning, boxes: tuple[Boxed, Boxed, Boxed], first: int, stop: int) -> int:
    source = boxes[0][0]
    tree = boxes[1][0]
    rows = boxes[2][0]
    end = 0
    for row in range(stop - first):
        before, example = source.heads[at(first + row)], source.heads[at(first + row + 1)]
        numbers = example.numbers_stop - before.numbers_stop
        categories = example.categories_stop - before.categories_stop
        if learning is not None:
            if _needs_slots(table, 3 * numbers + categories):
                return row
            table.counts[0].examples += 1
            now = table.counts[0].examples
        else:
            rows.lookups += 1
            now = rows.lookups
        met_mask = (1 << 64 - leading_zeros(MET_PER_ENTRY * (numbers + categories))) - 1
        context = _Context(table, source, tree, rows, now, met_mask)

        head = rows.heads[at(row + 1)]
        end = _add(rows, end, INTERCEPT, 1.0)
        first_slope = rows.heads[at(row)].slopes_stop
        head.slopes_stop, numbers_end, square = _add_numbers(
            context, learning, before, example, first_slope, end
        )
        end = _add_categories(context, learning, before, example, numbers_end)
        head.label = example.label
        head.weight = example.weight
        head.square = square + (1 + end - numbers_end)
        for padding in range(LANES):
            _add(rows, end + padding, INTERCEPT, 0.0)
        end = head.stop = (end + LANES - 1) & -LANES
    return stop - first


@inline
def _needs_slots(index: Index, new_columns: int) -> bool:
    columns = min(index.counts[0].columns + new_columns, index.max_columns)
    return bool(columns > len(index.slots) * MAX_LOAD)


@inline
def _place(context: _Context, learning: Learning, key: Key, kind: int, entry: int, bucket: int) -> int:
    """The key's slot. It is EMPTY if the feature is unknown, and is not admitted."""
    slots = context.table.slots
    place = home(slots, key)
    if rarely(slots[at(place)].key != key):
        place = find(slots, key)
        if learning is not None:
            if slots[at(place)].target != EMPTY:
                place = move_to_home(slots, place)
            else:
                admit(context.table, context.source, context.tree, key, place, kind, entry, bucket)
    return place


@inline
def _target_once(context: _Context, learning: Learning, key: Key, place: int) -> int:
    """The slot's target, or EMPTY for a feature that this example has given already."""
    slot = context.table.slots[at(place)]
    if learning is not None:
        repeated = slot.last_seen == np.uint32(context.now)
        slot.last_seen = context.now
    else:
        repeated = _meet(context, key)
    return EMPTY if rarely(repeated) else int(slot.target)


@inline
def _meet(context: _Context, key: Key) -> bool:
    """Add the key to the example's set, and return whether it was there. Earlier examples' keys count as gone."""
    met = context.rows.met
    place = np.int64(key) & context.met_mask
    while rarely(met[at(place)].example == context.now):
        if met[at(place)].key == key:
            return True
        place = (place + 1) & context.met_mask
    met[at(place)].key = key
    met[at(place)].example = context.now
    return False


@inline
def _add_numbers(
    context: _Context, learning: Learning, before: Record, example: Record, slope: int, end: int
) -> tuple[int, int, float]:
    """Where the slopes and the row now end, and the sum of the squares that it added."""
    table = context.table
    rows = context.rows
    numbers = context.source.numbers
    square = 0.0
    if learning is not None:
        has_many = table.counts[0].numerics > CACHED_NUMERICS
        observed_below = 0.0 if table.textbook else observed_counts(context.now)
    else:
        has_many = len(table.numerics) > CACHED_NUMERICS
    for entry in range(before.numbers_stop, example.numbers_stop):
        prefetch(table.slots, home(table.slots, numbers.keys[at(entry + LOOK_AHEAD)]))
        if has_many:
            _prefetch_numeric(table, numbers.keys[at(entry + LOOK_AHEAD // 2)])
        key = numbers.keys[at(entry)]
        unscaled = numbers.values[at(entry)]
        target = _target_once(
            context, learning, key, _place(context, learning, key, Kind.SLOPE.value, entry, 0)
        )
        if rarely(target == EMPTY):
            continue
        numeric = table.numerics[at(target)]
        scaling = table.scalings[at(target)]
        origin = rows.slopes[at(slope)]
        origin.unscaled = unscaled
        origin.numeric = target
        origin.entry = end
        slope += 1
        value = scaled(scaling, unscaled)
        end = _add(rows, end, numeric.column, value)
        square += value * value
        if numeric.bucketed:
            inner, outer, share = buckets(unscaled)
            end = _add_bucket(context, learning, key, entry, inner, 1 - share, end)
            after = _add_bucket(context, learning, key, entry, outer, share, end)
            end = after if share > 0 else end
            square += 1 - 2 * share * (1 - share)
        if learning is not None:  # noqa: SIM102 (numba drops the branch only where this test stands alone)
            if numeric.count < observed_below:
                observe(numeric, scaling, unscaled, context.now)
    return slope, end, square


@inline
def _prefetch_numeric(table: Lookup, key: Key) -> None:
    """Its slot has arrived by now, and most likely lies at its home."""
    target = table.slots[at(home(table.slots, key))].target
    prefetch(table.numerics, target)
    prefetch(table.scalings, target)


@inline
def _add_bucket(
    context: _Context, learning: Learning, key: Key, entry: int, bucket: int, share: float, end: int
) -> int:
    """No bucket can come twice, since no slope does."""
    place = _place(context, learning, bucket_key(key, bucket), Kind.BUCKET.value, entry, bucket)
    slot = context.table.slots[at(place)]
    if learning is not None:
        slot.last_seen = context.now
    return end if rarely(slot.target == EMPTY) else _add(context.rows, end, slot.target, share)


@inline
def _add_categories(context: _Context, learning: Learning, before: Record, example: Record, end: int) -> int:
    categories = context.source.categories
    for entry in range(before.categories_stop, example.categories_stop):
        prefetch_slots(context.table.slots, categories.keys[at(entry + LOOK_AHEAD)])
        if learning is not None:
            prefetch(categories.names, entry + LOOK_AHEAD)
        key = categories.keys[at(entry)]
        column = _target_once(
            context, learning, key, _place(context, learning, key, Kind.CATEGORY.value, entry, 0)
        )
        end = end if rarely(column == EMPTY) else _add(context.rows, end, column, 1.0)
    return end


@inline
def _add(rows: Rows, end: int, column: int, value: float) -> int:
    rows.columns[at(end)] = column
    rows.values[at(end)] = value
    return end + 1
