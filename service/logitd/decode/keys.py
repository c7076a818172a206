"""The hash that gives features their 64-bit keys. Checkpoints hold them, so changing it changes their format."""

from typing import Any

import numpy as np

from logitd.compiled.jit import Array, at, inline
from logitd.compiled.primitives import BLOCK, load_word, rarely, wide_product

Key = Any  # a 64-bit unsigned integer

# Each holds bytes that UTF-8 cannot, so no text cancels one.
_LEFT = np.uint64(0xC1F65A93D7FE4B25)
_RIGHT = np.uint64(0x9EFD79B9F84AC015)
_LENGTH = np.uint64(0xD6E8FEB86659FD93)
_MASKS = np.array(
    [[2 ** (8 * min(count, 8)) - 1, 2 ** (8 * max(count - 8, 0)) - 1] for count in range(17)], np.uint64
)
NO_KEY = np.uint64(0)


@inline
def joined(first: Key, second: Key) -> Key:
    """Hash two keys into one."""
    high, low = wide_product(np.uint64(first) ^ _LEFT, np.uint64(second) ^ _RIGHT)
    return high ^ low


@inline
def key_of(owner: Key, text: Array, start: int, stop: int) -> Key:
    """The key of a piece of text that belongs to `owner`."""
    key = owner + np.uint64(stop - start) * _LENGTH
    while True:
        count = at(min(stop - start, BLOCK))
        first = load_word(text, start) & _MASKS[count, 0]
        second = load_word(text, start + 8) & _MASKS[count, 1]
        key = joined(key ^ first, second)
        start += BLOCK
        if not rarely(start < stop):
            return key
