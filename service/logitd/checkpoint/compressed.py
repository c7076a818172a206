"""An array that is held compressed, for what is large and seldom read."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
import zstandard

from logitd.compiled.arrays import reserved
from logitd.compiled.jit import Array

BLOCK_BYTES = 2**14
_CACHED_BLOCKS = 256


class CompressedArray:
    """Made from blocks of BLOCK_BYTES. It gives a plain array for a slice, or for an array of indices."""

    def __init__(self, blocks: Iterable[memoryview], kind: np.dtype[Any], length: int) -> None:
        self._kind = kind
        self._length = length
        self._per_block = BLOCK_BYTES // kind.itemsize
        # In one mapping, the memory goes back to the system with the array. A block may grow a little.
        packed = reserved(2 * length * kind.itemsize + BLOCK_BYTES, np.uint8).data
        bounds = [0]
        for block in map(zstandard.ZstdCompressor(level=1).compress, blocks):
            bounds.append(bounds[-1] + len(block))
            packed[bounds[-2] : bounds[-1]] = block

        @lru_cache(_CACHED_BLOCKS)
        def unpacked(number: int) -> Array:
            return np.frombuffer(zstandard.decompress(packed[bounds[number] : bounds[number + 1]]), kind)

        self._block = unpacked

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: slice | Array) -> Array:
        return (
            self._slice(*index.indices(self._length)[:2]) if isinstance(index, slice) else self._take(index)
        )

    def _slice(self, start: int, stop: int) -> Array:
        parts = [
            self._block(first // self._per_block)[max(start - first, 0) : stop - first]
            for first in range(start - start % self._per_block, stop, self._per_block)
        ]
        return np.concatenate([np.zeros(0, self._kind), *parts])

    def _take(self, indices: Array) -> Array:
        numbers, places = np.divmod(indices, self._per_block)
        values = np.empty(len(indices), self._kind)
        for number in np.unique(numbers).tolist():
            chosen = numbers == number
            values[chosen] = self._block(number)[places[chosen]]
        return values
