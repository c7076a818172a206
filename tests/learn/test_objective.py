"""The objective, the best objective so far, the best model, and `auto`."""

import numpy as np
import pytest
from scipy.special import logit

from logitd import Learner
from logitd.sources.clicks import ClickLog
from tests.learn.reference import log_loss
from tests.learn.streams import Feed, clicks, held_out_loss, learned

ROWS, LABELS = clicks(30_000)


def test_the_objective_is_the_penalised_loss_of_frozen_models_on_examples_that_they_have_not_seen():
    random = np.random.default_rng(0)
    x, importance = random.normal(size=(300, 3)), random.random(300)
    y = (x[:, 0] + random.normal(size=300) > 0).astype(int)
    learner, costs = Learner(textbook=True, l1=0.01, l2=0.02), []
    for window in np.split(np.arange(300), 3):
        intercept, *ends = logit(learner.predict_many(np.eye(4, 3, -1)))
        w = np.array(ends) - intercept
        costs.extend(log_loss(x[window] @ w + intercept, y[window]) + 0.01 * abs(w).sum() + 0.02 * w @ w)
        learner.learn_many(x[window], y[window], importance[window])
    assert learner.summary()["objective"] == pytest.approx(np.average(costs, weights=importance))


def test_the_best_objective_never_rises_and_survives_restarts(tmp_path):
    learner, summaries = Learner(), []
    labels = LABELS[:20_000] + LABELS[:10_000]  # the last third fits no row
    for start in range(0, 30_000, 2000):
        learner.learn_many(ROWS[start : start + 2000], labels[start : start + 2000])
        learner.save(tmp_path)
        learner = Learner.load(tmp_path)
        summaries.append(learner.summary())
    objective, best = (np.array([one[name] for one in summaries]) for name in ("objective", "best_objective"))
    assert (np.diff(best) <= 0).all()
    assert (best <= objective).all()
    assert best[-1] < 0.9 * min(best[0], objective[-1])


def test_a_new_penalty_starts_the_record_again_and_keeps_the_weights(tmp_path):
    former = learned(ROWS[:20_000], LABELS[:20_000], l2=1e-5)
    former.save(tmp_path)
    assert (
        Learner.load(tmp_path, learning_rate=0.1).summary()["best_objective"]
        == former.summary()["best_objective"]
    )
    learner = Learner.load(tmp_path, l2=1e-3)
    assert learner.summary()["best_objective"] is None
    assert learner.predict_many(ROWS[:100]) == pytest.approx(former.predict_many(ROWS[:100]))
    learner.learn_many(ROWS[20_000:], LABELS[20_000:])
    assert learner.summary()["best_objective"] > former.summary()["best_objective"]


def test_the_best_model_is_chosen_head_to_head_and_not_by_the_record():
    feed, easy = Feed(), ClickLog(base_rate=0.01, drift_period=None)
    hard = ClickLog(seed=1, base_rate=0.4, drift_period=None)
    feed.learn(easy, 0, 20_000)
    record, later = feed.training.windows.result("best_objective"), hard.lines(10**6, 10**6 + 5000)
    labels = hard.sample(10**6, 10**6 + 5000).labels
    feed.learn(hard, 0, 30_000)
    assert (
        feed.training.windows.result("best_objective")
        <= record
        < feed.training.windows.result("objective") / 3
    )
    best, latest = (log_loss(feed.logits(later, which), labels).mean() for which in ("best", "latest"))
    assert best < 1.02 * latest


def test_the_best_model_outlasts_a_learner_that_goes_astray_and_a_restart():
    log = ClickLog(drift_period=None)
    feed, later = Feed(), log.lines(10**6, 10**6 + 5000)
    labels = log.sample(10**6, 10**6 + 5000).labels
    feed.learn(log, 0, 20_000)
    good = log_loss(feed.logits(later), labels).mean()
    feed = Feed(feed.training.state(), learning_rate=30_000)  # the blend would contain a smaller slip
    feed.learn(log, 20_000, 40_000)
    best, latest = (log_loss(feed.logits(later, which), labels).mean() for which in ("best", "latest"))
    assert best < 1.02 * good < latest / 2


def test_auto_is_as_good_as_its_best_member_and_shows_each():
    feed = Feed(optimizer="auto")
    feed.learn(ClickLog(), 0, 50_000)
    recent, members = feed.learn(ClickLog(), 50_000, 70_000), feed.training.snapshot().members
    assert len({member.name for member in members}) == len({member.coefficient for member in members}) == 4
    assert recent < 1.01 * min(member.log_loss for member in members)


@pytest.mark.parametrize("optimizer", ["sgd", "momentum", "adagrad", "adam", "auto"])
def test_every_optimizer_comes_near_the_true_model_with_no_tuning(optimizer):
    truth = ClickLog(drift_period=None).sample(10**6, 10**6 + 10_000)
    floor = log_loss(logit(truth.probabilities), truth.labels).mean()
    learner = learned(ROWS, LABELS, optimizer=optimizer)
    assert floor < held_out_loss(learner, *clicks(10_000, 10**6)) < 1.12 * floor
