"""`logitd train --passes`."""

import numpy as np
import pytest
from scipy.special import expit, logit

from logitd import Learner
from tests.learn.reference import log_loss
from tests.learn.streams import clicks, held_out_loss, learned, written
from tests.support.cli import summary

X = np.random.default_rng(0).normal(size=(500, 3))
Y = (X[:, 0] + np.random.default_rng(1).normal(size=500) > 0).astype(int)
SETTINGS = {"optimizer": "sgd", "learning_rate": 0.5, "schedule": "inverse-sqrt", "l2": 0.01}


@pytest.fixture
def train(tmp_path):
    file = written(tmp_path / "set.jsonl", X.tolist(), Y.tolist())
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in SETTINGS.items()]
    return lambda *more: summary("train", file, "--textbook", *flags, *more)


def test_the_loss_covers_the_first_pass_and_the_objective_and_gradient_are_exact(train, tmp_path):
    result = train("--passes", 5, "--state-dir", tmp_path / "state")
    assert (result["examples"], result["passes"], result["stopped_by"]) == (2500, 5, "passes")
    assert result["log_loss"] == learned(X, Y, textbook=True, **SETTINGS).summary()["log_loss"]
    intercept, *ends = logit(Learner.load(tmp_path / "state").predict_many(np.eye(4, 3, -1)))
    w = np.array(ends) - intercept
    errors = expit(X @ w + intercept) - Y
    assert result["objective"] == pytest.approx(log_loss(X @ w + intercept, Y).mean() + 0.01 * w @ w)
    assert result["gradient_norm"] == pytest.approx(
        np.linalg.norm([errors.mean(), *(errors @ X / 500 + 0.02 * w)])
    )


def test_the_shuffle_is_seeded_and_more_passes_go_on_from_the_checkpoint(train, tmp_path):
    train("--passes", 2, "--state-dir", tmp_path / "state")
    resumed = train("--passes", 4, "--state-dir", tmp_path / "state")["fingerprint"]
    assert resumed == train("--passes", 4)["fingerprint"] != train("--passes", 4, "--seed", 1)["fingerprint"]


@pytest.mark.parametrize(("norm", "flags"), [("gradient_norm", []), ("step_norm", ["--learning-rate=0.001"])])
def test_it_stops_once_a_norm_is_within_the_tolerance(train, norm, flags):
    result = train("--passes", 500, "--tolerance", 0.005, *flags)
    assert result["stopped_by"] == norm
    assert result["passes"] < 500
    assert result[norm] <= 0.005


def test_further_passes_do_not_tune_the_model_to_examples_that_it_has_memorised(tmp_path):
    file, later = written(tmp_path / "clicks.jsonl", *clicks(5000)), clicks(10_000, 10**6)
    losses = []
    for passes in (1, 4):
        summary("train", file, "--passes", passes, "--state-dir", tmp_path / "state")
        losses.append(held_out_loss(Learner.load(tmp_path / "state"), *later))
    assert losses[1] < 1.04 * losses[0]
