"""The reported loss is that of the model that is served, and that model is checked on unseen examples."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from benchmarks.served.ways import served_losses
from logitd import Learner
from tests.learn.reference import RULES
from tests.learn.streams import drawn, learned


def runs_of_labels(count):
    """Each label lasts about ten examples, and one feature says a little about it."""
    random = np.random.default_rng(0)
    labels = np.repeat(random.integers(2, size=count), random.geometric(0.1, count))[:count]
    return [{"x": value} for value in (0.6 * labels + random.normal(size=count)).tolist()], labels.tolist()


@pytest.mark.parametrize("optimizer", [*RULES, "auto"])
def test_where_labels_come_in_runs_the_report_is_what_a_late_prediction_gets(optimizer):
    rows, labels = runs_of_labels(12_000)
    learner = Learner(optimizer=optimizer)
    served = served_losses(learner, rows, labels)
    assert learner.summary()["log_loss"] == pytest.approx(served["late"], rel=0.03)
    assert max(served.values()) < 0.97 * np.log(2)


def test_the_report_ranks_a_step_size_that_only_echoes_labels_last():
    rows, labels = runs_of_labels(12_000)
    default, echoing = (
        learned(rows, labels, **each).summary()["log_loss"] for each in ({}, {"learning_rate": 50})
    )
    assert default < echoing


def test_a_field_of_noise_with_many_values_learns_a_small_step_size():
    random = np.random.default_rng(0)
    signal, noise = random.integers(500, size=(2, 60_000))
    effects = random.normal(0, 1.5, 500)
    rows = pd.DataFrame({"signal": signal, "noise": noise}).map(lambda value: f"v{value}")

    def spreads(**settings):
        learner = learned(rows, drawn(effects[signal]), **settings)
        return [
            logit(learner.predict_many([{name: f"v{value}"} for value in range(500)])).std() for name in rows
        ]

    (signal_spread, noise_spread), (_, with_one_step_size) = spreads(), spreads(schedule="constant")
    assert signal_spread == pytest.approx(1.5, rel=0.1)
    assert noise_spread < 0.7 * with_one_step_size


def test_the_mean_prediction_is_steady_with_one_positive_in_two_thousand():
    x = np.random.default_rng(0).normal(size=(200_000, 3))
    truth, random, learner, ratios = expit(-8 + 0.8 * x[:, 0]), np.random.default_rng(1), Learner(), []
    for _ in range(15):
        learner.learn_many(x, random.random(len(x)) < truth)
        ratios.append(learner.predict_many(x[:20_000]).mean() / truth[:20_000].mean())
    assert ratios[5:] == pytest.approx([1] * 10, abs=0.2)
