"""The value rules: what features a number or a string gives. Every format ends here."""

import numpy as np

from logitd import limits
from logitd.compiled.jit import Array, Record, at, inline
from logitd.compiled.primitives import BLOCK, bytes_between, rarely, trailing_zeros
from logitd.decode.examples import Decoded
from logitd.decode.keys import key_of
from logitd.decode.numbers import MINUS, NINE, Numeral, read_number, write_plainly
from logitd.decode.tree import Field
from logitd.decode.unicode import fold, read_character, write_character
from logitd.outcomes import Outcome

SPACE = ord(" ")
SMALLEST_ID = 3  # a whole number of this size or more is also a category
TEXT_PARTS = 3


@inline
def add_string(out: Decoded, field: Field, start: int, stop: int, is_tag: bool) -> None:
    """Add a string's features: a category, a number or words. A tag is a string in a list."""
    if field.ordinary and _is_surely_a_category(out.text, start, stop):
        add_category(out, field, start, stop, True)
    else:
        _add_any_string(out, field, start, stop, is_tag)


@inline
def _is_surely_a_category(text: Array, start: int, stop: int) -> bool:
    """Short, with no space, and with something that no decimal has: true of most strings."""
    first_space = trailing_zeros(bytes_between(text, start, 0, SPACE) | 1 << BLOCK)
    first_other = trailing_zeros(~bytes_between(text, start, MINUS, NINE))
    return bool(first_other < stop - start <= first_space)


@inline
def _add_any_string(out: Decoded, field: Field, start: int, stop: int, is_tag: bool) -> None:
    if start == stop or not field.learned:
        return
    is_inferred = not (is_tag or field.categorical or field.text)
    if is_inferred and out.text[at(start)] <= NINE:
        number = read_number(out.text, start, out.counts.text)
        if is_plain_decimal(number, stop):
            add_number(out, field, number)
            return
    if field.text or (is_inferred and _is_text(out.text, start, stop)):
        _add_words(out, field, start, stop)
    else:
        add_category(out, field, start, stop, True)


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
    may_be_id = field.has_ids & (size >= SMALLEST_ID)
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
    _name(out.numbers.names[at(count)], field, 0, 0)
    out.counts.numbers = count + 1


@inline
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
    _name(out.categories.names[at(count)], field, start, stop)
    out.counts.categories = count + wanted


@inline
def _name(name: Record, field: Field, start: int, stop: int) -> None:
    name.field = field.number
    name.partner = 0
    name.start = start
    name.stop = stop
