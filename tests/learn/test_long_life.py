"""What only shows after very many examples."""

import pytest
from scipy.special import expit

from logitd.sources.clicks import ClickLog
from tests.learn.streams import Feed


@pytest.mark.parametrize("gap", [20_000, pytest.param(200_000, marks=pytest.mark.soak)])
def test_what_is_served_is_steady(gap):
    log, feed = ClickLog(base_rate=0.02, drift_period=None), Feed()
    unseen, rate = log.lines(10**8, 10**8 + 20_000), log.sample(10**8, 10**8 + 20_000).probabilities.mean()
    ratios = []
    for start in range(0, 30 * gap, gap):
        feed.learn(log, start, start + gap)
        ratios.append(expit(feed.logits(unseen)).mean() / rate)
    print(f"mean prediction / true rate: {min(ratios):.3f} to {max(ratios):.3f}")
    assert sum(0.9 < ratio < 1.1 for ratio in ratios) >= 27


@pytest.mark.parametrize("age", [300_000, pytest.param(20 * 10**6, marks=pytest.mark.soak)])
def test_an_old_worker_still_learns(age):
    log = ClickLog(drift_period=None, redraw_at=age)
    old, new = Feed(), Feed()
    old.learn(log, 0, age + 180_000)
    new.learn(log, age, age + 180_000)
    losses = [feed.learn(log, age + 180_000, age + 200_000) for feed in (old, new)]
    print(f"old / new: {losses[0] / losses[1]:.3f}")
    assert losses[0] < 1.05 * losses[1]
