"""The arithmetic of the speed benchmark, on made-up timings."""

import pytest

from benchmarks.speed.report import Ratio
from benchmarks.speed.timing import Contender, Failure, Spread, Stopwatch, Timing, steady_rate


def test_start_up_and_its_examples_are_subtracted():
    rate = steady_rate([Timing(1100, seconds) for seconds in (3, 2, 5)], [Timing(100, 1)])
    assert rate.examples_a_second == Spread(500, 250, 1000)


def test_a_goal_is_judged_only_on_runs_that_outlast_their_start_up():
    fast, slow, brief = (steady_rate([Timing(10, seconds)], [Timing(0, 1)]) for seconds in (2, 3.5, 1.01))
    assert "2x: met" in Ratio("work", 2, "peer", fast, slow).row()
    assert "3x: **missed**" in Ratio("work", 3, "peer", fast, slow).row()
    assert "2x: not measured" in Ratio("work", 2, "peer", brief, slow).row()


def test_a_contender_that_leaves_examples_out_fails(monkeypatch):
    monkeypatch.setattr("os.sync", lambda: None)
    with pytest.raises(Failure, match="did 9 of 10"):
        Stopwatch(1).rates([Contender("peer", 10, lambda: Timing(9, 1.0))])
