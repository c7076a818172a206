"""The rules that act only in an old model, judged by the plain reference."""

import numpy as np
import pytest

from logitd import Learner
from logitd.checkpoint.series import checkpoints_at
from tests.learn import reference
from tests.learn.reference import Reference
from tests.learn.streams import mixed

STEP = 2000  # examples between comparisons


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


def follow(ours, plain, rows, labels):
    for start in range(0, len(rows), STEP):
        part = slice(start, start + STEP)
        ours.learn_many(rows[part], labels[part])
        for row, label in zip(rows[part], labels[part], strict=True):
            plain.learn_one(row, label)
        asked = rows[start : start + 10]
        assert ours.predict_many(asked) == pytest.approx(
            [plain.predict_one(row) for row in asked], rel=1e-7
        ), start
    assert ours.summary()["log_loss"] == pytest.approx(plain.log_loss(), rel=1e-7)


def scales(learner, folder):
    learner.save(folder, replace=True)
    arrays = checkpoints_at(folder).latest()[1].arrays
    return arrays["adagrad.step.lag_scale"].item(), arrays["adagrad.step.trace_scale"].item()


def test_the_cap_the_spending_of_l1_credit_and_sampled_statistics():
    settings = {"l1": 0.002, "l2": 1e-4}
    reference.REACHED.clear()
    follow(Learner(**settings), Reference(**settings), *late_signal(130_000, turn=110_000))
    assert {"cap", "spent credit", "sampled statistics"} == reference.REACHED


@pytest.mark.parametrize("name", ["lag", "trace"])
def test_averages_and_traces_are_rescaled_before_their_factor_underflows(tmp_path, name):
    """That takes millions of examples, so a checkpoint's factor is moved near the limit, and its values with it."""
    rows, labels = mixed(3 * STEP)
    ours, plain = Learner(), Reference()
    follow(ours, plain, rows[:STEP], labels[:STEP])
    ours.save(tmp_path)
    checkpoints = checkpoints_at(tmp_path)
    checkpoint = checkpoints.latest()[1]
    scale = checkpoint.arrays[f"adagrad.step.{name}_scale"]
    checkpoint.arrays[f"adagrad.coordinates.{name}"] *= scale / 1.1e-100
    scale[:] = 1.1e-100
    checkpoints.save(checkpoint)

    ours = Learner.load(tmp_path)
    follow(ours, plain, rows[STEP:], labels[STEP:])
    assert min(scales(ours, tmp_path)) > 1e-10


@pytest.mark.soak
def test_two_million_examples_reach_the_rescaling_and_the_fading_of_statistics(tmp_path):
    ours = Learner()
    follow(ours, Reference(), *late_signal(2_000_000, turn=1_800_000))
    assert min(scales(ours, tmp_path)) > 1e-30
