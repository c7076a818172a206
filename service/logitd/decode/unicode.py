"""UTF-8, and which characters make words."""

import unicodedata
from typing import Any

import numpy as np
from numba.extending import overload

from logitd.compiled.jit import INLINED, Array, at, inline

REPLACEMENT = 0xFFFD
_TABULATED = 0x20000  # from here to the next are only more ideographs, which have no case
_LETTERS_STOP = 0x40000
_EMOJI_STYLES = "\ufe0e\ufe0f"  # marks, but of the symbol before them


def _folded(character: str) -> int:
    """The lower case of a letter, digit or mark; 0 for what stands between words."""
    if (unicodedata.category(character)[0] not in "LNM" and character != "_") or character in _EMOJI_STYLES:
        return 0
    lower = character.lower()[0].replace("ς", "σ")
    # Words are lowered in place, and two rare letters would grow.
    return ord(lower if lower == character or len(lower.encode()) <= len(character.encode()) else character)


def fold(code: int) -> int:
    """Case folding for kernels: `_folded` of a code point or -1."""
    raise NotImplementedError


@overload(fold, strict=False, jit_options=INLINED)
def _fold(code: Any) -> Any:
    # Built here, the table costs time only when a kernel is compiled, and not at every start.
    table = np.array([_folded(chr(point)) for point in range(_TABULATED)], np.int32)
    return lambda code: (
        np.int64(table[at(code)]) if at(code) < _TABULATED else code * (0 < code < _LETTERS_STOP)
    )


@inline
def read_character(text: Array, index: int) -> tuple[int, int]:
    """The code point that starts here and the index after it; the code point is -1 for invalid UTF-8."""
    lead = int(np.int64(text[at(index)]))
    if lead < 0x80:
        return lead, index + 1
    following = 1 + (lead >= 0xE0) + (lead >= 0xF0)
    code = lead & (0x3F >> following)
    for step in range(1, following + 1):
        if text[at(index + step)] & 0xC0 != 0x80:
            return -1, index + 1
        code = code << 6 | text[at(index + step)] & 0x3F
    valid = 0xC2 <= lead <= 0xF4 and _length(code) == following + 1 and code <= 0x10FFFF
    return (code if valid and not 0xD800 <= code < 0xE000 else -1), index + following + 1


@inline
def _length(code: int) -> int:
    return 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)


@inline
def write_character(text: Array, index: int, code: int) -> int:
    """Write a code point as UTF-8, and return the index after it."""
    if code < 0x80:
        text[at(index)] = code
        return index + 1
    length = _length(code)
    for step in range(length - 1, 0, -1):
        text[at(index + step)] = 0x80 | code & 0x3F
        code >>= 6
    text[at(index)] = (0xF00 >> length) & 0xFF | code
    return index + length


@inline
def is_utf8(text: Array, index: int, stop: int) -> bool:
    code = 0
    while index < stop and code >= 0:
        code, index = read_character(text, index)
    return code >= 0
