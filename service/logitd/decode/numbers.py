"""Decimal numbers, read exactly as `float()` reads them."""

from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from logitd.compiled.jit import Array, at, inline, outline
from logitd.compiled.primitives import (
    bits_of,
    float_of,
    leading_zeros,
    load_word,
    rarely,
    strtod,
    trailing_zeros,
    wide_product,
)

ZERO, NINE, MINUS, PLUS, POINT, LOWER_E = b"09-+.e"
_U = np.uint64
_REACH = 280  # powers of ten up to here give neither overflow nor a subnormal result


def _leading_bits(power: int) -> tuple[int, int]:
    """m and e, with 10**power a little above or at m * 2**e, and m of exactly 64 bits."""
    scaled = int(Fraction(10) ** power * 2**1100)
    excess = scaled.bit_length() - 64
    return scaled >> excess, excess - 1100


_POWERS = [_leading_bits(power) for power in range(-_REACH, _REACH + 1)]
_POWER_BITS = np.array([bits for bits, _ in _POWERS], np.uint64)
_POWER_SHIFTS = np.array([shift for _, shift in _POWERS], np.int64)
_SMALL_POWERS = 10 ** np.arange(9, dtype=np.uint64)
_EXACT_POWERS = 10.0 ** np.arange(15)
# By its count of digits, the least that a whole number with no needless zero can be.
_LEAST = np.array([1, 0, *(10**power for power in range(1, 18))], np.uint64)


class Numeral(NamedTuple):
    """A number as it is written, from `start` to `stop`. Formats differ in which spellings they allow."""

    value: float
    start: int
    digits: int  # where they start, after any sign
    point: int  # where the whole part stops
    digits_stop: int
    stop: int
    exponent: int
    is_json: bool
    is_plain_integer: bool  # if so, it is written as `write_plainly` would write it


@inline
def read_number(text: Array, start: int, scratch: int) -> Numeral:
    """Read as much as looks like a number. `text[scratch:]` is free, with room for a copy of it."""
    negative = text[at(start)] == MINUS
    digits = start + negative
    point, mantissa = _read_digits(text, digits, _U(0))
    whole_digits = point - digits
    follows = text[at(point)]
    is_whole = follows != POINT and follows | 32 != LOWER_E and whole_digits < len(_LEAST)
    if is_whole and mantissa >= max(_LEAST[at(whole_digits)], _U(negative)):
        value = float(-np.int64(mantissa) if negative else np.int64(mantissa))
        return Numeral(value, start, digits, point, point, point, 0, True, True)

    is_json = (whole_digits == 1) | ((whole_digits > 1) & (text[at(digits)] != ZERO))
    digits_stop = point
    decimals = 0
    if follows == POINT:
        digits_stop, mantissa = _read_digits(text, point + 1, mantissa)
        decimals = digits_stop - point - 1
        is_json &= decimals > 0
    stop = digits_stop
    exponent = 0
    if rarely(text[at(stop)] | 32 == LOWER_E):
        stop, exponent = _read_exponent(text, stop)
    size = -1.0
    if digits_stop - digits <= len(_EXACT_POWERS) - 1 and not exponent:
        size = np.int64(mantissa) / _EXACT_POWERS[at(decimals)]  # both are exact, so it is rounded once
    elif digits_stop - digits <= 19 or _fits_a_word(text, digits, digits_stop):
        size = _nearest(mantissa, exponent - decimals)
    if rarely(size < 0):
        size = _nearest_slowly(text, digits, digits_stop, exponent - decimals, scratch)
    value = _signed(size, negative)
    return Numeral(value, start, digits, point, digits_stop, stop, exponent, is_json, False)


@inline
def read_signed_number(text: Array, start: int, scratch: int) -> Numeral:
    """`read_number`, allowing the plus sign of formats other than JSON. The number starts after it."""
    has_plus = rarely(text[at(start)] == PLUS) and text[at(start + 1)] != MINUS
    return read_number(text, start + has_plus, scratch)


@inline
def _signed(size: float, negative: bool) -> float:
    """Apply the sign with no branch, since signs come at random."""
    return float(float_of(bits_of(size) | np.int64(negative) << 63))


@inline
def fills(number: Numeral, stop: int) -> bool:
    """Whether the text up to `stop` is a number in any spelling that `float()` takes."""
    has_digits = number.point > number.digits or number.digits_stop > number.point + 1
    return has_digits and number.stop == stop


@inline
def _read_digits(text: Array, index: int, mantissa: Any) -> tuple[int, Any]:
    """Add digits to the mantissa: eight, then sixteen at a time, about as many as a full float has."""
    stop, mantissa = _read_eight(text, index, mantissa)
    while stop == index + 8:
        index, mantissa = _read_eight(text, index + 8, mantissa)
        stop, mantissa = _read_eight(text, index, mantissa)
    return stop, mantissa


@inline
def _read_eight(text: Array, index: int, mantissa: Any) -> tuple[int, Any]:
    """Up to eight digits, with no branch on how many there are."""
    word = load_word(text, index) ^ _U(0x3030303030303030)
    count = trailing_zeros(((word + _U(0x7676767676767676)) | word) & _U(0x8080808080808080)) >> 3
    half_shift = _U(32 - 4 * count)
    word = word << half_shift << half_shift
    word = (word * _U(2561) >> _U(8)) & _U(0x00FF00FF00FF00FF)
    word = (word * _U(6553601) >> _U(16)) & _U(0x0000FFFF0000FFFF)
    return index + count, mantissa * _SMALL_POWERS[at(count)] + (word * _U(42949672960001) >> _U(32))


@inline
def _read_exponent(text: Array, letter: int) -> tuple[int, int]:
    sign = text[letter + 1]
    first = index = letter + 1 + (sign == MINUS or sign == PLUS)  # noqa: SIM109
    size = 0
    while ZERO <= text[index] <= NINE:
        size = min(size * 10 + text[index] - ZERO, 10**10)
        index += 1
    return (index, -size if sign == MINUS else size) if index > first else (letter, 0)


@inline
def _fits_a_word(text: Array, start: int, stop: int) -> bool:
    while start < stop and (text[at(start)] == ZERO or text[at(start)] == POINT):
        start += 1
    return stop - start <= 19


@inline
def _nearest(mantissa: Any, power: int) -> float:
    """The float nearest to mantissa * 10**power, by one wide product; -1 where that cannot tell."""
    if rarely((power == 0) | (mantissa == 0)):
        return float(mantissa)
    if rarely(abs(power) > _REACH):
        return -1.0
    shift = leading_zeros(mantissa)
    high, _ = wide_product(mantissa << _U(shift), _POWER_BITS[at(power + _REACH)])
    spare = leading_zeros(high)
    high <<= _U(spare)
    rest = np.int64(high & _U(0x7FF))
    # The true rest is up to 4 more, so near one half it could go either way.
    if rarely(at(rest - 0x3FC) <= 4):
        return -1.0
    scale: float = float_of((_POWER_SHIFTS[at(power + _REACH)] + 75 - shift - spare + 1023) << 52)
    return float(np.int64(high >> _U(11)) + (rest > 0x400)) * scale


@outline
def _nearest_slowly(text: Array, start: int, stop: int, power: int, scratch: int) -> float:
    """The nearest float by `strtod`, which gets no decimal point, since that depends on the locale."""
    end = scratch
    for index in range(start, stop):
        text[end] = text[index]
        end += text[index] != POINT
    text[end] = LOWER_E
    text[end + 1] = MINUS if power < 0 else PLUS
    text[write_integer(text, end + 2, abs(power))] = 0
    size: float = strtod(text, scratch)
    return size


@inline
def write_integer(text: Array, start: int, number: int) -> int:
    """Write the digits of a number, taken as unsigned, and return where they stop."""
    stop = start + 1
    rest = _U(number) // _U(10)
    while rest:
        stop += 1
        rest //= _U(10)
    rest = _U(number)
    for index in range(stop - 1, start - 1, -1):
        text[at(index)] = _U(ZERO) + rest % _U(10)
        rest //= _U(10)
    return stop


@inline
def write_signed(text: Array, start: int, number: int, is_negative: bool) -> int:
    """As `write_integer`, with a minus sign where it is asked for."""
    text[at(start)] = MINUS
    return write_integer(text, start + is_negative, abs(number))


@inline
def write_plainly(text: Array, number: Numeral, start: int) -> tuple[int, bool]:
    """Write the one spelling that all equal numbers share; where it stops, and whether it is whole.

    It has no exponent and no needless zero. For a finite value it is under 330 bytes longer than the original.
    """
    if number.value == 0:
        text[start] = ZERO
        return start + 1, True
    first, last = number.digits, number.digits_stop - 1
    while text[first] == ZERO or text[first] == POINT:
        first += 1
    while text[last] == ZERO or text[last] == POINT:
        last -= 1
    highest = number.point - first - (first < number.point) + number.exponent
    lowest = number.point - last - (last < number.point) + number.exponent
    text[start] = MINUS
    end = start + (number.value < 0)
    for power in range(max(highest, 0), min(lowest, 0) - 1, -1):
        text[end] = POINT
        end += power == -1
        place = power - number.exponent
        text[end] = text[number.point - place - (place >= 0)] if lowest <= power <= highest else ZERO
        end += 1
    return end, lowest >= 0
