"""Arrays that kernels keep their state in. Kernels cannot allocate, so they get all their room at the start."""

import mmap
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from logitd.compiled.jit import Array, Record, at, kernel

Boxed = Any  # an array of one record
# What one part of learning saves, by name. Records may come back as a dict with an array for each field.
State = dict[str, Any]
Copier = Callable[[Array], Array]  # `copied`, or else `np.asarray` where nothing will change meanwhile
_HUGE_PAGE = 2**21


def reserved(length: int, dtype: Any, busy: bool = False) -> Array:
    """Zeros that take memory only as they are used, so that an array can be made at its greatest length.

    Huge pages save a sixth of a worker's time, but take 2 MB each: unless it is `busy`, it starts with small ones.
    """
    unit = _HUGE_PAGE if busy else mmap.PAGESIZE
    memory = _mapped((length * np.dtype(dtype).itemsize // unit + 1) * unit)
    with suppress(AttributeError, OSError, ValueError):
        memory.madvise(mmap.MADV_HUGEPAGE, 0 if busy else _HUGE_PAGE)
    return np.frombuffer(memory, dtype, length)


def reserved_record(dtype: Any) -> Record:
    """One record of zeros, whose arrays take memory only as they are used."""
    return np.frombuffer(_mapped(dtype.itemsize), dtype)[0]


def boxed(record: Record) -> Boxed:
    """A reserved record as a kernel takes it: numba is 20 times slower to take it bare."""
    return record.base


def _mapped(size: int) -> mmap.mmap:
    try:
        return mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    except OSError:
        raise MemoryError from None


def restored(saved: Any, dtype: Any, room: int = 0) -> Array:
    """Saved values in an array of this type, padded with zeros to at least `room`.

    Records are filled by the names of their fields, and a field that was not saved stays zero.
    """
    dtype = np.dtype(dtype)
    parts = by_field(saved) if dtype.names else {}
    length = len(next(iter(parts.values()), saved))
    array = reserved(max(room, length), dtype, busy=length * dtype.itemsize > _HUGE_PAGE // 4)
    if not dtype.names:
        array[:length] = saved
    for name in parts.keys() & set(dtype.names or ()):
        array[name][:length] = parts[name]
    return array


def by_field(records: Array | dict[str, Array]) -> dict[str, Array]:
    """An array for each field of the records. Nothing is copied."""
    return (
        records if isinstance(records, dict) else {name: records[name] for name in records.dtype.names or ()}
    )


def quick_fields(records: Array) -> dict[str, Any]:
    """A view of each field of the records, which Python indexes ten times faster than numpy's."""
    return {name: field.data for name, field in by_field(records).items()}


def make_read_only(*arrays: Array) -> None:
    for array in arrays:
        array.setflags(write=False)


def copied(array: Array) -> Array:
    """A copy. It is made as bytes, since numpy copies records field by field."""
    return array.view(np.uint8).copy().view(array.dtype)


def words(records: Array) -> Array:
    """A view with a row of eight-byte words for each record."""
    return records.view(np.uint64).reshape(len(records), records.itemsize // 8)


def taken(records: Array, places: Array) -> Array:
    """`records[places]`, moved as words."""
    return words(records).take(places, axis=0).view(records.dtype).reshape(-1)


def put(records: Array, places: Array, values: Array) -> None:
    """`records[places] = values`, each moved whole."""
    whole = np.dtype((np.void, records.itemsize))
    records.view(whole)[places] = values.view(whole)


def keep_only(array: Array, keep: Array) -> None:
    """Move the records that `keep` marks to the front, and leave zeros where the others were."""
    _close_gaps(words(array), keep)


@kernel
def _close_gaps(words: Array, keep: Array) -> None:
    count = 0
    for row in range(len(keep)):
        for word in range(words.shape[1]):
            moved = words[at(row), at(word)]
            words[at(row), at(word)] = 0
            words[at(count), at(word)] = moved * keep[at(row)]
        count += keep[at(row)]


def prefixed(prefix: str, state: State) -> State:
    """One part's state, named so that it can be merged with the others'."""
    return {f"{prefix}.{name}": array for name, array in state.items()}


def under(prefix: str, state: State) -> State:
    """The part that `prefixed` named so."""
    start = f"{prefix}."
    return {name.removeprefix(start): array for name, array in state.items() if name.startswith(start)}
