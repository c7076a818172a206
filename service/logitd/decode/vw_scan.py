"""One line of Vowpal Wabbit's text format, or of LIBSVM's.

label [importance] ['tag]|namespace[:scale] word name:number name=category name:category :number |another ...
label [qid:n] index:number ... [# comment]
"""

import numpy as np

from logitd.compiled.jit import Array, at, inline
from logitd.compiled.primitives import BLOCK, bytes_between, load_word, rarely, trailing_zeros
from logitd.decode.examples import Decoded
from logitd.decode.fields import FIELD_BUDGET, NO_ROOM, named_child, numbered_child, over_budget
from logitd.decode.numbers import Numeral, fills, read_signed_number
from logitd.decode.patterns import Patterns, Use
from logitd.decode.roles import UNREADABLE, take_special
from logitd.decode.tree import IGNORED, TOP, Field, Tree
from logitd.decode.values import SPACE, add_missing, add_number, add_numeric, add_string
from logitd.outcomes import Outcome

BAR, COLON, EQUALS, APOSTROPHE, HASH, NEWLINE = b"|:='#\n"
_NUMBER_STARTS = sum(1 << byte for byte in b"+-.0123456789")
_NAN, _INF = (int.from_bytes(word, "little") for word in (b"nan", b"inf"))
_QUERY_ID = tuple(b"qid:")


@inline
def scan_vw(out: Decoded, tree: Tree, patterns: Patterns, index: int, end: int) -> int:
    """Read the line at text[index:end], which a zero follows. EXAMPLE means only that it is well formed."""
    bar = index
    while bar < end and out.text[at(bar)] != BAR:
        bar += 1
    if _skip_space(out.text, index, end) == end:
        return Outcome.SKIPPED.value
    if bar == end or not _read_head(out, patterns, index, bar):
        return Outcome.MALFORMED.value
    return _read_features(out, tree, patterns, bar, end, False)


@inline
def scan_libsvm(out: Decoded, tree: Tree, patterns: Patterns, index: int, end: int) -> int:
    """As `scan_vw`, for a line of LIBSVM's format."""
    text = out.text
    comment = index
    while comment < end and text[at(comment)] != HASH:
        comment += 1
    text[at(comment)] = 0
    start = _skip_space(text, index, comment)
    if start == comment:
        return Outcome.SKIPPED.value
    stop = _token_stop(text, start)
    if text[at(stop)] <= SPACE:
        take_special(out, patterns, Use.LABEL.value, 0, start, stop, False)
        start = _skip_space(text, stop, comment)
    if (text[start], text[start + 1], text[start + 2], text[start + 3]) == _QUERY_ID:
        start = _token_stop(text, start + 4)
    return _read_features(out, tree, patterns, start, comment, True)


@inline
def _read_head(out: Decoded, patterns: Patterns, index: int, bar: int) -> bool:
    """Read the label and importance.

    The last word is a tag if it starts with an apostrophe, touches the bar, or follows both and is no number.
    """
    text = out.text
    words = 0
    while _skip_space(text, index, bar) < bar:
        index = start = _skip_space(text, index, bar)
        while index < bar and text[at(index)] > SPACE:
            index += 1
        may_be_tag = text[at(start)] == APOSTROPHE or (words >= 2 and not _starts_number(text[at(start)]))
        if index == bar or (may_be_tag and _skip_space(text, index, bar) == bar):
            break
        if words == 0:
            take_special(out, patterns, Use.LABEL.value, 0, start, index, False)
        else:
            number = read_signed_number(text, start, out.counts.text)
            if words == 1:
                out.message.weight = number.value if fills(number, index) else UNREADABLE
            elif words > 2 or not fills(number, index) or number.value:
                return False  # an initial prediction would change what the weights mean
        words += 1
    return True


@inline
def _read_features(
    out: Decoded, tree: Tree, patterns: Patterns, index: int, end: int, is_libsvm: bool
) -> int:
    text = out.text
    namespace = TOP
    scale = 1.0
    unnamed = 0
    budget = FIELD_BUDGET
    while True:
        start = _skip_space(text, index, end)
        if start == end:
            return Outcome.EXAMPLE.value
        if start > index and text[at(start - 1)] == NEWLINE:  # a second example in one message
            return Outcome.MALFORMED.value
        opens_namespace = False
        if rarely(text[at(start)] == BAR):
            opens_namespace = True
            start += 1
        index = stop = _token_stop(text, start)
        is_missing = False
        if text[at(stop)] == COLON and not _starts_number(text[at(stop + 1)]) and not opens_namespace:
            is_missing = _is_missing(text, stop + 1)
            if not is_missing:
                index = stop = _chain_stop(text, stop)
        if text[at(stop)] == COLON and not (is_missing or opens_namespace):
            index = stop = _clock_stop(text, stop)
        has_value = text[at(stop)] == COLON
        if is_libsvm and not is_missing and (opens_namespace or not has_value or start == stop):
            return Outcome.MALFORMED.value
        number = Numeral(1.0, start, start, start, start, start, 0, False, False)
        if rarely(is_missing):
            index = _token_stop(text, stop + 1)
        elif has_value:
            number = read_signed_number(text, stop + 1, out.counts.text)
            index = number.stop
            ends_token = text[at(index)] <= SPACE or text[at(index)] == BAR
            if not (ends_token and fills(number, index)) or (opens_namespace and start == stop):
                return Outcome.MALFORMED.value

        if opens_namespace:
            field = namespace = named_child(tree, patterns, TOP, text, start, stop) if stop > start else TOP
            scale = number.value
            unnamed = 0
        elif has_value or scale != 1:
            if start == stop:
                field = numbered_child(out, tree, patterns, namespace, unnamed)
                unnamed += 1
            else:
                field = named_child(tree, patterns, namespace, text, start, stop)
            record = tree.fields[at(max(field, IGNORED))]
            if rarely(is_missing):
                add_missing(out, record)
            else:
                _take_number(out, patterns, record, number, scale)
        else:
            field = _take_word(out, tree, patterns, namespace, start, stop)
        budget -= tree.fields[at(max(field, IGNORED))].cost
        if rarely(field == NO_ROOM or over_budget(budget)):
            return Outcome.TOO_MANY_FEATURES.value


@inline
def _starts_number(byte: int) -> bool:
    return bool(byte < 64 and _NUMBER_STARTS >> byte & 1)


@inline
def _is_word(text: Array, start: int, word: int) -> bool:
    """Whether the token here is these three letters, in any case."""
    letters = np.int64(load_word(text, start)) & 0xFFFFFF | 0x202020
    return bool(letters == word and _token_stop(text, start) == start + 3)


@inline
def _is_missing(text: Array, start: int) -> bool:
    """An empty value, or the `nan` that programs write for one."""
    stop = _token_stop(text, start)
    return text[at(stop)] != COLON and (stop == start or _is_word(text, start, _NAN))


@inline
def _chain_stop(text: Array, stop: int) -> int:
    """Where a word with colons stops. Text after a colon is part of it, unless it is meant as a number."""
    while text[at(stop)] == COLON and not (
        _starts_number(text[at(stop + 1)]) or _is_word(text, stop + 1, _INF)
    ):
        stop = _token_stop(text, stop + 1)
    return stop


@inline
def _clock_stop(text: Array, stop: int) -> int:
    """Where a name stops. If another colon follows its number, as in at:11:30, the rest is a category."""
    if text[at(_token_stop(text, stop + 1))] == COLON:
        while text[at(stop)] == COLON:
            stop = _token_stop(text, stop + 1)
    return stop


@inline
def _take_number(out: Decoded, patterns: Patterns, field: Field, number: Numeral, scale: float) -> None:
    if rarely(field.special) and number.stop > number.start:
        take_special(out, patterns, field.role, field.conditions, number.start, number.stop, False)
    if scale == 1:
        add_number(out, field, number)
    elif field.learned:
        add_numeric(out, field, number.value * scale if number.value else 0.0)


@inline
def _take_word(out: Decoded, tree: Tree, patterns: Patterns, namespace: int, start: int, stop: int) -> int:
    """Take a token with no number: `name=category` or `name:category` is a field, and any other a tag."""
    equals = start
    while not _separators(out.text, equals) and equals < stop:
        equals += BLOCK
    equals += trailing_zeros(_separators(out.text, equals))
    is_tag = not start < equals < stop - 1
    field = namespace if is_tag else named_child(tree, patterns, namespace, out.text, start, equals)
    start = start if is_tag else equals + 1
    record = tree.fields[at(max(field, IGNORED))]
    if rarely(record.special):
        take_special(out, patterns, record.role, record.conditions, start, stop, True)
    add_string(out, record, start, stop, is_tag)
    return field


@inline
def _separators(text: Array, index: int) -> int:
    return int(bytes_between(text, index, EQUALS, EQUALS) | bytes_between(text, index, COLON, COLON))


@inline
def _token_stop(text: Array, index: int) -> int:
    while True:
        stops = bytes_between(text, index, 0, SPACE)
        stops |= bytes_between(text, index, BAR, BAR) | bytes_between(text, index, COLON, COLON)
        if stops:
            return int(index + trailing_zeros(stops))
        index += BLOCK


@inline
def _skip_space(text: Array, index: int, end: int) -> int:
    while index < end and text[at(index)] <= SPACE:
        index += 1
    return index
