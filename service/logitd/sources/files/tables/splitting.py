"""Rows of CSV, each on a line of its own, as JSON objects."""

from typing import NamedTuple

from logitd.compiled.jit import Array, at, inline, kernel
from logitd.compiled.primitives import BLOCK, bytes_between, rarely, trailing_zeros
from logitd.limits import MESSAGE_BYTES
from logitd.outcomes import Outcome
from logitd.sources.files.lines import NEWLINE, find, is_space
from logitd.sources.files.tables.cells import AMBIGUOUS, NULL, write_cell
from logitd.sources.files.tables.template import Template, room_for, write_piece
from logitd.sources.files.tables.writing import copy


class Layout(NamedTuple):
    separator: int
    quote: int
    kind: int
    is_named: Array  # for each column; the others are left out
    template: Template


@kernel
def write_rows(
    layout: Layout, data: Array, start: int, out: Array, ends: Array, outcomes: Array
) -> tuple[int, int]:
    """As many rows as fit: how many, or AMBIGUOUS, and where the next starts. Only an EXAMPLE gets a text.

    `data` ends in a newline and a block of slack.
    """
    count = place = 0
    while start < len(data) - BLOCK and count < len(ends):
        end = find(data, NEWLINE, start, len(data))
        if end - start > MESSAGE_BYTES:
            outcomes[count] = Outcome.TOO_LARGE.value
        elif place + room_for(layout.template, 1, end - start) > len(out):
            break
        else:
            outcome, after = _write_row(layout, data, start, end, out, place)
            if outcome == AMBIGUOUS:
                return AMBIGUOUS, start
            outcomes[count], place = outcome, after if outcome == Outcome.EXAMPLE else place
        ends[count], count, start = place, count + 1, end + 1
    return count, start


@inline
def _write_row(layout: Layout, data: Array, first: int, end: int, out: Array, place: int) -> tuple[int, int]:
    start, columns, members, blanks, is_ambiguous = first, 0, 0, 0, False
    while start <= end and columns < len(layout.is_named):
        if data[at(start)] == layout.quote:
            start, stop, after = _unquote(layout, data, start + 1, end)
        else:
            stop = after = _next_boundary(layout, data, start)
        if layout.is_named[at(columns)]:
            before = write_piece(layout.template, members, out, place)
            place, members = write_cell(data, start, stop, layout.kind, out, before), members + 1
            if rarely(place <= before):
                blanks, is_ambiguous = blanks + (place == before), is_ambiguous | (place == AMBIGUOUS)
                place = copy(NULL, 0, len(NULL), out, before)
        start, columns = after + 1, columns + 1
    if start <= end or columns < len(layout.is_named):
        is_empty = _is_empty(layout, data, first, end)
        return Outcome.SKIPPED.value if is_empty else Outcome.MALFORMED.value, place
    if blanks == members:
        return Outcome.SKIPPED.value, place
    place = write_piece(layout.template, members, out, place)
    return AMBIGUOUS if is_ambiguous else Outcome.EXAMPLE.value, place


@inline
def _next_boundary(layout: Layout, data: Array, index: int) -> int:
    while True:
        found = bytes_between(data, index, layout.separator, layout.separator)
        found |= bytes_between(data, index, NEWLINE, NEWLINE)
        if found:
            return int(index + trailing_zeros(found))
        index += BLOCK


@inline
def _unquote(layout: Layout, data: Array, start: int, end: int) -> tuple[int, int, int]:
    """The span of a cell's text once its quotes are undone in place, and the boundary after the cell."""
    stop = index = find(data, layout.quote, start, end)
    is_open = True
    while index < end and (is_open or data[at(index)] != layout.separator):
        byte, index = data[at(index)], index + 1
        if is_open and byte == layout.quote:
            is_open = data[at(index)] == layout.quote  # a doubled one stands for itself
            if not is_open:
                continue
            index += 1
        data[at(stop)], stop = byte, stop + 1
    return start, stop, index


@inline
def _is_empty(layout: Layout, data: Array, start: int, end: int) -> bool:
    while start < end and (data[at(start)] == layout.separator or is_space(data[at(start)])):
        start += 1
    return start == end
