"""Finding a key in a hash table with linear probing. Where a key lies in it is no part of a model's state.

A slot has a `key` and a `target`. The target is the feature's column, except that a number's slope leads to
its record among the numeric features.
"""

import numpy as np

from logitd.compiled.jit import Array, at, inline, kernel
from logitd.compiled.primitives import copy_record, prefetch, rarely
from logitd.decode.keys import Key

EMPTY = 0  # as a target: no slot leads to the intercept, and numeric features count from 1
_HALF = np.uint64(32)


@inline
def home(slots: Array, key: Key) -> int:
    """Where the search for a key begins."""
    return int(np.int64((key >> _HALF) * np.uint64(len(slots)) >> _HALF))


@inline
def prefetch_slots(slots: Array, key: Key) -> None:
    """Start fetching the slots where the search for this key will most likely end."""
    prefetch(slots, home(slots, key))
    prefetch(slots, home(slots, key) + 2)


@inline
def find(slots: Array, key: Key) -> int:
    """The slot that holds this key, or the empty one where it belongs."""
    place = home(slots, key)
    while (slots[at(place)].key != key) & (slots[at(place)].target != EMPTY):
        place = 0 if rarely(place + 1 == len(slots)) else place + 1
    return place


@inline
def move_to_home(slots: Array, place: int) -> int:
    """Swap the key here with the one at its home, so that common keys are found at the first try."""
    own = slots[at(place)]
    other = slots[at(home(slots, own.key))]
    own.key, other.key = other.key, own.key
    own.target, other.target = other.target, own.target
    own.last_seen, other.last_seen = other.last_seen, own.last_seen
    return home(slots, other.key)


@kernel
def fill_slots(slots: Array, keys: Array, numerics: Array, last_seen: Array | None) -> None:
    """Put the key of each column but the intercept's into empty slots. `numerics` is in column order."""
    numeric = 1
    for column in range(1, len(keys)):
        prefetch(slots, home(slots, keys[at(min(column + 32, len(keys) - 1))]))
        is_slope = numeric < len(numerics) and numerics[at(numeric)].column == column
        slot = slots[at(find(slots, keys[at(column)]))]
        slot.key = keys[at(column)]
        slot.target = numeric if is_slope else column
        if last_seen is not None:
            slot.last_seen = last_seen[at(column)]
        numeric += is_slope


@kernel
def rehash(slots: Array, larger: Array) -> None:
    """Copy every key into a larger, empty table."""
    for place in range(len(slots)):
        if slots[at(place)].target != EMPTY:
            copy_record(larger, find(larger, slots[at(place)].key), slots, place)


def targets_of(slots: Array, keys: Array) -> Array:
    """The target of each key; EMPTY for one that the slots do not hold."""
    targets = np.zeros(len(keys), np.int64)
    _find_targets(slots, keys, targets)
    return targets


@kernel
def _find_targets(slots: Array, keys: Array, targets: Array) -> None:
    for number in range(len(keys)):
        targets[number] = slots[at(find(slots, keys[number]))].target
