"""One JSON message, walked once from its first byte to its last.

Most keys are spelled and ordered as in the last message, so the next key is guessed before it is parsed.
"""

import numpy as np

from logitd import limits
from logitd.compiled.jit import Array, Record, at, inline
from logitd.compiled.primitives import WIDE_BLOCK, common_prefix, copy_bytes, load_word, rarely
from logitd.decode.examples import Decoded
from logitd.decode.fields import FIELD_BUDGET, item_field, named_child, over_budget
from logitd.decode.json_strings import BROKEN, COLON, QUOTE, read_string, skip_space
from logitd.decode.numbers import MINUS, read_number
from logitd.decode.patterns import Patterns, Use
from logitd.decode.roles import (
    NO_FEATURES_KEY,
    begin_features,
    end_features,
    keep_features,
    reject_container,
    take_boolean,
    take_number,
    take_special,
    take_string,
)
from logitd.decode.tree import IGNORED, TOP, Field, Tree
from logitd.decode.values import SPACE, add_missing
from logitd.outcomes import Outcome

OPEN_OBJECT, CLOSE_OBJECT, COMMA, LOWER_T, LOWER_F, LOWER_N = b"{},tfn"
_TO_CLOSER = CLOSE_OBJECT - OPEN_OBJECT  # and a list's brackets lie as far apart
_TRUE, _FALSE, _NULL, _NAN, _INFINITY = (
    np.uint64(int.from_bytes(word, "little")) for word in (b"true", b"false", b"null", b"NaN", b"Infinity")
)
_BYTE_ORDER_MARK = np.uint64(0xBFBBEF)
BAD_KEY = -2  # as a field


@inline
def scan_json(out: Decoded, tree: Tree, patterns: Patterns, index: int, end: int) -> int:
    """Read the message at text[index:end], which a zero follows. EXAMPLE means only that it is well formed."""
    text = out.text
    index = skip_space(text, index + 3 * _starts_with(text, index, _BYTE_ORDER_MARK, 3))
    is_object = text[at(index)] == OPEN_OBJECT
    field = TOP if is_object else IGNORED
    parent = IGNORED
    depth = 0
    position = 0
    closer = 0
    budget = FIELD_BUDGET
    kept = NO_FEATURES_KEY
    while True:
        # A value of `field` starts here.
        byte = text[at(index)]
        record = tree.fields[at(field)]
        guess = tree.after[at(field)]
        if rarely(not record.ordinary and record.role == Use.FEATURES and field != parent):
            kept = begin_features(out, byte | 32 == LOWER_N)  # null or NaN
        if byte == QUOTE:
            index = _take_string(out, patterns, record, index + 1, field == parent)
        elif rarely(byte | 32 == OPEN_OBJECT):  # or a list: the two differ by a bit
            if depth == limits.NESTING:
                return Outcome.TOO_DEEP.value
            reject_container(out, record.role)
            level = out.levels[at(depth)]
            level.field = parent
            level.position = position
            level.closer = closer
            parent = field
            position = -1
            closer = byte + _TO_CLOSER
            depth += 1
            guess = tree.inside[at(field)]
            index += 1
        else:
            index = _take_unquoted(out, patterns, record, index, field == parent)
        if rarely(index == BROKEN):
            return Outcome.MALFORMED.value

        # Go on to the next value, and close what ends before it.
        while rarely(closer != CLOSE_OBJECT or not _guess_matches(guess, text, index)):
            start = index
            index = skip_space(text, index)
            if depth == 0:
                keep_features(out, kept)
                outcome = Outcome.EXAMPLE.value if is_object else Outcome.NOT_AN_OBJECT.value
                return outcome if index == end else Outcome.MALFORMED.value
            if text[at(index)] == closer:
                if tree.fields[at(parent)].role == Use.FEATURES:
                    kept = end_features(out)
                depth -= 1
                guess = tree.after[at(parent)]
                index += 1
                level = out.levels[at(depth)]
                parent = level.field
                position = level.position
                closer = level.closer
                continue
            if position >= 0 and text[at(index)] != COMMA:
                return Outcome.MALFORMED.value
            index += position >= 0
            if closer == CLOSE_OBJECT:
                field, index = _read_key(out, tree, patterns, parent, guess, start, index)
            else:
                index = skip_space(text, index)
                byte = text[at(index)]
                is_word = (byte == QUOTE) | (byte == LOWER_T) | (byte == LOWER_F)
                field = item_field(
                    out, tree, patterns, parent, position + 1, is_word, byte | 32 == OPEN_OBJECT
                )
            if rarely(field < IGNORED):
                return Outcome.MALFORMED.value if field == BAD_KEY else Outcome.TOO_MANY_FEATURES.value
            break
        else:
            field = guess.field
            index += guess.length
        position += 1
        budget -= tree.fields[at(field)].cost
        if rarely(over_budget(budget)):
            return Outcome.TOO_MANY_FEATURES.value


@inline
def _guess_matches(guess: Record, text: Array, index: int) -> bool:
    """Whether the guess is spelled out here, and its value follows at once. One of no length never is."""
    same = common_prefix(text, index, guess.spelling, 0)
    return bool(at(guess.length - 1) < at(same) and text[at(index + guess.length)] > SPACE)


@inline
def _read_key(
    out: Decoded, tree: Tree, patterns: Patterns, parent: int, guess: Record, start: int, index: int
) -> tuple[int, int]:
    """The field of the member at `index`, and where its value starts. All from `start` on is the next guess."""
    text = out.text
    quote = skip_space(out.text, index)
    if text[at(quote)] != QUOTE:
        return BAD_KEY, index
    stop, after = read_string(text, quote + 1, not tree.fields[at(parent)].pruned)
    colon = skip_space(text, after) if stop != BROKEN else quote
    if text[at(colon)] != COLON:
        return BAD_KEY, index
    value = skip_space(text, colon + 1)
    field = named_child(tree, patterns, parent, text, quote + 1, stop)
    if field > IGNORED and stop + 1 == after and value - start <= WIDE_BLOCK:  # and no escape was undone
        guess.field = field
        guess.length = value - start
        copy_bytes(guess.spelling, 0, text, start, WIDE_BLOCK)
    return field, value


@inline
def _take_string(out: Decoded, patterns: Patterns, field: Field, start: int, is_tag: bool) -> int:
    """Take a string, and return the index after it, or BROKEN."""
    stop, after = read_string(out.text, start, field.learned | field.special)
    if rarely(stop == BROKEN):
        return BROKEN
    take_string(out, patterns, field, start, stop, is_tag)
    return after


@inline
def _take_unquoted(out: Decoded, patterns: Patterns, field: Field, start: int, is_tag: bool) -> int:
    """Take a number or a word, and return the index after it, or BROKEN."""
    number = read_number(out.text, start, out.counts.text)
    if rarely(not number.is_json):
        return _take_word(out, patterns, field, start, is_tag)
    take_number(out, patterns, field, number)
    return number.stop


@inline
def _take_word(out: Decoded, patterns: Patterns, field: Field, start: int, is_tag: bool) -> int:
    """Take true, false, null, or Python's NaN or Infinity; return the index after it, or BROKEN."""
    text = out.text
    length = 4 * _starts_with(text, start, _NULL, 4) + 3 * _starts_with(text, start, _NAN, 3)
    if length:
        add_missing(out, field)
        return start + length
    length = 4 * _starts_with(text, start, _TRUE, 4) + 5 * _starts_with(text, start, _FALSE, 5)
    if length:
        take_boolean(out, patterns, field, start, start + length, is_tag)
        return start + length
    unsigned = start + (text[at(start)] == MINUS)
    if not _starts_with(text, unsigned, _INFINITY, 8):
        return BROKEN
    if field.learned:
        out.message.feature_fault = Outcome.NUMBER_TOO_LARGE.value
    if field.special:
        take_special(out, patterns, field.role, field.conditions, start, unsigned + 8, False)
    return int(unsigned + 8)


@inline
def _starts_with(text: Array, index: int, word: np.uint64, length: int) -> bool:
    return bool((load_word(text, index) ^ word) << np.uint64(64 - 8 * length) == 0)
