"""The entries that an example's numbers give: for each a slope, and perhaps buckets and points of a grid."""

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
from logitd.features.scaling import CACHED_NUMERICS, buckets, observe, scaled
from logitd.features.slots import EMPTY, home
from logitd.features.terms import Part, group_of, term_of

GRID_REACH = 6.0  # spreads from the centre; no point of a grid is admitted beyond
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
        inner, outer, share = buckets(value)
        group = group_of(term, Part.BUCKETS.value)
        for bucket, part in ((inner, 1 - share), (outer, share)):
            end = _add_point(context, learning, key, slope, Kind.BUCKET.value, 0, bucket, part, group, end)
    if scaling.has_grid:
        end = _add_grid(context, learning, key, slope, scaling, value, group_of(term, Part.GRID.value), end)
    if learning is not None:  # noqa: SIM102
        if not (scaling.centred or context.table.textbook):
            observe(numeric, scaling, value)
    return end


@inline
def _add_grid(
    context: Context,
    learning: Learning,
    key: Key,
    slope: int,
    scaling: Record,
    value: float,
    group: int,
    end: int,
) -> int:
    """The value is shared linearly between the points on either side of it."""
    level = scaling.grid_level
    steps = in_steps(value, level)
    below = int(np.floor(steps))
    share = steps - below
    slope = slope if abs(value - scaling.center) * scaling.gain < GRID_REACH else EMPTY
    grid = joined(key, level)
    for point, part in ((below, 1 - share), (below + 1, share)):
        end = _add_point(context, learning, grid, slope, Kind.GRID.value, level, point, part, group, end)
    return end


@inline
def _add_point(
    context: Context,
    learning: Learning,
    owner: Key,
    slope: int,
    kind: int,
    level: int,
    point: int,
    share: float,
    group: int,
    end: int,
) -> int:
    """Add a bucket or a point of a grid. None can come twice, and none is admitted where `slope` is EMPTY."""
    key = owner + np.uint64(2 * point + 1) * _STRIDE
    slot = slot_of(context, learning, key)
    if learning is not None:
        if rarely(slot.target == EMPTY) and slope != EMPTY:
            admit_point(context.table, key, slot, slope, kind, level, point)
        slot.last_seen = context.now
    if rarely(slot.target == EMPTY):
        return end
    add_entry(context.rows, end, slot.target, share, group)
    return end + int(share > 0)
