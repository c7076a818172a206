"""The rules that act only in an old model, judged by the plain reference."""

import numpy as np
import pytest

from logitd.learn.trainer import Trainer
from tests.learn import reference
from tests.learn.following import Pair
from tests.learn.streams import mixed

STEP = 2000  # examples between comparisons of the weights


def late_signal(count, turn):
    """Labels are nearly even, so AdaGrad's sums grow fast. From the turn on, `late` matters and `size` drifts."""
    random = np.random.default_rng(0)
    after = np.arange(count) >= turn
    sizes, lates = random.normal(5 + 3 * after, 2), random.random(count) < 0.5
    logits = 0.1 * (sizes - 5) + 1.5 * after * lates
    rows = [
        {"size": size, "late": "yes" if late else "no"}
        for size, late in zip(sizes.tolist(), lates, strict=True)
    ]
    return rows, (random.logistic(size=count) < logits).astype(int).tolist()


def scales(pair):
    step = pair.trainer.state(np.asarray)["adagrad.step"]
    return step["lag_scale"].item(), step["trace_scale"].item()


@pytest.mark.soak
def test_the_cap_and_the_spending_of_l1_credit():
    reference.REACHED.clear()
    Pair(l1=0.002, l2=1e-4).follow(*late_signal(130_000, turn=110_000), step=STEP)
    assert {"cap", "spent credit"} == reference.REACHED


def test_a_found_cross_starts_with_a_lower_step_size():
    pair = Pair()
    rows = [{"a": "xy"[index % 2], "b": "xyz"[index % 3]} for index in range(STEP)]
    pair.follow(
        rows, [int(row["a"] == row["b"]) ^ (index % 7 == 0) for index, row in enumerate(rows)], step=50
    )
    assert pair.trainer.table.layout.terms["sides"].max() == 2


@pytest.mark.parametrize("name", ["lag", "trace"])
def test_averages_and_traces_are_rescaled_before_their_factor_underflows(name):
    """That takes millions of examples, so the factor is moved near the limit, and its values with it."""
    rows, labels = mixed(3 * STEP)
    pair = Pair()
    pair.follow(rows[:STEP], labels[:STEP], step=STEP)
    state = pair.trainer.state(np.asarray)
    scale = state["adagrad.step"][f"{name}_scale"]
    state["adagrad.coordinates"][name] *= scale / 1.01e-100
    scale[:] = 1.01e-100

    pair.trainer = Trainer(pair.trainer.settings, state)
    pair.follow(rows[STEP:], labels[STEP:], step=STEP)
    assert min(scales(pair)) > 1e-10


@pytest.mark.soak
def test_a_million_examples_reach_the_horizon_of_the_average():
    Pair().follow(*late_signal(1_000_000, turn=900_000), step=STEP)
