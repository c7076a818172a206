"""One cell of a table as a JSON value. Each writer returns the place in `out` after what it wrote."""

from enum import IntEnum

import numpy as np

from logitd.compiled.jit import Array, at, inline, subroutine
from logitd.compiled.primitives import BLOCK, bytes_between, copy_bytes
from logitd.sources.files.lines import NEWLINE, RETURN, SPACE

QUOTE, BACKSLASH, POINT, COMMA, PLUS, MINUS, ZERO, NINE, LETTER_E = b'"\\.,+-09e'
NO_NUMBER = -1
AMBIGUOUS = -2
GROWTH = 6  # the most bytes that one byte of a cell can become
_LOWER_CASE = 0x20
_TRUE, _FALSE, NULL, _NAN, _ESCAPE, _HEX = (
    np.frombuffer(word, np.uint8)
    for word in (b"true", b"false", b"null", b"nan", b"\\u00", b"0123456789abcdef")
)
_FIRST_LETTER = ord("A")


class Kind(IntEnum):
    JSON = 0  # already
    TEXT = 1
    BYTES = 2
    # The rest are typed by people or spreadsheets, and named after their decimal mark.
    POINT = 3
    COMMA = 4
    EITHER = 5


@inline
def write_cell(data: Array, start: int, end: int, kind: int, out: Array, place: int) -> int:
    """Both arrays need a block of slack. A typed cell that is blank writes nothing."""
    if kind == Kind.JSON and start < end:
        return copy_blocks(data, start, end, out, place)
    # Most cells are right as they stand, in quotes.
    may_be_a_word = (end - start <= len(_FALSE)) & (data[at(start)] >= _FIRST_LETTER)
    if (start == end) | may_be_a_word | (kind == Kind.BYTES) | _has_punctuation(data, start, end):
        return _write_with_care(data, start, end, kind, out, place)
    return _put(QUOTE, out, copy_blocks(data, start, end, out, _put(QUOTE, out, place)))


@inline
def _has_punctuation(data: Array, start: int, end: int) -> bool:
    while True:
        found = bytes_between(data, start, 0, POINT) | bytes_between(data, start, BACKSLASH, BACKSLASH)
        if end - start <= BLOCK:
            return bool(found & ((1 << (end - start)) - 1))
        if found:
            return True
        start += BLOCK


@inline
def copy_blocks(data: Array, start: int, end: int, out: Array, place: int) -> int:
    """It may copy up to a block too much: a copy of fixed size is one instruction."""
    copy_bytes(out, place, data, start, BLOCK)
    if end - start > BLOCK:
        copy_bytes(out, place, data, start, end - start)
    return place + end - start


@inline
def copy(data: Array, start: int, end: int, out: Array, place: int) -> int:
    copy_bytes(out, place, data, start, end - start)
    return place + end - start


@inline
def _put(byte: int, out: Array, place: int) -> int:
    out[at(place)] = byte
    return place + 1


@subroutine
def _write_with_care(data: Array, start: int, end: int, kind: int, out: Array, place: int) -> int:
    if kind >= Kind.POINT:
        while start < end and data[at(start)] == SPACE:
            start += 1
        while start < end and data[at(end - 1)] == SPACE:
            end -= 1
        if start == end:
            return place
        if _spells(data, start, end, NULL) or _spells(data, start, end, _NAN):
            return copy(NULL, 0, len(NULL), out, place)
        if _spells(data, start, end, _TRUE):
            return copy(_TRUE, 0, len(_TRUE), out, place)
        if _spells(data, start, end, _FALSE):
            return copy(_FALSE, 0, len(_FALSE), out, place)
        if _has_punctuation(data, start, end):
            after = _write_number(data, start, end, kind, out, place)
            if after != NO_NUMBER:
                return after
    elif start == end:
        return copy(NULL, 0, len(NULL), out, place)
    return _write_string(data, start, end, kind, out, place)


@inline
def _spells(data: Array, start: int, end: int, word: Array) -> bool:
    same = end - start == len(word)
    for index in range(len(word) if same else 0):
        same &= data[at(start + index)] | _LOWER_CASE == word[index]
    return same


@inline
def _write_string(data: Array, start: int, end: int, kind: int, out: Array, place: int) -> int:
    place = _put(QUOTE, out, place)
    for index in range(start, end):
        byte = data[at(index)]
        if byte == RETURN and kind >= Kind.POINT:
            byte = NEWLINE  # undoes what `rows.OneRowALine` did
        if byte < SPACE or byte in (QUOTE, BACKSLASH) or (byte > 127 and kind == Kind.BYTES):
            place = copy(_ESCAPE, 0, len(_ESCAPE), out, place)
            place = _put(_HEX[byte & 15], out, _put(_HEX[byte >> 4], out, place))
        else:
            place = _put(byte, out, place)
    return _put(QUOTE, out, place)


@inline
def _write_number(data: Array, start: int, end: int, kind: int, out: Array, place: int) -> int:
    mark = COMMA if kind == Kind.COMMA else POINT
    after = _write_decimal(data, start, end, mark, out, place)
    if kind != Kind.EITHER:
        return after
    if after == NO_NUMBER:
        return _write_decimal(data, start, end, COMMA, out, place)
    other = _write_decimal(data, start, end, COMMA, out, after)
    return after if other == NO_NUMBER or other - after == after - place else AMBIGUOUS


@subroutine
def _write_decimal(data: Array, start: int, end: int, mark: int, out: Array, place: int) -> int:
    """Such as -1,234.5 or .5 or 1e-05. Not 007 or 12e45678, which are ids."""
    if data[at(start)] == MINUS:
        place = _put(MINUS, out, place)
    start += data[at(start)] in (MINUS, PLUS)
    here = _past_digits(data, start, end)
    digits = here - start
    if digits > 1 and data[at(start)] == ZERO:
        return NO_NUMBER
    place = copy(data, start, here, out, place) if digits else _put(ZERO, out, place)
    if 1 <= digits <= 3 and data[at(start)] != ZERO:
        grouping = POINT + COMMA - mark
        while here < end and data[at(here)] == grouping and _past_digits(data, here + 1, end) == here + 4:
            place, here = copy(data, here + 1, here + 4, out, place), here + 4
    has_fraction = here < end and data[at(here)] == mark and _past_digits(data, here + 1, end) > here + 1
    if has_fraction:
        start, here = here + 1, _past_digits(data, here + 1, end)
        place = copy(data, start, here, out, _put(POINT, out, place))
    if (digits or has_fraction) and (here == end or _is_exponent(data, here, end, has_fraction)):
        return copy(data, here, end, out, place)
    return NO_NUMBER


@inline
def _is_exponent(data: Array, start: int, end: int, sign_is_optional: bool) -> bool:
    if end - start < 2 or data[at(start)] | _LOWER_CASE != LETTER_E:
        return False
    is_signed = data[at(start + 1)] in (MINUS, PLUS)
    first = start + 1 + is_signed
    return (is_signed or sign_is_optional) and 0 < end - first <= 3 and _past_digits(data, first, end) == end


@inline
def _past_digits(data: Array, here: int, end: int) -> int:
    while here < end and ZERO <= data[at(here)] <= NINE:
        here += 1
    return here
