"""The hash table of keys."""

import numpy as np
import pytest

from logitd.features.index import SLOT
from logitd.features.scaling import STATISTICS
from logitd.features.slots import fill_slots, rehash, targets_of


@pytest.mark.parametrize("seed", range(12))
def test_every_key_is_found_after_the_slots_grow_though_a_search_wraps_around(seed):
    random, slots, larger = np.random.default_rng(seed), np.zeros(32, SLOT), np.zeros(64, SLOT)
    keys = random.integers(2**63, 2**64, 40, np.uint64)  # all are at home in the upper half
    fill_slots(slots, keys[:29], np.zeros(1, STATISTICS), np.arange(100, 129, dtype=np.uint32))
    rehash(slots, larger)
    assert targets_of(larger, keys).tolist() == [*range(29)] + [0] * 11  # the first is the intercept's
    assert sorted(larger[larger["target"] > 0].tolist()) == sorted(
        (int(keys[column]), column, column + 100) for column in range(1, 29)
    )
