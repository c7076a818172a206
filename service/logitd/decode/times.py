"""Reading a time in ISO 8601's usual spelling: 2027-01-04, or 2027-01-04T17:09[:08[.25]][Z or +01[:00]]."""

import math

from logitd.compiled.jit import Array, at, inline
from logitd.decode.numbers import MINUS, NINE, PLUS, POINT, ZERO

DATE_LENGTH = 10
HOUR, DAY = 3600, 86_400  # in seconds
_COLON, _COMMA, _SPACE, _T, _Z = b":, TZ"
_NO_DIGITS = -(10**6)  # so far below zero that no sum with other digits is valid


@inline
def may_be_time(text: Array, start: int, stop: int) -> bool:
    """A quick test that nearly all other strings fail."""
    return bool((stop - start >= DATE_LENGTH) & (text[at(start + 4)] == MINUS))


@inline
def read_time(text: Array, start: int, stop: int) -> float:
    """The Unix time in whole seconds, or NaN if this is no time. A time with no zone is in UTC."""
    year = 100 * _two_digits(text, start) + _two_digits(text, start + 2)
    month = _two_digits(text, start + 5)
    day = _two_digits(text, start + 8)
    if not (year > 0 and 1 <= month <= 12 and 1 <= day <= 31 and text[at(start + 7)] == MINUS):
        return math.nan
    midnight = DAY * _days_since_1970(year, month, day)
    if stop == start + DATE_LENGTH:
        return float(midnight)
    separator = text[at(start + DATE_LENGTH)]
    if separator != _T and separator != _SPACE:
        return math.nan
    return midnight + _time_of_day(text, start + DATE_LENGTH + 1, stop)


@inline
def _time_of_day(text: Array, index: int, stop: int) -> float:
    """Seconds from midnight in UTC, or NaN."""
    hour = _two_digits(text, index)
    minute = _two_digits(text, index + 3)
    if hour < 0 or minute < 0 or text[at(index + 2)] != _COLON:
        return math.nan
    index += 5
    second = 0
    if index < stop and text[at(index)] == _COLON:
        second = _two_digits(text, index + 1)
        index += 3
        if index < stop and (text[at(index)] == POINT or text[at(index)] == _COMMA):
            index += 1
            while index < stop and ZERO <= text[at(index)] <= NINE:
                index += 1
    return HOUR * hour + 60 * minute + second - _zone_offset(text, index, stop) if second >= 0 else math.nan


@inline
def _zone_offset(text: Array, start: int, stop: int) -> float:
    """Of nothing, Z, +01, +0100 or +01:00, in seconds. NaN for anything else."""
    length = stop - start
    sign = text[at(start)]
    if length == 0 or (length == 1 and sign == _Z):
        return 0.0
    has_minutes = length == 5 or (length == 6 and text[at(start + 3)] == _COLON)
    if not (sign in (PLUS, MINUS) and (length == 3 or has_minutes)):
        return math.nan
    offset = HOUR * _two_digits(text, start + 1) + (60 * _two_digits(text, stop - 2) if has_minutes else 0)
    if offset < 0:
        return math.nan
    return float(offset if sign == PLUS else -offset)


@inline
def _two_digits(text: Array, index: int) -> int:
    tens, ones = text[at(index)] - ZERO, text[at(index + 1)] - ZERO
    return int(10 * tens + ones) if 0 <= tens <= 9 and 0 <= ones <= 9 else _NO_DIGITS


@inline
def _days_since_1970(year: int, month: int, day: int) -> int:
    """Years are counted from March, so that a leap day comes last."""
    year -= month < 3
    leap_days = year // 4 - year // 100 + year // 400
    days_before_month = (153 * ((month + 9) % 12) + 2) // 5
    return 365 * year + leap_days + days_before_month + day - 719_469
