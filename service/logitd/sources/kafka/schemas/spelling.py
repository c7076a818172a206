"""Writing values as JSON text. Each function writes at `index`, and returns where it stopped."""

import numpy as np

from logitd.compiled.jit import Array, at, inline
from logitd.compiled.primitives import BLOCK, bytes_between, rarely
from logitd.compiled.text import write_byte, write_span
from logitd.decode.json_strings import BACKSLASH, COLON, QUOTE
from logitd.decode.numbers import MINUS, POINT, ZERO, write_signed
from logitd.decode.times import DAY, HOUR

_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
_BASE64 = np.frombuffer(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/", np.uint8)
_EQUALS, _LOWER_E, _LOWER_U, _LOWER_X, _T = b"=euxT"
_DAYS_IN_400_YEARS = 146_097
_DAYS_FROM_YEAR_0 = 719_468  # from its first of March to 1970


@inline
def write_escaped(text: Array, index: int, data: Array, start: int, stop: int) -> int:
    """A string's contents. Whether they are UTF-8 is for the JSON scanner to judge."""
    size = stop - start
    write_span(text, index, data, start, size)
    unusual = 0
    for block in range(index, index + size, BLOCK):
        controls = bytes_between(text, block, 0, 31)
        marks = bytes_between(text, block, QUOTE, QUOTE) | bytes_between(text, block, BACKSLASH, BACKSLASH)
        unusual |= (controls | marks) & ((1 << min(index + size - block, BLOCK)) - 1)
    if not rarely(unusual):
        return index + size
    for byte in data[start:stop]:
        if byte < 32:
            index = write_byte(text, write_byte(text, index, BACKSLASH), _LOWER_U)
            index = _write_hex_pair(text, _write_hex_pair(text, index, 0), byte)
        else:
            text[at(index)] = BACKSLASH
            index = write_byte(text, index + (byte in (QUOTE, BACKSLASH)), byte)
    return index


@inline
def write_hex(text: Array, index: int, data: Array, start: int, stop: int) -> int:
    """After 0x, which keeps the digits from passing for a number."""
    index = write_byte(text, write_byte(text, index, ZERO), _LOWER_X)
    for byte in data[start:stop]:
        index = _write_hex_pair(text, index, byte)
    return index


@inline
def write_base64(text: Array, index: int, data: Array, start: int, stop: int) -> int:
    for first in range(start, stop, 3):
        count = min(3, stop - first)
        bits = 0
        for place in range(count):
            bits |= data[at(first + place)] << (16 - 8 * place)
        for place in range(4):
            text[at(index + place)] = _BASE64[bits >> (18 - 6 * place) & 63] if place <= count else _EQUALS
        index += 4
    return index


@inline
def write_decimal(text: Array, index: int, data: Array, start: int, stop: int, scale: int) -> int:
    """A big-endian two's complement integer of any length, over ten to the power of `scale`."""
    is_negative = start < stop and data[at(start)] >= 128
    text[at(index)] = MINUS
    first = index + is_negative
    index = write_byte(text, first, 0)
    for place in range(start, stop):  # the digits are kept lowest first, and multiplied by 256 for each byte
        carry = int(np.int64(data[at(place)]))
        carry = 255 - carry + (place == stop - 1) if is_negative else carry
        digit = first
        while digit < index or carry:
            carry += 256 * text[at(digit)] if digit < index else 0
            digit = write_byte(text, digit, carry % 10)
            carry //= 10
        index = digit
    for step in range((index - first + 1) // 2):
        low, high = at(first + step), at(index - 1 - step)
        text[low], text[high] = ZERO + text[high], ZERO + text[low]
    return write_signed(text, write_byte(text, index, _LOWER_E), -scale, scale > 0) if scale else index


@inline
def write_date(text: Array, index: int, days: int) -> int:
    """Years are counted from March, so that a leap day comes last."""
    era, day = divmod(days + _DAYS_FROM_YEAR_0, _DAYS_IN_400_YEARS)
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    day -= 365 * year + year // 4 - year // 100
    month = (5 * day + 2) // 153
    day -= (153 * month + 2) // 5
    year += 400 * era + (month >= 10)
    index = (
        _write_digits(text, index, year, 4)
        if 0 <= year < 10_000
        else write_signed(text, index, year, year < 0)
    )
    index = _write_digits(text, write_byte(text, index, MINUS), (month + 2) % 12 + 1, 2)
    return _write_digits(text, write_byte(text, index, MINUS), day + 1, 2)


@inline
def write_clock(text: Array, index: int, seconds: int, fraction: int, digits: int) -> int:
    """The time of day, with so many digits of a fraction."""
    index = _write_digits(text, index, seconds % DAY // HOUR, 2)
    index = _write_digits(text, write_byte(text, index, COLON), seconds % HOUR // 60, 2)
    index = _write_digits(text, write_byte(text, index, COLON), seconds % 60, 2)
    return _write_digits(text, write_byte(text, index, POINT), fraction, digits) if digits else index


@inline
def write_instant(text: Array, index: int, seconds: int, fraction: int, digits: int) -> int:
    index = write_byte(text, write_date(text, index, seconds // DAY), _T)
    return write_clock(text, index, seconds, fraction, digits)


@inline
def _write_digits(text: Array, index: int, number: int, count: int) -> int:
    for place in range(index + count - 1, index - 1, -1):
        text[at(place)] = ZERO + number % 10
        number //= 10
    return index + count


@inline
def _write_hex_pair(text: Array, index: int, byte: int) -> int:
    return write_byte(text, write_byte(text, index, _HEX[byte >> 4]), _HEX[byte & 15])
