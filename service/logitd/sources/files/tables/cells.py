"""One cell of a table as a JSON value."""

from enum import IntEnum

import numpy as np

from logitd.compiled.jit import Array, at, inline
from logitd.compiled.primitives import BLOCK, bytes_between
from logitd.sources.files.lines import NEWLINE, RETURN, SPACE
from logitd.sources.files.tables.decimals import (
    COMMA,
    LOWER_CASE,
    NARROW_SPACE,
    NO_BREAK_SPACE,
    NO_NUMBER,
    POINT,
    write_decimal,
)
from logitd.sources.files.tables.writing import copy, copy_blocks, put

QUOTE, BACKSLASH = b'"\\'
AMBIGUOUS = -2
GROWTH = 6  # the most bytes that one byte of a cell can become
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
    return put(QUOTE, out, copy_blocks(data, start, end, out, put(QUOTE, out, place)))


@inline
def _has_punctuation(data: Array, start: int, end: int) -> bool:
    while True:
        found = bytes_between(data, start, 0, POINT) | bytes_between(data, start, BACKSLASH, BACKSLASH)
        found |= bytes_between(data, start, NO_BREAK_SPACE[-1], NARROW_SPACE[-1])
        if end - start <= BLOCK:
            return bool(found & ((1 << (end - start)) - 1))
        if found:
            return True
        start += BLOCK


@inline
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
        same &= data[at(start + index)] | LOWER_CASE == word[index]
    return same


@inline
def _write_string(data: Array, start: int, end: int, kind: int, out: Array, place: int) -> int:
    place = put(QUOTE, out, place)
    for index in range(start, end):
        byte = data[at(index)]
        if byte == RETURN and kind >= Kind.POINT:
            byte = NEWLINE  # undoes what `rows.OneRowALine` did
        if byte < SPACE or byte in (QUOTE, BACKSLASH) or (byte > 127 and kind == Kind.BYTES):
            place = copy(_ESCAPE, 0, len(_ESCAPE), out, place)
            place = put(_HEX[byte & 15], out, put(_HEX[byte >> 4], out, place))
        else:
            place = put(byte, out, place)
    return put(QUOTE, out, place)


@inline
def _write_number(data: Array, start: int, end: int, kind: int, out: Array, place: int) -> int:
    mark = COMMA if kind == Kind.COMMA else POINT
    after = write_decimal(data, start, end, mark, out, place)
    if kind != Kind.EITHER:
        return after
    if after == NO_NUMBER:
        return write_decimal(data, start, end, COMMA, out, place)
    other = write_decimal(data, start, end, COMMA, out, after)
    return after if other == NO_NUMBER or other - after == after - place else AMBIGUOUS
