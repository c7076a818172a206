import json

import numpy as np
import pytest

from logitd.observe.history import MOST_POINTS, History
from tests.observe.snapshots import scores, snapshot

FEW = scores(20)


def live(rate, batch, seconds, saved=None, start=0):
    """A history after so long at a steady rate, and how often it was due."""
    now, times_due = 0.0, 0
    history = History(saved, clock=lambda: now)
    for learned in range(batch, rate * seconds + 1, batch):
        now = learned / rate
        if history.due(start + learned):
            history.record(snapshot({"examples": learned}, examples=start + learned, recent=FEW))
            times_due += 1
    return history, times_due


def column(history, name):
    return [point[name] for point in history.save()["points"]]


@pytest.mark.parametrize(("rate", "batch"), [(10, 1), (5000, 250), (2_000_000, 10_000)])
def test_it_is_due_about_once_a_second_at_any_rate(rate, batch):
    history, times_due = live(rate, batch, seconds=100)
    assert 95 <= times_due <= 130
    assert column(history, "rate")[-1] == pytest.approx(rate)


def test_it_is_not_due_while_nothing_is_learned():
    history, _ = live(10, 10, seconds=5)
    assert not History(history.save()).due(50)


def test_a_long_life_stays_bounded_and_even_on_both_axes():
    history, _ = live(1000, 500, seconds=2500)
    examples = np.array(column(history, "examples"))
    assert (len(examples), examples[0]) == (MOST_POINTS, 500)
    assert np.diff(examples).max() < 0.02 * examples[-1]
    assert (examples[1:] / examples[:-1]).max() <= 2


def test_it_goes_on_after_a_restart_with_no_spike():
    before, _ = live(1000, 100, seconds=20)
    after, _ = live(1000, 100, seconds=20, saved=json.loads(json.dumps(before.save())), start=20_000)
    assert column(after, "examples")[: len(column(before, "examples"))] == column(before, "examples")
    assert column(after, "examples")[-1] > 38_000
    assert max(filter(None, column(after, "rate"))) == pytest.approx(1000)


def test_a_roll_back_forgets_the_later_points_and_leaves_a_reader_s_copy_alone():
    history, _ = live(1000, 100, seconds=20)
    held = history.save()
    text = json.dumps(held)
    history.record(snapshot(examples=5050))
    assert max(column(history, "examples")) == 5050
    assert json.dumps(held) == text
