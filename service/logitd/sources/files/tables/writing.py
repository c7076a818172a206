"""Writing bytes. Here and in its callers, a writer returns the place in `out` after what it wrote."""

from logitd.compiled.jit import Array, at, inline
from logitd.compiled.primitives import BLOCK, copy_bytes


@inline
def copy_blocks(data: Array, start: int, end: int, out: Array, place: int) -> int:
    """It may copy up to a block too much: a copy of fixed size is one instruction."""
    copy_bytes(out, place, data, start, BLOCK)
    if end - start > BLOCK:
        copy_bytes(out, place, data, start, end - start)
    return place + end - start


@inline
def copy(data: Array, start: int, end: int, out: Array, place: int) -> int:
    copy_bytes(out, place, data, start, end - start)
    return place + end - start


@inline
def put(byte: int, out: Array, place: int) -> int:
    out[at(place)] = byte
    return place + 1
