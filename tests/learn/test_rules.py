"""After every example, a Learner predicts what the plain reference predicts."""

import numpy as np
import pytest

from logitd import Learner
from tests.learn.reference import RULES, SCHEDULES, Reference
from tests.learn.streams import mixed

ROWS, LABELS = mixed(250)
WEIGHTS = np.random.default_rng(0).choice([0.25, 1, 3], len(ROWS))
PENALTIES = {"l1": 0.005, "l2": 0.002}


def follows_the_reference(weights=WEIGHTS, **settings):
    ours, reference = Learner(**settings), Reference(**settings)
    for step, (row, label, weight) in enumerate(zip(ROWS, LABELS, weights, strict=True)):
        assert ours.predict_one(row) == pytest.approx(reference.predict_one(row), rel=1e-7), step
        ours.learn_one(row, label, weight)
        reference.learn_one(row, label, weight)
    assert ours.summary()["log_loss"] == pytest.approx(reference.log_loss(), rel=1e-7)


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
        {"l2": 0.01},
        {"epsilon": 1e-3},
        {"optimizer": "momentum", "beta1": 0.5},
        {"optimizer": "adam", "beta1": 0.5, "beta2": 0.9, "epsilon": 1e-8},
    ],
    ids=str,
)
def test_other_settings_without_importance_weights(settings):
    follows_the_reference(np.ones(len(ROWS)), **settings)


def test_auto_blends_four_learners():
    follows_the_reference(optimizer="auto")
