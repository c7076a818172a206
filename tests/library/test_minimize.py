import math

import numpy as np
import pytest

from logitd import minimize
from tests.learn.reference import RULES, SCHEDULES, Rule

TARGET = np.array([3.0, -2.0, 0.2])


def distance(x):
    return ((x - TARGET) ** 2).sum()


def slope(x):
    return 2 * (x - TARGET)


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("name", RULES)
def test_each_rule_takes_the_reference_steps_with_dense_and_with_sparse_gradients(name, schedule):
    x, rule, history = np.ones(3), Rule(name, 3, epsilon=1e-8), []
    for step in range(1, 31):
        x = x - 0.1 * SCHEDULES[schedule](step) * rule.move(slice(None), slope(x))[0]
        history.append(distance(x))
    # The same gradient, with its first entry given in two halves.
    for gradient in (slope, lambda x: ([0, 1, 2, 0], slope(x)[[0, 1, 2, 0]] * [0.5, 1, 1, 0.5])):
        result = minimize(distance, gradient, np.ones(3), optimizer=name, schedule=schedule, steps=30)
        assert result.history[1:] == pytest.approx(history, rel=1e-12)
        assert result.x == pytest.approx(x, rel=1e-12)
        assert (result.steps, result.stopped_by) == (30, "steps")


@pytest.mark.parametrize("name", RULES)
def test_both_penalties_together_give_the_known_minimum_with_its_exact_zero(name):
    result = minimize(distance, slope, np.ones(3), optimizer=name, l1=1, l2=0.5, steps=20_000)
    expected = np.array([5 / 3, -1, 0])
    assert result.x == pytest.approx(expected, abs=1e-5)
    assert result.x[2] == 0
    assert result.f == pytest.approx(distance(expected) + 8 / 3 + 0.5 * expected @ expected)


def test_it_says_which_norm_stopped_it():
    assert (
        minimize(distance, slope, np.zeros(3), optimizer="sgd", learning_rate=0.5).stopped_by
        == "gradient_norm"
    )
    crawling = minimize(distance, slope, np.zeros(3), schedule="inverse", tolerance=1e-3)
    assert crawling.stopped_by == "step_norm"


def test_a_stochastic_run_takes_each_term_once_a_pass_in_a_seeded_order():
    def order(seed):
        terms = []
        result = minimize(
            distance, lambda x, i: terms.append(i) or slope(x), TARGET + 1, samples=10, steps=25, seed=seed
        )
        assert result.measured_at.tolist() == [0, 10, 20, 25]
        return terms

    first = order(0)
    assert sorted(first[:10]) == sorted(first[10:20]) == list(range(10))
    assert first[:10] != first[10:20]
    assert first == order(0) != order(1)


def test_one_flat_term_does_not_stop_a_stochastic_run():
    result = minimize(
        distance, lambda x, i: slope(x) * (i == 0), np.zeros(3), samples=10, steps=50, measure_every=1
    )
    assert (result.steps, len(result.history)) == (50, 51)


def test_coordinates_that_a_sparse_gradient_leaves_out_still_pay_their_penalty():
    options = {"optimizer": "sgd", "steps": 10, "measure_every": 10}
    assert minimize(lambda x: 0, lambda x: ([], []), [2, 0.5], l1=1, **options).x == pytest.approx([1, 0])
    assert minimize(lambda x: 0, lambda x: ([], []), [2], l2=0.1, **options).x == pytest.approx(
        2 * math.exp(-0.2)
    )


@pytest.mark.parametrize("gradient", [lambda x: x * math.nan, lambda x: ([1], [math.inf])])
def test_a_gradient_that_is_not_finite_is_divergence_and_the_best_point_survives(gradient):
    result = minimize(lambda x: 1, gradient, TARGET, measure_every=100)
    assert (result.stopped_by, result.steps, result.best_x.tolist()) == ("diverged", 1, TARGET.tolist())


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"optimizer": "auto"}, "only a Learner"),
        ({"schedule": "adaptive"}, "only a Learner"),
        ({"learning_rate": 0}, "^learning_rate"),
        ({"steps": 0}, "^steps"),
        ({"start": [[1.0]]}, "^start"),
        ({"objective": lambda x: math.nan}, "not finite at the start"),
        ({"gradient": lambda x: np.ones(2)}, "shape"),
        ({"gradient": lambda x: ([3], [1.0])}, "outside 0 to 2"),
        ({"gradient": lambda x: ([0.5], [1.0])}, "whole-number"),
        ({"gradient": lambda x: x.__imul__(2)}, "read-only"),
    ],
)
def test_a_wrong_argument_is_named(wrong, cause):
    with pytest.raises(ValueError, match=cause):
        minimize(**{"objective": distance, "gradient": slope, "start": np.zeros(3)} | wrong)
