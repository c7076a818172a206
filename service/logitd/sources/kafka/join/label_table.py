"""The labels that are held, by id and time.

Time is cut into periods as long as the span in which a label counts, so any such span touches two of them at most.
A slot holds the first and last time of one id in one period. That answers exactly, however often an id repeats.
"""

import numpy as np

from logitd.compiled.arrays import reserved
from logitd.compiled.jit import Array, at, inline, kernel
from logitd.compiled.primitives import prefetch, wide_product
from logitd.decode.keys import Key, joined

EARLY_MS = 5000  # how long before its example a label may be dated, since clocks differ
NO_LABEL = -(2**62)
_SLOT = np.dtype([("id", "u8"), ("first", "i8"), ("last", "i8")])  # an id of 0 marks a free one
_FULL, _AFTER_REBUILD = 0.7, 0.45  # shares of the slots in use
_LOOK_AHEAD = 16


class LabelTable:
    """Times are in milliseconds, and ids are the keys that the decoder gives."""

    def __init__(self, window: int) -> None:
        self.count = 0
        self._since = NO_LABEL
        self._span = EARLY_MS + window
        self._slots = np.zeros(2**10, _SLOT)

    def add(self, ids: Array, times: Array) -> None:
        if self.count + len(ids) > _FULL * len(self._slots):
            self._rebuild(len(ids))
        self.count += _add(self._slots, self._span, ids, times)

    def forget_before(self, since: int) -> None:
        """Their slots are freed once the room is needed, since that takes a pass over the whole table."""
        self._since = since

    def label_times(self, ids: Array, times: Array) -> Array:
        """For each example, the time of a label that counts for it, or `NO_LABEL`."""
        found = np.empty(len(ids), np.int64)
        _find(self._slots, self._span, ids, times, found)
        return found

    def _rebuild(self, more: int) -> None:
        kept = int(np.count_nonzero((self._slots["last"] >= self._since) & (self._slots["id"] != 0)))
        slots = reserved(int((kept + more) / _AFTER_REBUILD) + 2**10, _SLOT, busy=kept > 2**16)
        self.count = _copy(self._slots, slots, self._span, self._since)
        self._slots = slots


@inline
def _home(slots: Array, key: Key, period: int) -> int:
    return int(np.int64(wide_product(joined(key, period), np.uint64(len(slots)))[0]))


@inline
def _slot(slots: Array, span: int, key: Key, period: int) -> int:
    """The slot of this id and period, or else the free one that it would get."""
    index = _home(slots, key, period)
    while slots[at(index)].id and not (
        slots[at(index)].id == key and slots[at(index)].first // span == period
    ):
        index = index + 1 if index + 1 < len(slots) else 0
    return index


@inline
def _prefetch_slot(slots: Array, key: Key, period: int) -> None:
    prefetch(slots, _home(slots, _never_zero(key), period))


@inline
def _never_zero(key: Key) -> Key:
    return key | np.uint64(1)


@kernel
def _add(slots: Array, span: int, ids: Array, times: Array) -> int:
    added = 0
    for index in range(len(ids)):
        ahead = at(min(index + _LOOK_AHEAD, len(ids) - 1))
        _prefetch_slot(slots, ids[ahead], times[ahead] // span)
        key = _never_zero(ids[at(index)])
        moment = times[at(index)]
        slot = slots[at(_slot(slots, span, key, moment // span))]
        if not slot.id:
            slot.id = key
            slot.first = slot.last = moment
            added += 1
        slot.first = min(slot.first, moment)
        slot.last = max(slot.last, moment)
    return added


@kernel
def _copy(old: Array, new: Array, span: int, since: int) -> int:
    count = 0
    for index in range(len(old)):
        kept = old[at(index)]
        if kept.id and kept.last >= since:
            slot = new[at(_slot(new, span, kept.id, kept.first // span))]
            slot.id, slot.first, slot.last = kept.id, kept.first, kept.last
            count += 1
    return count


@kernel
def _find(slots: Array, span: int, ids: Array, times: Array, found: Array) -> None:
    for index in range(len(ids)):
        ahead = at(min(index + _LOOK_AHEAD, len(ids) - 1))
        for step in range(2):
            _prefetch_slot(slots, ids[ahead], (times[ahead] - EARLY_MS) // span + step)
        key = _never_zero(ids[at(index)])
        start = times[at(index)] - EARLY_MS
        earlier = slots[at(_slot(slots, span, key, start // span))]
        later = slots[at(_slot(slots, span, key, start // span + 1))]
        if earlier.id and earlier.last >= start:
            found[at(index)] = earlier.first if earlier.first >= start else earlier.last
        else:
            found[at(index)] = later.first if later.id and later.first <= start + span else NO_LABEL
