"""A number as people and spreadsheets spell it, written as JSON spells it."""

from logitd.compiled.jit import Array, at, inline
from logitd.compiled.primitives import BLOCK, bytes_between, trailing_zeros
from logitd.sources.files.lines import SPACE
from logitd.sources.files.tables.writing import copy, put

POINT, COMMA, APOSTROPHE, PLUS, MINUS, ZERO, NINE, LETTER_E = b".,'+-09e"
NO_BREAK_SPACE, NARROW_SPACE = tuple("\u00a0".encode()), tuple("\u202f".encode())
LOWER_CASE = 0x20
NO_NUMBER = -1


@inline
def write_decimal(data: Array, start: int, end: int, mark: int, out: Array, place: int) -> int:
    """Such as -1,234.5 or .5 or 1e-05. Not 007 or 12e45678, which are ids."""
    is_negative = data[at(start)] == MINUS  # signs come at random, so this takes no branch
    out[at(place)] = MINUS
    place, start = place + is_negative, start + (is_negative | (data[at(start)] == PLUS))
    here = _past_digits(data, start, end)
    digits = here - start
    if digits > 1 and data[at(start)] == ZERO:
        return NO_NUMBER
    place = copy(data, start, here, out, place) if digits else put(ZERO, out, place)
    if data[at(here)] != mark and 1 <= digits <= 3 and data[at(start)] != ZERO:
        while True:
            group = _past_grouping(data, here, end, POINT + COMMA - mark)
            if group == here or _past_digits(data, group, end) != group + 3:
                break
            place, here = copy(data, group, group + 3, out, place), group + 3
    has_fraction = here < end and data[at(here)] == mark and _past_digits(data, here + 1, end) > here + 1
    if has_fraction:
        start, here = here + 1, _past_digits(data, here + 1, end)
        place = copy(data, start, here, out, put(POINT, out, place))
    if (digits or has_fraction) and (here == end or _is_exponent(data, here, end, has_fraction)):
        return copy(data, here, end, out, place)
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
