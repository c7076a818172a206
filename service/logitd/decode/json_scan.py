"""One JSON message, walked once from its first byte to its last."""

import numpy as np

from logitd import limits
from logitd.compiled.jit import Array, Record, at, inline, subroutine
from logitd.compiled.primitives import WIDE_BLOCK, common_prefix, copy_bytes, load_word, rarely
from logitd.decode.examples import Examples
from logitd.decode.fields import (
    ALLOWANCE,
    NOWHERE,
    TOP,
    UNSPELLED,
    named_child,
    numbered_child,
    overdrawn,
)
from logitd.decode.json_strings import BROKEN, QUOTE, read_string
from logitd.decode.numbers import read_number
from logitd.decode.outcomes import Outcome
from logitd.decode.patterns import Patterns, Use
from logitd.decode.roles import refuse_container, take_special
from logitd.decode.values import add_category, add_number, add_string

OPEN_OBJECT, CLOSE_OBJECT, COMMA, COLON, MINUS, ZERO, LOWER_T, LOWER_F, LOWER_N = b"{},:-0tfn"
_TRUE, _FALSE, _NULL, _NAN, _INFINITY = (
    np.uint64(int.from_bytes(word, "little")) for word in (b"true", b"false", b"null", b"NaN", b"Infinity")
)
_BYTE_ORDER_MARK = np.uint64(0xBFBBEF)
_WHITE_SPACE = sum(1 << byte for byte in b" \t\n\r")
_BAD_KEY = -2


@inline
def scan_json(out: Examples, patterns: Patterns, index: int, end: int) -> int:
    """Read the message at text[index:end], which a zero follows. EXAMPLE means only that it is well formed."""
    text, tally = out.text, out.tally[0]
    index = _skip_space(text, index + 3 * _starts_with(text, index, _BYTE_ORDER_MARK, 3))
    is_object = text[at(index)] == OPEN_OBJECT
    field, parent = TOP if is_object else NOWHERE, NOWHERE
    depth, position, closer, allowance = 0, 0, 0, ALLOWANCE
    kept = (-1, 0, 0)  # what `features` held, once it has been read

    while True:
        # A value of `field` starts here.
        byte, record, opened = text[at(index)], out.fields[at(field)], False
        if rarely(not record.ordinary and record.role == Use.FEATURES and field != parent):
            kept = _begin_features(out, byte)
        if rarely(
            byte | 32 == OPEN_OBJECT
        ):  # or a list: they differ by a bit, and each is 2 below its closer
            if depth == limits.NESTING:
                return Outcome.TOO_DEEP.value
            refuse_container(out, record.role)
            level = out.levels[at(depth)]
            level.field, level.position, level.closer = parent, position, closer
            parent, position, closer, depth = field, 0, byte + 2, depth + 1
            index = _skip_space(text, index + 1)
            opened = text[at(index)] != closer
        else:
            index = _take_scalar(out, patterns, field, index, field == parent)
            if rarely(index == BROKEN):
                return Outcome.MALFORMED.value

        # Close what ends here, up to the next comma.
        while not opened:
            if rarely(text[at(index)] != COMMA or depth == 0):
                index = _skip_space(text, index)
                if depth == 0:
                    return _finish(out, kept, is_object) if index == end else Outcome.MALFORMED.value
                if text[at(index)] == closer:
                    if out.fields[at(parent)].role == Use.FEATURES:
                        kept = (tally.numbers, tally.categories, tally.feature_fault)
                    depth, field, index = depth - 1, parent, index + 1
                    level = out.levels[at(depth)]
                    parent, position, closer = level.field, level.position, level.closer
                    continue
                if text[at(index)] != COMMA:
                    return Outcome.MALFORMED.value
            index, position = index + 1, position + 1
            break

        if closer == CLOSE_OBJECT:
            field, index = _read_key(out, patterns, parent, field, position, index)
        else:
            index = _skip_space(text, index)
            field = _list_field(out, patterns, parent, position, text[at(index)])
        if rarely(field < NOWHERE):
            return Outcome.MALFORMED.value if field == _BAD_KEY else Outcome.TOO_MANY_FEATURES.value
        allowance -= out.fields[at(field)].charge
        if rarely(overdrawn(allowance)):
            return Outcome.TOO_MANY_FEATURES.value


@inline
def _begin_features(out: Examples, byte: int) -> tuple[int, int, int]:
    """With a `features` key, the other fields are not features: forget those read so far."""
    tally, head = out.tally[0], out.heads[at(out.tally[0].examples)]
    tally.numbers, tally.categories = head.numbers_stop, head.categories_stop
    tally.feature_fault = Outcome.EXAMPLE.value
    is_empty = byte | 32 == LOWER_N  # null or NaN
    return tally.numbers, tally.categories, Outcome.EXAMPLE.value if is_empty else Outcome.BAD_FEATURES.value


@inline
def _finish(out: Examples, kept: tuple[int, int, int], is_object: bool) -> int:
    tally = out.tally[0]
    if kept[0] >= 0:
        tally.numbers, tally.categories, tally.feature_fault = kept
        tally.weight *= tally.plain_weight  # the settings leave one of the two at 1
    return Outcome.EXAMPLE.value if is_object else Outcome.NOT_AN_OBJECT.value


@inline
def _take_scalar(out: Examples, patterns: Patterns, field: int, start: int, is_tag: bool) -> int:
    """The index after it, or BROKEN."""
    text, record = out.text, out.fields[at(field)]
    byte, ordinary = text[at(start)], record.ordinary
    if byte == QUOTE:
        stop, after = read_string(text, start + 1, ordinary or record.learned or _is_special(record))
        if rarely(stop == BROKEN):
            return BROKEN
        if rarely(not ordinary and _is_special(record) and stop > start + 1):
            take_special(out, patterns, record.role, record.conditions, start + 1, stop, True)
        if ordinary or record.learned:
            add_string(out, patterns, field, start + 1, stop, is_tag)
        return after
    if rarely(text[at(start + (byte == MINUS))] > ZERO + 9):
        return _take_word(out, patterns, field, start)
    number = read_number(text, start, out.tally[0].text)
    if rarely(not number.is_json):
        return BROKEN
    if rarely(not ordinary and _is_special(record)):
        take_special(out, patterns, record.role, record.conditions, start, number.stop, False)
    if ordinary or record.learned:
        add_number(out, patterns, field, number)
    return number.stop


@inline
def _is_special(field: Record) -> bool:
    return bool(field.role | field.conditions)


@subroutine
def _take_word(out: Examples, patterns: Patterns, field: int, start: int) -> int:
    """true, false, null, and the NaN and Infinity that Python writes."""
    text, record = out.text, out.fields[at(field)]
    if _starts_with(text, start, _NULL, 4):
        return start + 4
    if _starts_with(text, start, _NAN, 3):
        return start + 3
    unsigned = start + (text[at(start)] == MINUS)
    infinite = _starts_with(text, unsigned, _INFINITY, 8)
    length = 4 * _starts_with(text, start, _TRUE, 4) + 5 * _starts_with(text, start, _FALSE, 5)
    if not (length or infinite):
        return BROKEN
    stop: int = unsigned + 8 if infinite else start + length
    if _is_special(record):
        take_special(out, patterns, record.role, record.conditions, start, stop, False)
    if record.learned and infinite:
        out.tally[0].feature_fault = Outcome.NUMBER_TOO_LARGE.value
    elif record.learned:
        add_category(out, field, start, stop, True)
    return stop


@inline
def _read_key(
    out: Examples, patterns: Patterns, parent: int, previous: int, position: int, start: int
) -> tuple[int, int]:
    """A member's field and where its value starts. Most keys are spelled and ordered as in the last message."""
    guess = out.fields[at(previous)].next_sibling if position else out.fields[at(parent)].first_child
    length = out.fields[at(guess)].spelling_length
    same = common_prefix(out.text, start, out.spellings, guess * WIDE_BLOCK) >= length
    if rarely(not same or out.text[at(start + length)] <= 32):
        return _look_up_key(out, patterns, parent, previous, position, start)
    return guess, start + length


@inline
def _look_up_key(
    out: Examples, patterns: Patterns, parent: int, previous: int, position: int, start: int
) -> tuple[int, int]:
    quote = _skip_space(out.text, start)
    if out.text[at(quote)] != QUOTE:
        return _BAD_KEY, start
    stop, after = read_string(out.text, quote + 1, not out.fields[at(parent)].sealed)
    colon = _skip_space(out.text, after) if stop != BROKEN else quote
    if out.text[at(colon)] != COLON:
        return _BAD_KEY, start
    value = _skip_space(out.text, colon + 1)
    field = named_child(out, patterns, parent, quote + 1, stop)
    if field > NOWHERE:
        if position:
            out.fields[at(previous)].next_sibling = field
        else:
            out.fields[at(parent)].first_child = field
        intact = stop + 1 == after and value - start <= WIDE_BLOCK
        out.fields[at(field)].spelling_length = value - start if intact else UNSPELLED
        copy_bytes(out.spellings, field * WIDE_BLOCK, out.text, start, WIDE_BLOCK)
    return field, value


@inline
def _list_field(out: Examples, patterns: Patterns, parent: int, position: int, byte: int) -> int:
    """Tags belong to the list's own field, and all else to one named by its position."""
    record = out.fields[at(parent)]
    is_word = (byte == QUOTE) | (byte == LOWER_T) | (byte == LOWER_F)
    is_tag = is_word or ((record.categorical or record.text) and byte | 32 != OPEN_OBJECT)
    if not is_tag:
        return numbered_child(out, patterns, parent, position)
    return parent if record.learned or record.conditions else NOWHERE


@inline
def _starts_with(text: Array, index: int, word: np.uint64, length: int) -> bool:
    return bool((load_word(text, index) ^ word) << np.uint64(64 - 8 * length) == 0)


@inline
def _skip_space(text: Array, index: int) -> int:
    while text[at(index)] <= 32 and _WHITE_SPACE >> text[at(index)] & 1:
        index += 1
    return index
