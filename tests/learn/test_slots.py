"""The table of slots, which grows in place."""

import numpy as np
import pytest

from logitd.features.index import mark_known
from logitd.features.slots import SLOT, spread_slots


@pytest.mark.parametrize("seed", range(12))
def test_every_key_is_found_after_the_slots_double_though_a_search_wraps_around(seed):
    random, slots = np.random.default_rng(seed), np.zeros(64, SLOT)
    keys = random.integers(1, 2**63, 28).astype(np.uint64)
    for target, key in enumerate(keys, 1):
        place = int(key) % 32
        while slots["target"][place]:
            place = (place + 1) % 32
        slots[place] = key, target, target + 100
    before, known = sorted(slots[slots["target"] > 0].tolist()), np.zeros(len(keys), bool)
    spread_slots(slots)
    mark_known(slots, keys, known)
    assert known.all()
    assert sorted(slots[slots["target"] > 0].tolist()) == before
