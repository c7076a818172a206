"""The value rules: what features a number or a string gives. Every format ends here."""

import numpy as np

from logitd import limits
from logitd.compiled.jit import Array, Record, at, inline, subroutine
from logitd.compiled.primitives import BLOCK, bytes_between, rarely
from logitd.decode.examples import Examples
from logitd.decode.keys import key_of
from logitd.decode.numbers import MINUS, ZERO, Number, read_number, write_plainly
from logitd.decode.outcomes import Outcome
from logitd.decode.patterns import Patterns
from logitd.decode.unicode import fold, read_character, write_character

SPACE = ord(" ")
SMALLEST_ID = 3  # a whole number of this size or more is also a category
TEXT_PARTS = 3


@inline
def add_string(out: Examples, patterns: Patterns, field: int, start: int, stop: int, is_tag: bool) -> None:
    """A tag is a string in a list."""
    if rarely(start == stop):
        return
    record = out.fields[at(field)]
    if rarely(not record.ordinary and record.text):
        add_words(out, field, start, stop)
    elif rarely(not (_plainly_a_category(out.text, start, stop) or is_tag or record.categorical)):
        _add_untyped_string(out, patterns, field, start, stop)
    else:
        add_category(out, field, start, stop, True)


@inline
def _plainly_a_category(text: Array, start: int, stop: int) -> bool:
    """Short, with no space, and with something that no decimal has: true of most strings."""
    own = (1 << min(stop - start, BLOCK)) - 1
    spaces = bytes_between(text, start, 0, SPACE) & own
    others = ~bytes_between(text, start, MINUS, ZERO + 9) & own
    return bool((stop - start <= BLOCK) & (spaces == 0) & (others != 0))


@inline
def _add_untyped_string(out: Examples, patterns: Patterns, field: int, start: int, stop: int) -> None:
    number = read_number(out.text, start, out.tally[0].text)
    if is_plain_decimal(number, stop):
        add_number(out, patterns, field, number)
    elif _is_text(out.text, start, stop):
        add_words(out, field, start, stop)
    else:
        add_category(out, field, start, stop, True)


@inline
def is_plain_decimal(number: Number, stop: int) -> bool:
    return number.stop == number.digits_stop == stop and number.is_json


@inline
def _is_text(text: Array, start: int, stop: int) -> bool:
    parts, after_space = 0, 1
    for index in range(start, stop, BLOCK):
        spaces = bytes_between(text, index, 0, SPACE)
        part_starts = ~spaces & (spaces << 1 | after_space) & ((1 << min(stop - index, BLOCK)) - 1)
        after_space = spaces >> (BLOCK - 1)
        while part_starts:
            parts, part_starts = parts + 1, part_starts & (part_starts - 1)
        if parts >= TEXT_PARTS:
            return True
    return False


@subroutine
def add_words(out: Examples, field: int, start: int, stop: int) -> None:
    """Each word is lowered where it stands."""
    text, word, end = out.text, start, start
    while start < stop:
        code, start = read_character(text, start)
        letter = fold(code)
        if letter:
            end = write_character(text, end, letter)
        else:
            add_category(out, field, word, end, end > word)
            word = end = start
    add_category(out, field, word, end, end > word)


@inline
def add_number(out: Examples, patterns: Patterns, field: int, number: Number) -> None:
    record, size = out.fields[at(field)], abs(number.value)
    as_category = rarely(not record.ordinary and (record.categorical or record.text))
    if not as_category or size > limits.NUMBER_SIZE:
        add_measure(out, field, number.value)
    may_be_id = patterns.whole_categories & (size >= SMALLEST_ID)
    if number.is_plain_integer:
        add_category(out, field, number.start, number.stop, as_category | may_be_id)
    elif rarely(as_category | (may_be_id & (size == np.floor(size)))) and size <= limits.NUMBER_SIZE:
        start, stop, whole = spell(out, number)
        add_category(out, field, start, stop, as_category | whole)


@inline
def add_measure(out: Examples, field: int, value: float) -> None:
    tally = out.tally[0]
    if rarely(not abs(value) <= limits.NUMBER_SIZE):
        tally.feature_fault = Outcome.NUMBER_TOO_LARGE.value
    entry = out.numbers[at(tally.numbers)]
    entry.key, entry.value = out.fields[at(field)].key, value
    _name(entry, field, 0, 0)
    tally.numbers = min(tally.numbers + 1, tally.number_limit)


@inline
def spell(out: Examples, number: Number) -> tuple[int, int, bool]:
    """The span of a finite number's plain spelling, and whether it is whole."""
    tally = out.tally[0]
    start = tally.text
    stop, whole = write_plainly(out.text, number, start)
    if stop > tally.text_limit:
        tally.feature_fault = Outcome.TOO_MANY_FEATURES.value
    else:
        tally.text = stop
    return start, stop, whole


@inline
def add_category(out: Examples, field: int, start: int, stop: int, wanted: bool) -> None:
    """An unwanted one is written all the same, and then overwritten: that costs less than a branch."""
    tally = out.tally[0]
    entry = out.categories[at(tally.categories)]
    entry.key, entry.value = key_of(out.fields[at(field)].key, out.text, start, stop), 1.0
    _name(entry, field, start, stop)
    tally.categories = min(tally.categories + wanted, tally.category_limit)


@inline
def _name(entry: Record, field: int, start: int, stop: int) -> None:
    entry.field, entry.partner, entry.start, entry.stop = field, 0, start, stop
