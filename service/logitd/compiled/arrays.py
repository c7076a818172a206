"""Arrays that kernels keep their state in. Kernels cannot allocate, so Python makes room between calls."""

import mmap
from typing import Any

import numpy as np

from logitd.compiled.jit import Array

State = dict[str, Array]  # what a checkpoint holds of one part, by name
_CACHE_LINE = 64


def zeros(length: int, dtype: Any) -> Array:
    """Starts on a cache line, so that no record of 16, 32 or 64 bytes lies across two."""
    size = length * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = int(-memory.ctypes.data % _CACHE_LINE)
    aligned: Array = memory[start : start + size].view(dtype)
    return aligned


def reserved(length: int, dtype: Any) -> Array:
    """Zeros of which little will be used. numpy would ask for huge pages, and so take 2 MB for a first byte."""
    return np.frombuffer(mmap.mmap(-1, length * np.dtype(dtype).itemsize, mmap.MAP_PRIVATE), dtype)


def with_room(array: Array, length: int) -> Array:
    """A copy, padded with zeros to at least this length."""
    larger = zeros(max(length, len(array)), array.dtype)
    larger[: len(array)].view(np.uint8)[:] = array.view(np.uint8)
    return larger


def copied(array: Array) -> Array:
    """As bytes, since numpy copies records field by field."""
    return array.view(np.uint8).copy().view(array.dtype)


def kept(array: Array, keep: Array) -> Array:
    """The elements that `keep` marks, in an array as long as the old one."""
    return with_room(np.compress(keep, array[: len(keep)]), len(array))


def prefixed(prefix: str, state: State) -> State:
    return {f"{prefix}.{name}": array for name, array in state.items()}


def under(prefix: str, state: State) -> State:
    start = f"{prefix}."
    return {name.removeprefix(start): array for name, array in state.items() if name.startswith(start)}
