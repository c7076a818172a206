"""The arithmetic of the speed benchmark, on made-up timings."""

import pytest

from benchmarks.speed.report import Ratio, rate_rows
from benchmarks.speed.timing import Contender, Failure, Spread, Stopwatch, Timing, steady_rate


def test_start_up_and_its_examples_are_subtracted():
    rate = steady_rate([Timing(1100, seconds) for seconds in (3, 2, 5)], [Timing(100, 1)])
    assert rate.examples_a_second == Spread(500, 250, 1000)


def test_a_ratio_is_given_only_for_runs_that_outlast_their_start_up():
    fast, slow, brief = (steady_rate([Timing(10, seconds)], [Timing(0, 1)]) for seconds in (2, 3.5, 1.01))
    assert "| 2.50x |" in rate_rows([Ratio("work", "peer", fast, slow)])
    assert "| too short to time | peer | 4 | – |" in rate_rows([Ratio("work", "peer", brief, slow)])


def test_a_workload_has_one_figure_however_many_it_is_compared_with():
    ours, theirs = (steady_rate([Timing(777, seconds)], []) for seconds in (0.5, 1))
    assert rate_rows([Ratio("work", peer, ours, theirs) for peer in "ab"]).count("1,550") == 1


def test_a_contender_that_leaves_examples_out_fails(monkeypatch):
    monkeypatch.setattr("os.sync", lambda: None)
    with pytest.raises(Failure, match="did 9 of 10"):
        Stopwatch(1).rates([Contender("peer", 10, lambda: Timing(9, 1.0))])
