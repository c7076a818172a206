"""Putting text together in kernels. Each function writes at `index`, and returns where it stopped."""

import numpy as np
import orjson

from logitd.compiled.jit import Array, at, inline
from logitd.compiled.primitives import WIDE_BLOCK, copy_bytes, copy_short

NULL = np.frombuffer(b"null", np.uint8)
_COMMA = ord(",")


def spelled(floats: Array) -> Array:
    """Each with the fewest digits that read back as it, and a comma. This is what `copy_number` reads."""
    return np.frombuffer(orjson.dumps(floats, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1] + b",", np.uint8)


@inline
def copy_number(text: Array, index: int, numbers: Array, start: int) -> tuple[int, int]:
    """Also returns where the next of the `numbers` starts."""
    while numbers[at(start)] != _COMMA:
        index = write_byte(text, index, numbers[at(start)])
        start += 1
    return index, start + 1


@inline
def write_byte(text: Array, index: int, byte: int) -> int:
    text[at(index)] = byte
    return index + 1


@inline
def write_span(text: Array, index: int, data: Array, start: int, size: int) -> int:
    """It may also overwrite a wide block of `text` from `index` on, which is faster for a short span."""
    if size < WIDE_BLOCK <= len(data) - start:
        copy_short(text, index, data, start, size)
    else:
        copy_bytes(text, index, data, start, size)
    return index + size


@inline
def write_word(text: Array, index: int, word: Array) -> int:
    copy_bytes(text, index, word, 0, len(word))
    return index + len(word)
