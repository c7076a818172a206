"""The value rules: what features a number or a string gives. Every format ends here."""

import math

import numpy as np

from logitd import limits
from logitd.compiled.jit import Array, Record, at, inline, outline
from logitd.compiled.primitives import BLOCK, bytes_between, load_word, rarely, trailing_zeros
from logitd.decode.examples import Decoded
from logitd.decode.keys import key_of
from logitd.decode.numbers import MINUS, NINE, Numeral, read_number, write_plainly
from logitd.decode.times import DATE_LENGTH, may_be_time, read_time
from logitd.decode.tree import Field
from logitd.decode.unicode import fold, read_character, write_character
from logitd.outcomes import Outcome

SPACE = ord(" ")
SMALLEST_ID = 3  # a whole number of this size or more is also a category
TEXT_PARTS = 3
_TRUE, _FALSE, _LOWER_CASE = (int.from_bytes(word, "little") for word in (b"true", b"false", b" " * 5))


@inline
def add_string(out: Decoded, field: Field, start: int, stop: int, is_tag: bool) -> None:
    """Add a string's features: a category, a number, a boolean, a time or words. A tag is a string in a list."""
    if field.ordinary and _is_surely_a_category(out.text, start, stop):
        add_category(out, field, start, stop, True)
    else:
        _add_any_string(out, field, start, stop, is_tag)


@inline
def _is_surely_a_category(text: Array, start: int, stop: int) -> bool:
    """Short, with no space, and no decimal, boolean or time: true of most strings."""
    first_space = trailing_zeros(bytes_between(text, start, 0, SPACE) | 1 << BLOCK)
    first_other = trailing_zeros(~bytes_between(text, start, MINUS, NINE))
    is_other_type = _is_boolean(text, start, stop) | may_be_time(text, start, stop)
    return bool(first_other < stop - start <= first_space) and not is_other_type


@inline
def _is_boolean(text: Array, start: int, stop: int) -> bool:
    """Whether it is true or false, in any letter case."""
    word = np.int64(load_word(text, start)) | _LOWER_CASE
    is_true = (stop - start == 4) & (word & 0xFFFF_FFFF == _TRUE)
    return bool(is_true | (stop - start == 5) & (word & 0xFF_FFFF_FFFF == _FALSE))


@inline
def _add_any_string(out: Decoded, field: Field, start: int, stop: int, is_tag: bool) -> None:
    if start == stop or not field.learned:
        if not is_tag:
            add_missing(out, field)
        return
    is_inferred = not (is_tag or field.categorical or field.text)
    if is_inferred and _add_as_number(out, field, start, stop):
        return
    if field.text or (is_inferred and _is_text(out.text, start, stop)):
        _add_words(out, field, start, stop)
    else:
        add_category(out, field, start, stop, True)


@inline
def _add_as_number(out: Decoded, field: Field, start: int, stop: int) -> bool:
    """Add a string that holds a decimal, a boolean or a time, and return whether it does."""
    if field.enriched and _is_boolean(out.text, start, stop):
        add_boolean(out, field, start, stop, False)
        return True
    if out.text[at(start)] > NINE:
        return False
    if field.enriched and may_be_time(out.text, start, stop):
        seconds = read_time(out.text, start, stop)
        if not math.isnan(seconds):
            _add_with_category(out, field, seconds, start, stop, stop - start > DATE_LENGTH)
            return True
    number = read_number(out.text, start, out.counts.text)
    if is_plain_decimal(number, stop):
        add_number(out, field, number)
    return is_plain_decimal(number, stop)


@inline
def add_boolean(out: Decoded, field: Field, start: int, stop: int, is_tag: bool) -> None:
    """Add true as the number 1 and false as 0, unless it is a tag or the settings make it a category."""
    if is_tag or field.categorical or field.text or not field.enriched:
        add_category(out, field, start, stop, True)
    else:
        _add_with_category(out, field, 1.0 if stop - start == len("true") else 0.0, start, stop, True)


@inline
def _add_with_category(
    out: Decoded, field: Field, value: float, start: int, stop: int, retired: bool
) -> None:
    add_numeric(out, field, value)
    add_category(out, field, start, stop, True)
    out.categories.names[at(out.counts.categories - 1)].retired = retired


@inline
def add_missing(out: Decoded, field: Field) -> None:
    """Mark a vector's coordinate as missing, since one that is left out is zero. Other fields need no mark."""
    if field.is_coordinate:
        add_numeric(out, field, 0.0)
        out.numbers.values[at(out.counts.numbers - 1)] = math.nan


@inline
def is_plain_decimal(number: Numeral, stop: int) -> bool:
    """Whether the text up to `stop` is a JSON number with no exponent."""
    return number.stop == number.digits_stop == stop and number.is_json


@inline
def _is_text(text: Array, start: int, stop: int) -> bool:
    parts = 0
    after_space = 1
    for index in range(start, stop, BLOCK):
        spaces = bytes_between(text, index, 0, SPACE)
        part_starts = ~spaces & (spaces << 1 | after_space) & ((1 << min(stop - index, BLOCK)) - 1)
        after_space = spaces >> (BLOCK - 1)
        while part_starts:
            parts += 1
            part_starts = part_starts & (part_starts - 1)
        if parts >= TEXT_PARTS:
            return True
    return False


@inline
def _add_words(out: Decoded, field: Field, start: int, stop: int) -> None:
    """Add each word as a category, lowering its case in place."""
    text = out.text
    counts = out.counts
    word = start
    end = start
    while start < stop:
        code, start = read_character(text, start)
        letter = fold(code)
        if letter:
            end = write_character(text, end, letter)
        else:
            add_category(out, field, word, end, (end > word) & (counts.categories < counts.category_limit))
            word = end = start
    add_category(out, field, word, end, end > word)


@inline
def add_number(out: Decoded, field: Field, number: Numeral) -> None:
    """Add a number's features: its value, and a category if it may be an id or the settings say so."""
    if rarely(not field.ordinary) and not field.learned:
        return
    size = abs(number.value)
    as_category = rarely(not field.ordinary and (field.categorical or field.text))
    if not as_category or size > limits.NUMBER_SIZE:
        add_numeric(out, field, number.value)
    may_be_id = field.enriched & (size >= SMALLEST_ID)
    if number.is_plain_integer:
        add_category(out, field, number.start, number.stop, as_category | may_be_id)
    elif rarely(as_category | (may_be_id & (size == np.floor(size)))) and size <= limits.NUMBER_SIZE:
        start, stop, whole = spell(out, number.start)
        add_category(out, field, start, stop, as_category | whole)


@inline
def add_numeric(out: Decoded, field: Field, value: float) -> None:
    """Append one numeric feature."""
    count = out.counts.numbers
    if rarely(not abs(value) <= limits.NUMBER_SIZE):
        out.message.feature_fault = Outcome.NUMBER_TOO_LARGE.value
    out.numbers.keys[at(count)] = field.key
    out.numbers.values[at(count)] = value
    _name(out.numbers.names[at(count)], field, 0, 0, field.is_coordinate)
    out.counts.numbers = count + 1


@outline
def spell(out: Decoded, index: int) -> tuple[int, int, bool]:
    """Write out the finite number that starts here in its plain spelling; its span, and whether it is whole."""
    counts = out.counts
    start = out.counts.text
    stop, whole = write_plainly(out.text, read_number(out.text, index, start), start)
    if stop > counts.text_limit:
        out.message.feature_fault = Outcome.TOO_MANY_FEATURES.value
    else:
        counts.text = stop
    return start, stop, whole


@inline
def add_category(out: Decoded, field: Field, start: int, stop: int, wanted: bool) -> None:
    """Append a category if `wanted`. If not, it is written and later overwritten: cheaper than a branch."""
    count = out.counts.categories
    out.categories.keys[at(count)] = key_of(field.key, out.text, start, stop)
    _name(out.categories.names[at(count)], field, start, stop, False)
    out.counts.categories = count + wanted


@inline
def _name(name: Record, field: Field, start: int, stop: int, is_sparse: bool) -> None:
    name.field = field.number
    name.partner = 0
    name.start = start
    name.stop = stop
    name.sparse = is_sparse
    name.retired = False
