"""The table of labels, and the count of late ones, against their definitions. No broker is needed."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from logitd.join_counts import JoinCounts
from logitd.sources.kafka.join import audit
from logitd.sources.kafka.join.label_table import EARLY_MS, NO_LABEL, LabelTable

# Near whole seconds, so that the edges of the window are hit.
TIME = st.builds(lambda second, off: 1000 * second + off, st.integers(0, 40), st.integers(-1, 1))
EVENTS = st.lists(st.tuples(st.integers(0, 3).map(lambda number: 2 * number), TIME), min_size=1, max_size=30)


def columns(events):
    ids, times = zip(*events, strict=True)
    return np.array(ids, np.uint64), np.array(times, np.int64)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(EVENTS, EVENTS, st.sampled_from([1, 1000, 7000]), TIME)
def test_an_example_is_positive_exactly_when_a_label_lies_in_its_span(labels, examples, window, since):
    table = LabelTable(window)
    table.add(*columns(labels))
    table.forget_before(since)
    table.add(np.full(1000, 99, np.uint64), np.arange(1000))  # so that it makes room
    for (name, moment), found in zip(examples, table.label_times(*columns(examples)), strict=True):
        counting = [at for other, at in labels if other == name and -EARLY_MS <= at - moment <= window]
        if moment - EARLY_MS >= since:
            assert found in (counting or [NO_LABEL])


def test_repeats_take_no_room_and_what_is_forgotten_is_freed():
    table, times = LabelTable(95_000), np.arange(10**6)
    table.add(np.full(len(times), 7, np.uint64), times)
    assert table.count == 10
    table = LabelTable(95_000)
    for later in times.reshape(100, -1):
        table.add(2 * later.astype(np.uint64) + 10, later)
        table.forget_before(later[-1] - 50_000)
    assert 50_000 < table.count < 100_000


@pytest.mark.parametrize(("size", "error"), [(2**20, 0), (2**14, 0.15)], ids=["whole", "sampled"])
def test_late_and_unmatched_labels_are_told_apart(monkeypatch, size, error):
    monkeypatch.setattr(audit, "SAMPLE_SIZE", size)
    counts, random = JoinCounts(1.0), np.random.default_rng(0)
    auditor = audit.LabelAudit(counts, window=1000)
    auditor.counted_from = 0
    for start in range(0, 200_000, 1000):
        ids, strangers = random.integers(0, 2**64, (2, 1000), np.uint64)
        times = start + np.arange(1000)
        auditor.add_labels(np.tile(ids[:300], 2), np.tile(times[:300], 2) + 3000)
        auditor.add_labels(strangers[:50], times[:50])
        auditor.add_examples(ids, times, np.arange(1000) < 200)
        auditor.settle_if_due(start + 1000)
    auditor.settle(300_000)
    assert (counts.late.total, counts.unmatched) == pytest.approx((20_000, 10_000), rel=error)
    assert counts.late.seconds == 3 * counts.late.total
