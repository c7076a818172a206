"""Importance weights that are very uneven."""

import numpy as np
import pytest
from scipy.special import expit

from tests.learn.reference import RULES
from tests.learn.streams import clicks, drawn, held_out_loss, learned

ROWS, LABELS = clicks(20_000)


@pytest.mark.parametrize(("offset", "weight", "most"), [(-5.9, 140, 0.53), (-8, 1000, 0.62)])
@pytest.mark.parametrize("optimizer", [*RULES, "auto"])
def test_rare_positives_may_be_weighted_up_to_balance_the_classes(optimizer, offset, weight, most):
    """The true model has a weighted loss of about 0.48, and a constant 0.69."""
    x = np.random.default_rng(0).normal(size=(60_000, 5))
    logits = offset + x[:, :3] @ [1, -1, 0.5]
    labels = drawn(logits[:50_000])
    learner = learned(x[:50_000], labels, np.where(labels, weight, 1), optimizer=optimizer)
    truth, ours = expit(logits[50_000:]), learner.predict_many(x[50_000:])
    loss = -(weight * truth * np.log(ours) + (1 - truth) * np.log1p(-ours)).sum()
    assert loss / (weight * truth + 1 - truth).sum() < most


@pytest.mark.parametrize("places", [[0], [1], [10_000], [5000, 10_000]], ids=str)
def test_a_wild_weight_spoils_neither_the_model_nor_its_figures(places):
    weights = np.ones(len(ROWS))
    weights[places] = 1.8e9
    wild, clean = learned(ROWS, LABELS, weights), learned(ROWS, LABELS)
    later = clicks(10_000, 10**6)
    assert held_out_loss(wild, *later) < 1.02 * held_out_loss(clean, *later)
    for figure in ("label_rate", "log_loss"):
        assert wild.summary()[figure] == pytest.approx(clean.summary()[figure], rel=0.1)


def test_a_lasting_change_in_the_unit_of_importance_is_followed():
    weights = np.where(np.arange(len(ROWS)) < 5000, 1, 1e6)
    later = clicks(10_000, 10**6)
    changed, clean = (held_out_loss(learned(ROWS, LABELS, each), *later) for each in (weights, None))
    assert changed < 1.02 * clean
