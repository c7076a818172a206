"""What the cells of a CSV file mean. People and spreadsheets write a number, a boolean or nothing in many ways."""

from enum import IntEnum

import numpy as np

from logitd.compiled.jit import Array, at, inline, kernel
from logitd.compiled.primitives import BLOCK, bytes_between, copy_bytes, leading_zeros, trailing_zeros
from logitd.tables.columns import Cell

POINT, COMMA, APOSTROPHE, PLUS, MINUS, ZERO, NINE, LETTER_E, SPACE, LETTER_A = b".,'+-09e A"
DOLLAR, LETTER_Z, LETTER_M, HEX_A, HEX_F = b"$Zmaf"
NO_BREAK_SPACE = tuple("\u00a0".encode())
NARROW_SPACE = tuple("\u202f".encode())
LOWER_CASE = 0x20
NO_NUMBER, AMBIGUOUS = -1, -2  # in place of where a writer stops
_TRUE, _FALSE, _NULL, _NAN = (np.frombuffer(word, np.uint8) for word in (b"true", b"false", b"null", b"nan"))


class DecimalMark(IntEnum):
    """EITHER is for a file whose first rows show neither."""

    POINT = 0
    COMMA = 1
    EITHER = 2


@kernel
def read_cells(
    data: Array, bounds: Array, mark: int, kinds: Array, stops: Array, text: Array, filled: Array
) -> bool:
    """Give each cell its kind and its text, which ends at its stop; False if a number can be read in two ways.

    The cells are in column order. Each row that has one that is not blank is marked as `filled`.
    """
    end = 0
    for first in range(0, len(kinds), len(filled)):
        for row in range(len(filled)):
            start, stop = bounds[at(first + row)], bounds[at(first + row + 1)]
            while start < stop and data[at(start)] == SPACE:
                start += 1
            while start < stop and data[at(stop - 1)] == SPACE:
                stop -= 1
            filled[at(row)] |= start < stop
            kinds[at(first + row)], end = _read_cell(data, start, stop, mark, text, end)
            if end == AMBIGUOUS:
                return False
            stops[at(first + row)] = end
    return True


@kernel
def find_units(data: Array, bounds: Array, kinds: Array, found: Array) -> None:
    """Mark each column that has a string which is one group of digits beside something that may be its unit."""
    rows = len(kinds) // len(found)
    for column in range(len(found)):
        for cell in range(column * rows, (column + 1) * rows):
            if kinds[at(cell)] == Cell.STRING and _may_have_unit(
                data, bounds[at(cell)], bounds[at(cell + 1)]
            ):
                found[column] = True
                break


@inline
def _may_have_unit(data: Array, start: int, stop: int) -> bool:
    """A quick test that names, codes and most hexadecimal ids fail."""
    window = (1 << min(stop - start, BLOCK)) - 1
    digits = bytes_between(data, start, ZERO, NINE) & window
    others = ~(digits | bytes_between(data, start, APOSTROPHE, POINT)) & window
    if not digits or not others:
        return stop - start > BLOCK and not others
    if stop - start <= BLOCK and not others & ~bytes_between(data, start, HEX_A, HEX_F):
        return False
    first, last = trailing_zeros(digits), 63 - leading_zeros(digits)
    starts_as_number = first == 0 or (first == 1 and APOSTROPHE <= data[at(start)] <= POINT)
    if not starts_as_number:
        before = data[at(start + first - 1 - (first > 1 and data[at(start + first - 1)] == MINUS))]
        return bool(before <= DOLLAR or before >= 128 or (first == len("USD") and before <= LETTER_Z))
    letters = bytes_between(data, start, LETTER_A, 127)
    return not letters & ((1 << last) - 1) or data[at(start + last - 1)] == LETTER_M


@inline
def _read_cell(data: Array, start: int, end: int, mark: int, out: Array, place: int) -> tuple[int, int]:
    if start == end:
        return Cell.NULL.value, place
    if (end - start <= len(_FALSE)) & (data[at(start)] >= LETTER_A):
        if _spells(data, start, end, _NULL) or _spells(data, start, end, _NAN):
            return Cell.NULL.value, place
        if _spells(data, start, end, _TRUE):
            return Cell.TRUE.value, place
        if _spells(data, start, end, _FALSE):
            return Cell.FALSE.value, place
    # Bare digits stay a string, which the value rules take as a number unless it is an id such as 007.
    after = (
        _write_number(data, start, end, mark, out, place) if _has_punctuation(data, start, end) else NO_NUMBER
    )
    if after != NO_NUMBER:
        return Cell.NUMERAL.value, after
    return Cell.STRING.value, _copy(data, start, end, out, place)


@inline
def _has_punctuation(data: Array, start: int, end: int) -> bool:
    while True:
        found = bytes_between(data, start, 0, POINT) | bytes_between(
            data, start, NO_BREAK_SPACE[-1], NARROW_SPACE[-1]
        )
        if end - start <= BLOCK:
            return bool(found & ((1 << (end - start)) - 1))
        if found:
            return True
        start += BLOCK


@inline
def _spells(data: Array, start: int, end: int, word: Array) -> bool:
    same = end - start == len(word)
    for index in range(len(word) if same else 0):
        same &= data[at(start + index)] | LOWER_CASE == word[index]
    return same


@inline
def _write_number(data: Array, start: int, end: int, mark: int, out: Array, place: int) -> int:
    """This and the other writers return the place in `out` after what they wrote."""
    after = _write_decimal(data, start, end, COMMA if mark == DecimalMark.COMMA else POINT, out, place)
    if mark != DecimalMark.EITHER:
        return after
    if after == NO_NUMBER:
        return _write_decimal(data, start, end, COMMA, out, place)
    other = _write_decimal(data, start, end, COMMA, out, after)
    return after if other == NO_NUMBER or other - after == after - place else AMBIGUOUS


@inline
def _write_decimal(data: Array, start: int, end: int, mark: int, out: Array, place: int) -> int:
    """Write -1,234.5 or .5 or 1e-05 as JSON does. 007 and 12e45678 are ids, and no numbers."""
    is_negative = data[at(start)] == MINUS  # signs come at random, so this takes no branch
    out[at(place)] = MINUS
    place += is_negative
    start += is_negative | (data[at(start)] == PLUS)
    here = _past_digits(data, start, end)
    digits = here - start
    if digits > 1 and data[at(start)] == ZERO:
        return NO_NUMBER
    place = _copy(data, start, here, out, place) if digits else _put(ZERO, out, place)
    if data[at(here)] != mark and 1 <= digits <= 3 and data[at(start)] != ZERO:
        while True:
            group = _past_grouping(data, here, end, POINT + COMMA - mark)
            if group == here or _past_digits(data, group, end) != group + 3:
                break
            place = _copy(data, group, group + 3, out, place)
            here = group + 3
    has_fraction = here < end and data[at(here)] == mark and _past_digits(data, here + 1, end) > here + 1
    if has_fraction:
        start = here + 1
        here = _past_digits(data, here + 1, end)
        place = _copy(data, start, here, out, _put(POINT, out, place))
    if (digits or has_fraction) and (here == end or _is_exponent(data, here, end, has_fraction)):
        return _copy(data, here, end, out, place)
    return NO_NUMBER


@inline
def _past_grouping(data: Array, here: int, end: int, other_mark: int) -> int:
    """Thousands are set apart by the mark that is not the decimal one, an apostrophe or a kind of space."""
    first, second, third = data[at(here)], data[at(here + 1)], data[at(here + 2)]
    if first in (other_mark, APOSTROPHE, SPACE):
        return min(here + 1, end)
    if (first, second) == NO_BREAK_SPACE:
        return min(here + 2, end)
    return min(here + 3, end) if (first, second, third) == NARROW_SPACE else here


@inline
def _is_exponent(data: Array, start: int, end: int, sign_is_optional: bool) -> bool:
    if end - start < 2 or data[at(start)] | LOWER_CASE != LETTER_E:
        return False
    is_signed = data[at(start + 1)] in (MINUS, PLUS)
    first = start + 1 + is_signed
    return (is_signed or sign_is_optional) and 0 < end - first <= 3 and _past_digits(data, first, end) == end


@inline
def _past_digits(data: Array, here: int, end: int) -> int:
    while True:
        digits = trailing_zeros(~bytes_between(data, here, ZERO, NINE))
        here = min(here + digits, end)
        if digits < BLOCK or here == end:
            return here


@inline
def _copy(data: Array, start: int, end: int, out: Array, place: int) -> int:
    """It may copy up to a block too much: a copy of fixed size is one instruction."""
    copy_bytes(out, place, data, start, BLOCK)
    if end - start > BLOCK:
        copy_bytes(out, place, data, start, end - start)
    return place + end - start


@inline
def _put(byte: int, out: Array, place: int) -> int:
    out[at(place)] = byte
    return place + 1
