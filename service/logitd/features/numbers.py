"""The entries that an example's numbers give: for each a slope, and perhaps two buckets or points of a grid."""

import math

import numpy as np

from logitd.compiled.jit import Record, at, inline
from logitd.compiled.primitives import prefetch, rarely
from logitd.decode.examples import LOOK_AHEAD
from logitd.decode.keys import Key, joined
from logitd.features.admission import admit_number, admit_point
from logitd.features.cells import in_steps
from logitd.features.context import Context, Learning, add_entry, slot_of, target_once
from logitd.features.index import Kind
from logitd.features.scaling import CACHED_NUMERICS, buckets, is_within_grid, observe, scaled
from logitd.features.slots import EMPTY, home
from logitd.features.terms import Part, group_of, term_of

_STRIDE = np.uint64(0x4F1BBCDCBFA53E0B)


@inline
def add_numbers(context: Context, learning: Learning, start: int, stop: int, end: int) -> int:
    """Add the source's numbers from `start` to `stop`, then the zeros that they imply. Returns the row's end."""
    table = context.table
    numbers = context.source.numbers
    if learning is not None:
        has_many = table.counts[0].numerics > CACHED_NUMERICS
    else:
        has_many = len(table.scalings) > CACHED_NUMERICS
    for entry in range(start, stop):
        prefetch(table.slots, home(table.slots, numbers.keys[at(entry + LOOK_AHEAD)]))
        if has_many:
            _prefetch_numeric(context, numbers.keys[at(entry + LOOK_AHEAD // 2)])
        key = numbers.keys[at(entry)]
        value = numbers.values[at(entry)]
        name = numbers.names[at(entry)]
        term = term_of(table.layout, key)
        slot = slot_of(context, learning, key)
        if rarely(name.sparse) and not abs(value) > 0:
            if math.isnan(value):
                _hold(context, term, value, EMPTY)
                continue
            if not _is_known(context, slot.target) or table.scalings[slot.target].skips_zero:
                continue
        if learning is not None:  # noqa: SIM102
            if rarely(slot.target == EMPTY):
                admit_number(context, key, slot, name)
        end = _add_number(context, learning, key, slot, value, term, end)
    for term in table.layout.implied:
        if context.rows.held[at(term)].number_stamp != context.stamp:
            key = table.layout.terms[at(term)].key
            end = _add_number(context, learning, key, slot_of(context, learning, key), 0.0, term, end)
    return end


@inline
def _prefetch_numeric(context: Context, key: Key) -> None:
    """Its slot has arrived by now, and most likely lies at its home."""
    table = context.table
    target = table.slots[at(home(table.slots, key))].target
    prefetch(table.numerics, target)
    prefetch(table.scalings, target)


@inline
def _is_known(context: Context, numeric: int) -> bool:
    return bool(at(numeric - 1) < at(len(context.table.scalings) - 1))


@inline
def _hold(context: Context, term: int, value: float, column: int) -> None:
    """Note the field's number for the derived terms. Of several, the first counts."""
    held = context.rows.held[at(term)]
    if held.number_stamp != context.stamp:
        held.number_stamp = context.stamp
        held.number = value
        held.number_column = column


@inline
def _add_number(
    context: Context, learning: Learning, key: Key, slot: Record, value: float, term: int, end: int
) -> int:
    target = target_once(context, learning, key, slot)
    if rarely(not _is_known(context, target)):
        _hold(context, term, value, EMPTY)
        return end
    numeric = context.table.numerics[at(target)]
    scaling = context.table.scalings[at(target)]
    slope = numeric.column
    _hold(context, term, value, slope)
    end = add_entry(context.rows, end, slope, scaled(scaling, value), group_of(term, Part.SLOPE.value))
    if scaling.bucketed:
        end = _add_points(context, learning, key, slope, scaling, value, term, end)
    if learning is not None:  # noqa: SIM102
        if not (scaling.centred or context.table.textbook):
            observe(numeric, scaling, value)
    return end


@inline
def _add_points(
    context: Context,
    learning: Learning,
    key: Key,
    slope: int,
    scaling: Record,
    value: float,
    term: int,
    end: int,
) -> int:
    """Share the value linearly between two points of its grid, or else two buckets. Neither can come twice."""
    level = scaling.grid_level
    if scaling.has_grid and is_within_grid(scaling, value):
        steps = in_steps(value, level)
        first = int(np.floor(steps))
        second, share = first + 1, steps - first
        key, kind, group = joined(key, level), Kind.GRID.value, group_of(term, Part.GRID.value)
    else:
        first, second, share = buckets(value)
        kind, group = Kind.BUCKET.value, group_of(term, Part.BUCKETS.value)
    for point, part in ((first, 1 - share), (second, share)):
        point_key = key + np.uint64(2 * point + 1) * _STRIDE
        slot = slot_of(context, learning, point_key)
        if learning is not None:
            if rarely(slot.target == EMPTY):
                admit_point(context.table, point_key, slot, slope, kind, level, point)
            slot.last_seen = context.now
        if not rarely(slot.target == EMPTY):
            add_entry(context.rows, end, slot.target, part, group)
            end += part > 0
    return end
