"""Giving a new feature a column and a name. Where the table is full, its slot stays empty."""

import numpy as np

from logitd.compiled.jit import Array, Record, at, inline, outline
from logitd.compiled.primitives import copy_bytes, rarely
from logitd.decode.examples import name_length
from logitd.decode.keys import Key
from logitd.decode.numbers import write_signed
from logitd.features.cells import Cut, cell_of
from logitd.features.context import Context
from logitd.features.index import Index, Kind
from logitd.features.names import BEFORE_CELL, BEFORE_PARTNER, BEFORE_VALUE
from logitd.features.sampling import is_sampled
from logitd.features.scaling import start_scaling
from logitd.features.slots import EMPTY

PROBE_PERIOD = 128.0  # a closed term admits new categories in only one example in so many
RETURN_GAP = 64  # examples; a category that is seen again sooner is still in its first burst
_CELL_BYTES = 32  # at most, for a cell in a name
_SPACE = ord(" ")


@inline
def may_admit(context: Context, term: int, slot: Record) -> bool:
    """Whether this category of a term is new, and wanted. Notes for the review whether it is new or returns."""
    tally = context.table.survey[0].tallies[at(term)]
    if not rarely(slot.target == EMPTY):
        tally.returns += np.uint32(context.now - slot.last_seen) > RETURN_GAP
        return False
    is_wanted = not context.table.layout.terms[at(term)].closed or is_sampled(context.now, PROBE_PERIOD)
    tally.new += is_wanted
    return bool(is_wanted)


@inline
def admit_category(context: Context, key: Key, slot: Record, name: Record) -> None:
    """A category, word or tag."""
    if has_room(context.table, name_length(context.source, context.tree, name)):
        add_column(context.table, key, slot, Kind.CATEGORY.value, _write_name(context, name), 0)


@inline
def admit_number(context: Context, key: Key, slot: Record, name: Record) -> None:
    """Its slot leads to a numeric feature, and that to the column of its slope."""
    index = context.table
    if has_room(index, name_length(context.source, context.tree, name)):
        add_column(index, key, slot, Kind.SLOPE.value, _write_name(context, name), 0)
        numeric = index.counts[0].numerics
        start_scaling(index.scalings[at(numeric)], name.sparse, index.textbook)
        index.numerics[at(numeric)].column = slot.target
        slot.target = numeric
        index.counts[0].numerics += 1


@inline
def admit_point(index: Index, key: Key, slot: Record, slope: int, kind: int, level: int, point: int) -> None:
    """A bucket, or a point of the grid, of the number whose slope has this column."""
    if has_room(index, _length_of(index, slope) + _CELL_BYTES):
        end = _copy_name(index, names_end(index), slope)
        if kind == Kind.GRID:
            end = _write_cell(index.names, end, Cut.STEP.value, level, point)
        add_column(index, key, slot, kind, end, point if kind == Kind.BUCKET else 0)


@inline
def admit_derived(context: Context, key: Key, slot: Record, term: Record) -> None:
    """Its name is made of those of its sides' columns, so it is not admitted while one of them is missing."""
    index = context.table
    length = 0
    for side in range(term.sides):
        if _column_of(context, term, side) == EMPTY:
            return
        length += _length_of(index, _column_of(context, term, side)) + _CELL_BYTES
    if not has_room(index, length):
        return
    end = names_end(index)
    for side in range(term.sides):
        index.names[at(end)] = BEFORE_PARTNER
        end = _copy_name(index, end + (side > 0), _column_of(context, term, side))
        cut, level = term.cuts[side], term.levels[side]
        if cut != Cut.CATEGORY:
            cell = cell_of(cut, level, context.rows.held[term.fields[side]].number)
            end = _write_cell(index.names, end, cut, level, cell)
    add_column(index, key, slot, Kind.DERIVED.value, end, 0)


@inline
def _column_of(context: Context, term: Record, side: int) -> int:
    held = context.rows.held[term.fields[side]]
    return int(held.category_column if term.cuts[side] == Cut.CATEGORY else held.number_column)


@inline
def has_room(index: Index, name_bytes: int) -> bool:
    """Count the request, and the refusal if there is no room."""
    counts = index.counts[0]
    is_full = counts.columns > index.max_columns or names_end(index) + name_bytes > len(index.names)
    counts.new_features += 1
    counts.refused += is_full
    return not is_full


@inline
def add_column(index: Index, key: Key, slot: Record, kind: int, name_stop: int, bucket: int) -> None:
    counts = index.counts[0]
    column = index.columns[at(counts.columns)]
    column.key = key
    column.kind = kind
    column.bucket = bucket
    column.name_stop = name_stop
    column.first_seen = counts.examples
    slot.key = key
    slot.target = counts.columns
    slot.last_seen = counts.examples - 1
    counts.columns += 1


@inline
def names_end(index: Index) -> int:
    return int(index.columns[at(index.counts[0].columns - 1)].name_stop)


@inline
def _length_of(index: Index, column: int) -> int:
    return int(index.columns[at(column)].name_stop - index.columns[at(column - 1)].name_stop)


@inline
def _copy_name(index: Index, end: int, column: int) -> int:
    """This and the functions below return where the names end afterwards."""
    length = _length_of(index, column)
    copy_bytes(index.names, end, index.names, index.columns[at(column - 1)].name_stop, length)
    return end + length


@inline
def _write_name(context: Context, name: Record) -> int:
    end = _write_part(context, names_end(context.table), name)
    if name.partner:
        context.table.names[at(end)] = BEFORE_PARTNER
        end = _write_part(context, end + 1, context.source.partners.names[at(name.partner)])
    return end


@inline
def _write_part(context: Context, end: int, name: Record) -> int:
    names = context.table.names
    field = context.tree.fields[at(name.field)]
    copy_bytes(names, end, context.tree.paths, field.name_start, field.path_stop - field.name_start)
    end += field.path_stop - field.name_start
    if name.stop > name.start:
        names[at(end)] = BEFORE_VALUE
        copy_bytes(names, end + 1, context.source.text, name.start, name.stop - name.start)
        end += 1 + name.stop - name.start
    return int(end)


@outline
def _write_cell(names: Array, end: int, cut: int, level: int, cell: int) -> int:
    separator = BEFORE_CELL
    for number in (np.int64(cut), np.int64(level), np.int64(cell)):
        names[at(end)] = separator
        end = write_signed(names, end + 1, int(number), bool(number < 0))
        separator = _SPACE
    return end
