"""JSON's strings and white space."""

from logitd.compiled.jit import Array, at, inline
from logitd.compiled.primitives import BLOCK, bytes_between, rarely, trailing_zeros
from logitd.decode.unicode import REPLACEMENT, read_character, write_character

QUOTE, COLON, BACKSLASH, LOWER_U = b'":\\u'
ZERO, NINE, LOWER_A, LOWER_F = b"09af"
BROKEN = -1
_WHITE_SPACE = sum(1 << byte for byte in b" \t\n\r")
_ESCAPES = tuple(b'"\\/bfnrt')
_ESCAPED = tuple(b'"\\/\b\f\n\r\t')


@inline
def skip_space(text: Array, index: int) -> int:
    while text[at(index)] <= 32 and _WHITE_SPACE >> text[at(index)] & 1:
        index += 1
    return index


@inline
def read_string(text: Array, start: int, matters: bool) -> tuple[int, int]:
    """Unescape a string in place; return where its content stops, and the index after its closing quote.

    The first is BROKEN for an invalid string. One that does not matter may hold invalid UTF-8.
    """
    index = start + trailing_zeros(_unusual_bytes(text, start) | 1 << BLOCK)
    if rarely(text[at(index)] != QUOTE):
        return _read_rest(text, index, matters)
    return index, index + 1


@inline
def _unusual_bytes(text: Array, index: int) -> int:
    control_or_not_ascii: int = bytes_between(text, index, 0x80, 0x11F)
    quotes: int = bytes_between(text, index, QUOTE, QUOTE)
    backslashes: int = bytes_between(text, index, BACKSLASH, BACKSLASH)
    return control_or_not_ascii | quotes | backslashes


@inline
def _read_rest(text: Array, index: int, matters: bool) -> tuple[int, int]:
    while not _unusual_bytes(text, index):
        index += BLOCK
    end = index = index + trailing_zeros(_unusual_bytes(text, index))
    while text[at(index)] != QUOTE:
        byte = text[at(index)]
        if byte == BACKSLASH:
            code, index = _read_escape(text, index + 1)
        elif byte >= 0x80 and not matters:
            code = 0
            index += 1
        elif byte >= 0x20:
            code, index = read_character(text, index)
        else:
            code = -1
        if code < 0:
            return BROKEN, index
        end = write_character(text, end, code)
    text[at(end)] = QUOTE  # what is left of the escapes must not read as more digits
    return end, index + 1


@inline
def _read_escape(text: Array, letter: int) -> tuple[int, int]:
    if text[at(letter)] != LOWER_U:
        for which in range(len(_ESCAPES)):
            if text[at(letter)] == _ESCAPES[which]:
                return _ESCAPED[which], letter + 1
        return -1, letter
    code = _read_hex(text, letter + 1)
    if 0xD800 <= code < 0xDC00 and text[at(letter + 5)] == BACKSLASH and text[at(letter + 6)] == LOWER_U:
        low = _read_hex(text, letter + 7)
        if 0xDC00 <= low < 0xE000:
            return 0x10000 + ((code - 0xD800) << 10) + low - 0xDC00, letter + 11
    # Half a pair is what producers leave when they cut a string short.
    return REPLACEMENT if 0xD800 <= code < 0xE000 else code, letter + 5


@inline
def _read_hex(text: Array, start: int) -> int:
    code = 0
    for index in range(start, start + 4):
        byte = text[at(index)]
        if ZERO <= byte <= NINE:
            code = code * 16 + byte - ZERO
        elif LOWER_A <= byte | 32 <= LOWER_F:
            code = code * 16 + (byte | 32) - LOWER_A + 10
        else:
            return -1
    return code
