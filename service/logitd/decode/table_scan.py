"""One row of a table, read from its columns. It gives what the equal JSON object would."""

import math
import sys
from typing import Any

import numpy as np
from numba import types

from logitd import limits
from logitd.compiled.jit import Array, at, inline
from logitd.compiled.primitives import (
    LINE,
    WIDE_BLOCK,
    bits_of,
    copy_bytes,
    copy_short,
    float_of,
    prefetch,
    rarely,
)
from logitd.decode.examples import Decoded
from logitd.decode.fields import FIELD_BUDGET, item_field, named_child, over_budget
from logitd.decode.numbers import MINUS, PLUS, POINT, read_number, write_signed
from logitd.decode.patterns import Patterns, Use
from logitd.decode.roles import (
    NO_FEATURES_KEY,
    begin_features,
    end_features,
    keep_features,
    reject_container,
    take_boolean,
    take_number,
    take_string,
    take_weight,
)
from logitd.decode.tree import IGNORED, TOP, Field, Tree
from logitd.decode.unicode import is_utf8, write_character
from logitd.decode.values import add_missing, add_numeric
from logitd.outcomes import Outcome
from logitd.tables.columns import Cell, Columns

# For each node, the field that it was last found to be, and the parent that it was then below.
MEMO = np.dtype([("parent", "i4"), ("field", "i4")])

_WORDS = np.frombuffer(b"falsetrue", np.uint8)
_LARGEST = 1e300  # stands for infinity, and is rejected as too large all the same
_SMALLEST_NORMAL = sys.float_info.min
_EXACT = 2.0**53  # below this, a whole float is the integer that it shows
_gcvt: Any = types.ExternalFunction("gcvt", types.uintp(types.float64, types.intc, types.uintp))


@inline
def scan_row(out: Decoded, tree: Tree, patterns: Patterns, table: Columns, memo: Array, row: int) -> int:
    """Walk the row's cells, depth first. EXAMPLE means only that it is well formed."""
    text_limit = out.counts.text + limits.MESSAGE_BYTES
    budget = FIELD_BUDGET
    kept = NO_FEATURES_KEY
    depth = 0
    level = out.levels[0]
    _enter(level, table, TOP, 0, row)
    while True:
        if rarely(level.position == level.size):
            if tree.fields[at(level.field)].role == Use.FEATURES:
                kept = end_features(out)
            if depth == 0:
                keep_features(out, kept)
                return Outcome.EXAMPLE.value
            depth -= 1
            level = out.levels[at(depth)]
            continue

        field, node, index = _next_child(out, tree, patterns, table, memo, level)
        if rarely(field < IGNORED):
            return Outcome.TOO_MANY_FEATURES.value
        record = tree.fields[at(field)]
        budget -= record.cost
        if rarely(over_budget(budget)):
            return Outcome.TOO_MANY_FEATURES.value
        cell = table.nodes[at(node)].first + index
        kind = table.kinds[at(cell)]
        if rarely(not record.ordinary and record.role == Use.FEATURES and field != level.field):
            is_nan = kind == Cell.FLOAT and math.isnan(float_of(table.values[at(cell)]))
            kept = begin_features(out, kind == Cell.NULL or is_nan)

        if rarely(kind >= Cell.OBJECT):
            depth += 1
            if depth == limits.NESTING:
                return Outcome.TOO_DEEP.value
            reject_container(out, record.role)
            level = out.levels[at(depth)]
            _enter(level, table, field, node, index)
        elif kind == Cell.NULL:
            add_missing(out, record)
        elif record.learned or record.special:
            fault = _take_cell(out, patterns, record, table, cell, field == level.field, text_limit)
            if rarely(fault):
                return fault


@inline
def _enter(level: Any, table: Columns, field: int, node: int, index: int) -> None:
    """Start on a container. `level.index` is then its own index for an object, and else its first item's."""
    cell = table.nodes[at(node)].first + index
    level.field = field
    level.kind = table.kinds[at(cell)]
    level.node = table.nodes[at(node)].first_child
    level.position = 0
    if level.kind == Cell.OBJECT:
        level.index = index
        level.size = table.nodes[at(node)].children
    else:
        level.index = table.values[at(cell)]
        level.size = table.values[at(cell + 1)] - level.index


@inline
def _next_child(
    out: Decoded, tree: Tree, patterns: Patterns, table: Columns, memo: Array, level: Any
) -> tuple[int, int, int]:
    """The field, the node and the index of the container's next member or item."""
    position = level.position
    level.position += 1
    if level.kind == Cell.LIST:
        kind = table.kinds[at(table.nodes[at(level.node)].first + level.index + position)]
        is_word = Cell.STRING <= kind <= Cell.TRUE
        field = item_field(out, tree, patterns, level.field, position, is_word, kind >= Cell.OBJECT)
        return field, level.node, level.index + position
    if level.kind == Cell.MAP:
        key = table.nodes[at(level.node)].first + level.index + position
        field = named_child(
            tree, patterns, level.field, table.text, table.values[at(key)], table.values[at(key + 1)]
        )
        return field, level.node + 1, level.index + position
    member = table.nodes[at(level.node + position)]
    known = memo[at(level.node + position)]
    if rarely(known.parent != level.field or known.field < IGNORED):
        known.parent = level.field
        known.field = named_child(
            tree, patterns, level.field, table.text, member.name_start, member.name_stop
        )
    return int(np.int64(known.field)), level.node + position, level.index


@inline
def _take_cell(
    out: Decoded, patterns: Patterns, field: Field, table: Columns, cell: int, is_tag: bool, text_limit: int
) -> int:
    """The fault, if there is one. Whatever may become a category is first written into the batch's text."""
    kind = table.kinds[at(cell)]
    value = table.values[at(cell)]
    prefetch(table.values, cell + 16)  # there are more columns than the processor follows by itself
    if kind == Cell.FLOAT and not _needs_digits(field, float_of(value)):
        _take_fraction(out, field, float_of(value))
        return Outcome.EXAMPLE.value

    start = out.counts.text
    length = table.values[at(cell + 1)] - value if Cell.NUMERAL <= kind <= Cell.BYTES else 0
    if rarely(start + length * (1 + (kind == Cell.BYTES)) > text_limit):
        return Outcome.TOO_LARGE.value
    stop = _write_cell(out.text, start, table, kind, value, length)
    out.counts.text = stop + 1
    if kind <= Cell.NUMERAL:
        take_number(out, patterns, field, read_number(out.text, start, stop + 1))
    elif rarely(kind >= Cell.FALSE):
        take_boolean(out, patterns, field, start, stop, is_tag)
    elif table.is_ascii or is_utf8(out.text, start, stop):
        take_string(out, patterns, field, start, stop, is_tag)
    else:
        return Outcome.MALFORMED.value
    return Outcome.EXAMPLE.value


@inline
def _needs_digits(field: Field, value: float) -> bool:
    """A whole number may be an id, and settings match values by their spelling. NaN is no value at all."""
    by_spelling = not field.ordinary and (
        field.categorical or field.text or field.conditions or field.role == Use.LABEL
    )
    return bool(value == np.floor(value) or (by_spelling and not math.isnan(value)))


@inline
def _take_fraction(out: Decoded, field: Field, value: float) -> None:
    if rarely(math.isnan(value)):
        add_missing(out, field)
        return
    if rarely(not field.ordinary):
        take_weight(out, field.role, value)
    if field.learned:
        add_numeric(out, field, value)


@inline
def _write_cell(text: Array, start: int, table: Columns, kind: int, value: int, length: int) -> int:
    """Write its text and a zero. This and the next two return where the text stops."""
    is_text = Cell.NUMERAL <= kind <= Cell.STRING
    prefetch(table.text, value + 2 * LINE if is_text else 0)
    if is_text and length < WIDE_BLOCK:
        copy_short(text, start, table.text, value, length)
        return start + length
    stop = start + length
    if is_text:
        copy_bytes(text, start, table.text, value, length)
    elif kind == Cell.INTEGER:
        stop = write_signed(text, start, value, value < 0)
    elif kind == Cell.FLOAT:
        stop = _write_float(text, start, max(-_LARGEST, min(float_of(value), _LARGEST)))
    elif kind == Cell.BYTES:
        stop = start
        for index in range(value, value + length):
            stop = write_character(text, stop, table.text[at(index)])
    else:
        first, size = (5, 4) if kind == Cell.TRUE else (0, 5)
        copy_bytes(text, start, _WORDS, first, size)
        stop = start + size
    text[at(stop)] = 0
    return stop


@inline
def _write_float(text: Array, start: int, value: float) -> int:
    """With the fewest digits that read back as the same value, as JSON's writers do."""
    if value == np.floor(value) and abs(value) < _EXACT:
        return write_signed(text, start, int(value), bits_of(value) < 0)
    stop = start
    # Trailing zeros are dropped, so 15 digits cover every shorter spelling, except of the very smallest floats.
    for digits in range(15 if abs(value) >= _SMALLEST_NORMAL else 1, 18):
        _gcvt(value, digits, text.ctypes.data + at(start))
        stop = start
        while text[at(stop)]:
            is_mark = PLUS < text[at(stop)] < MINUS  # a comma, where the C library's locale has one
            text[at(stop)] = POINT if is_mark else text[at(stop)]
            stop += 1
        if read_number(text, start, stop + 1).value == value:
            break
    return stop
