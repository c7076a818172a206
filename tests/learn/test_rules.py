"""After every example, the optimizers serve and report what the plain reference does."""

import numpy as np
import pytest
from scipy.special import expit

from logitd import Learner
from tests.learn.following import Pair
from tests.learn.reference import RULES, SCHEDULES, log_loss
from tests.learn.streams import mixed

ROWS, LABELS = mixed(250)
WEIGHTS = np.random.default_rng(0).choice([0.25, 1, 3], len(ROWS))
PENALTIES = {"l1": 0.005, "l2": 0.002}


def follows_the_reference(weights=WEIGHTS, **settings):
    Pair(**settings).follow(ROWS, LABELS, weights)


@pytest.mark.parametrize("penalties", [{}, PENALTIES], ids=["free", "penalised"])
@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("optimizer", RULES)
def test_the_textbook_formulas(optimizer, schedule, penalties):
    follows_the_reference(
        optimizer=optimizer, schedule=schedule, learning_rate=0.03, textbook=True, **penalties
    )


@pytest.mark.parametrize("penalties", [{}, PENALTIES], ids=["free", "penalised"])
@pytest.mark.parametrize("schedule", [None, "adaptive"])
@pytest.mark.parametrize("optimizer", RULES)
def test_with_scaling_buckets_and_averaging(optimizer, schedule, penalties):
    follows_the_reference(optimizer=optimizer, schedule=schedule, **penalties)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"textbook": True},
        {"learning_rate": 2},
        {"l1": 0.01},
        {"l2": 0.003},
        {"epsilon": 1e-3},
        {"optimizer": "momentum", "beta1": 0.5},
        {"optimizer": "adam", "beta1": 0.5, "beta2": 0.9, "epsilon": 1e-8},
    ],
    ids=str,
)
def test_other_settings_without_importance_weights(settings):
    follows_the_reference(np.ones(len(ROWS)), **settings)


@pytest.mark.parametrize("textbook", [False, True])
def test_auto_blends_four_learners(textbook):
    follows_the_reference(optimizer="auto", textbook=textbook)


def test_textbook_is_plain_gradient_descent_on_the_values_as_they_are():
    random = np.random.default_rng(0)
    x = np.c_[np.ones(600), random.normal(3, 2, 600), random.integers(0, 9, 600)]
    y = (x[:, 1] * (x[:, 2] - 4) > random.normal(size=600)).astype(int)
    w, losses = np.zeros(3), []
    for row, label in zip(x, y, strict=True):
        losses.append(log_loss(row @ w, label))
        w -= 0.01 * (expit(row @ w) - label) * row
    learner = Learner(optimizer="sgd", learning_rate=0.01, textbook=True)
    learner.learn_many(x[:, 1:], y)
    assert learner.predict_many(x[:, 1:]) == pytest.approx(expit(x @ w))
    assert (learner.summary()["log_loss"], learner.summary()["features"]) == (
        pytest.approx(np.mean(losses)),
        2,
    )
