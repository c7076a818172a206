"""Arrays that kernels keep their state in. Kernels cannot allocate, so they get all their room at the start."""

import mmap
from contextlib import suppress
from typing import Any

import numpy as np

from logitd.compiled.jit import Array

State = dict[str, Array]  # what a checkpoint holds of one part, by name
_HUGE_PAGE = 2**21


def reserved(length: int, dtype: Any, busy: bool = False) -> Array:
    """Zeros that take memory only as they are used, so that an array can be made at its greatest length.

    Huge pages save a sixth of a worker's time, but take 2 MB each: unless it is `busy`, it starts with small ones.
    """
    unit = _HUGE_PAGE if busy else mmap.PAGESIZE
    size = (length * np.dtype(dtype).itemsize // unit + 1) * unit
    try:
        memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    except OSError:
        raise MemoryError from None
    with suppress(AttributeError, OSError, ValueError):
        memory.madvise(mmap.MADV_HUGEPAGE, 0 if busy else _HUGE_PAGE)
    return np.frombuffer(memory, dtype, length)


def with_room(array: Array, length: int) -> Array:
    """A copy, padded with zeros to at least this length."""
    larger = reserved(max(length, len(array)), array.dtype, busy=array.nbytes > _HUGE_PAGE // 4)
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
