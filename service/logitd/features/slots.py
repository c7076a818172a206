"""Finding a key in an open-addressed table. Where in it a key lies is no part of a model's state."""

import numpy as np

from logitd.compiled.jit import Array, at, inline, kernel
from logitd.compiled.primitives import prefetch
from logitd.decode.keys import NO_KEY, Key

FULLEST = 0.6
NOTHING = 0  # as a target: no slot leads to the intercept, and numeric features count from 1
# `target` is the column, but for a slope the numeric feature. `seen` is an example number mod 2³².
SLOT = np.dtype([("key", "u8"), ("target", "u4"), ("seen", "u4")])


@inline
def home(slots: Array, key: Key) -> int:
    """Where the search for a key begins. The slots are a power of two in number."""
    return int(np.int64(key)) & (len(slots) - 1)


@inline
def expect(slots: Array, key: Key) -> None:
    """Start fetching the slots where the search for this key will most likely end."""
    prefetch(slots, home(slots, key))
    prefetch(slots, home(slots, key) + 2)


@inline
def find(slots: Array, key: Key) -> int:
    """The slot that holds this key, or the empty one where it belongs."""
    place = home(slots, key)
    while (slots[at(place)].key != key) & (slots[at(place)].target != NOTHING):
        place = (place + 1) & (len(slots) - 1)
    return place


@inline
def bring_home(slots: Array, place: int) -> int:
    """Swap the key here with the one at its home, so that common keys are found at the first try."""
    own = slots[at(place)]
    other = slots[at(home(slots, own.key))]
    own.key, other.key = other.key, own.key
    own.target, other.target = other.target, own.target
    own.seen, other.seen = other.seen, own.seen
    return home(slots, other.key)


@kernel
def spread_slots(slots: Array) -> None:
    """The slots have just doubled in number: take out each key, and put it where it now belongs.

    By starting at an empty slot, no key is put behind one that is still to be taken out.
    """
    former, first = len(slots) // 2, 0
    while slots[at(first)].target != NOTHING:
        first += 1
    for step in range(former):
        old = slots[at((first + step) & (former - 1))]
        key, target, seen = old.key, old.target, old.seen
        if target != NOTHING:
            old.key, old.target = NO_KEY, NOTHING
            new = slots[at(find(slots, key))]
            new.key, new.target, new.seen = key, target, seen
