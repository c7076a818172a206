"""One JSON message, walked once from its first byte to its last."""

import numpy as np

from logitd import limits
from logitd.compiled.jit import Array, at, inline
from logitd.compiled.primitives import load_word, rarely
from logitd.decode.examples import Decoded
from logitd.decode.fields import ALLOWANCE, numbered_child, overdrawn
from logitd.decode.json_keys import BAD_KEY, comes_true, read_key
from logitd.decode.json_strings import BROKEN, QUOTE, read_string, skip_space
from logitd.decode.numbers import MINUS, read_number
from logitd.decode.patterns import Patterns, Use
from logitd.decode.roles import refuse_container, take_special
from logitd.decode.tree import NOWHERE, TOP, Field, Tree
from logitd.decode.values import add_category, add_number, add_string
from logitd.outcomes import Outcome

OPEN_OBJECT, CLOSE_OBJECT, COMMA, LOWER_T, LOWER_F, LOWER_N = b"{},tfn"
_TO_CLOSER = CLOSE_OBJECT - OPEN_OBJECT  # and a list's brackets lie as far apart
_TRUE, _FALSE, _NULL, _NAN, _INFINITY = (
    np.uint64(int.from_bytes(word, "little")) for word in (b"true", b"false", b"null", b"NaN", b"Infinity")
)
_BYTE_ORDER_MARK = np.uint64(0xBFBBEF)


@inline
def scan_json(out: Decoded, tree: Tree, patterns: Patterns, index: int, end: int) -> int:
    """Read the message at text[index:end], which a zero follows. EXAMPLE means only that it is well formed."""
    text, tally = out.text, out.tally
    index = skip_space(text, index + 3 * _starts_with(text, index, _BYTE_ORDER_MARK, 3))
    is_object = text[at(index)] == OPEN_OBJECT
    field, parent = TOP if is_object else NOWHERE, NOWHERE
    depth, position, closer, allowance = 0, 0, 0, ALLOWANCE
    kept = (-1, 0, 0)  # what `features` held, once it has been read
    while True:
        # A value of `field` starts here.
        byte, record, guess = text[at(index)], tree.fields[at(field)], tree.after[at(field)]
        if rarely(not record.ordinary and record.role == Use.FEATURES and field != parent):
            kept = _begin_features(out, byte)
        if byte == QUOTE:
            index = _take_string(out, patterns, record, index + 1, field == parent)
        elif rarely(byte | 32 == OPEN_OBJECT):  # or a list: the two differ by a bit
            if depth == limits.NESTING:
                return Outcome.TOO_DEEP.value
            refuse_container(out, record.role)
            level = out.levels[at(depth)]
            level.field, level.position, level.closer = parent, position, closer
            parent, position, closer, depth = field, -1, byte + _TO_CLOSER, depth + 1
            guess, index = tree.inside[at(field)], index + 1
        else:
            index = _take_bare(out, patterns, record, index)
        if rarely(index == BROKEN):
            return Outcome.MALFORMED.value

        # Go on to the next value, and close what ends before it.
        while rarely(closer != CLOSE_OBJECT or not comes_true(guess, text, index)):
            start, index = index, skip_space(text, index)
            if depth == 0:
                return _finish(out, kept, is_object) if index == end else Outcome.MALFORMED.value
            if text[at(index)] == closer:
                if tree.fields[at(parent)].role == Use.FEATURES:
                    kept = (tally.numbers, tally.categories, tally.feature_fault)
                depth, guess, index = depth - 1, tree.after[at(parent)], index + 1
                level = out.levels[at(depth)]
                parent, position, closer = level.field, level.position, level.closer
                continue
            if position >= 0 and text[at(index)] != COMMA:
                return Outcome.MALFORMED.value
            index += position >= 0
            if closer == CLOSE_OBJECT:
                field, index = read_key(out, tree, patterns, parent, guess, start, index)
            else:
                index = skip_space(text, index)
                field = _list_field(out, tree, patterns, parent, position + 1, text[at(index)])
            if rarely(field < NOWHERE):
                return Outcome.MALFORMED.value if field == BAD_KEY else Outcome.TOO_MANY_FEATURES.value
            break
        else:
            field, index = guess.field, index + guess.length
        position, allowance = position + 1, allowance - tree.fields[at(field)].charge
        if rarely(overdrawn(allowance)):
            return Outcome.TOO_MANY_FEATURES.value


@inline
def _begin_features(out: Decoded, byte: int) -> tuple[int, int, int]:
    """With a `features` key, the other fields are not features: forget those read so far."""
    tally, head = out.tally, out.heads[at(out.tally.examples)]
    tally.numbers, tally.categories = head.numbers_stop, head.categories_stop
    tally.feature_fault = Outcome.EXAMPLE.value
    is_empty = byte | 32 == LOWER_N  # null or NaN
    return tally.numbers, tally.categories, Outcome.EXAMPLE.value if is_empty else Outcome.BAD_FEATURES.value


@inline
def _finish(out: Decoded, kept: tuple[int, int, int], is_object: bool) -> int:
    tally = out.tally
    if kept[0] >= 0:
        tally.numbers, tally.categories, tally.feature_fault = kept
        tally.weight *= tally.plain_weight  # the settings leave one of the two at 1
    return Outcome.EXAMPLE.value if is_object else Outcome.NOT_AN_OBJECT.value


@inline
def _take_string(out: Decoded, patterns: Patterns, field: Field, start: int, is_tag: bool) -> int:
    """This and the next two return the index after the value, or BROKEN."""
    stop, after = read_string(out.text, start, field.learned | field.special)
    if rarely(stop == BROKEN):
        return BROKEN
    if rarely(not field.ordinary and field.special and stop > start):
        take_special(out, patterns, field.role, field.conditions, start, stop, True)
    add_string(out, field, start, stop, is_tag)
    return after


@inline
def _take_bare(out: Decoded, patterns: Patterns, field: Field, start: int) -> int:
    number = read_number(out.text, start, out.tally.text)
    if rarely(not number.is_json):
        return _take_word(out, patterns, field, start)
    if rarely(not field.ordinary and field.special):
        take_special(out, patterns, field.role, field.conditions, start, number.stop, False)
    add_number(out, field, number)
    return number.stop


@inline
def _take_word(out: Decoded, patterns: Patterns, field: Field, start: int) -> int:
    """true, false, null, and the NaN and Infinity that Python writes."""
    text = out.text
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
    if field.special:
        take_special(out, patterns, field.role, field.conditions, start, stop, False)
    if field.learned and infinite:
        out.tally.feature_fault = Outcome.NUMBER_TOO_LARGE.value
    elif field.learned:
        add_category(out, field, start, stop, True)
    return stop


@inline
def _list_field(out: Decoded, tree: Tree, patterns: Patterns, parent: int, position: int, byte: int) -> int:
    """Tags belong to the list's own field, and all else to one named by its position."""
    record = tree.fields[at(parent)]
    is_word = (byte == QUOTE) | (byte == LOWER_T) | (byte == LOWER_F)
    is_tag = is_word or ((record.categorical or record.text) and byte | 32 != OPEN_OBJECT)
    if not is_tag:
        return numbered_child(out, tree, patterns, parent, position)
    return parent if record.learned or record.conditions else NOWHERE


@inline
def _starts_with(text: Array, index: int, word: np.uint64, length: int) -> bool:
    return bool((load_word(text, index) ^ word) << np.uint64(64 - 8 * length) == 0)
