import numpy as np
import pytest

from benchmarks.methods import adaptive, subgradient
from benchmarks.methods.least_squares import LeastSquares
from benchmarks.methods.logistic import RATES, Logistic


@pytest.mark.parametrize("flatness", [0.01, 0.1])
def test_adagrad_advances_equally_on_both_axes_while_descent_lags_on_the_flat_one(flatness):
    _, path = adaptive.valley("adagrad", flatness)
    assert path[:, 0] == pytest.approx(path[:, 1], abs=1e-4)
    assert path[-1, 1] < 0.05
    _, path = adaptive.valley("sgd", flatness)
    assert path[-1] == pytest.approx([0.8**100, (1 - 0.2 * flatness) ** 100])
    assert path[-1, 0] < 1e-9 < 0.1 < path[-1, 1]


@pytest.mark.parametrize("steps", [30, 1000])
def test_descent_diverges_with_a_long_step_and_says_so(steps):
    result, _ = adaptive.valley("sgd", 0.01, 1.1, steps)
    assert result.stopped_by == "diverged"
    assert result.best_x.tolist() == [1, 1]
    assert adaptive.valley("sgd", 0.01, 0.9, steps)[0].stopped_by != "diverged"


def test_descent_and_adagrad_stall_at_a_flat_point_that_momentum_and_adam_pass():
    for rule in ("sgd", "adagrad"):
        assert 0 < adaptive.cubic(rule)[1].min() < 0.1
    for rule in ("momentum", "adam"):
        assert adaptive.cubic(rule)[1].min() < -1


@pytest.mark.parametrize("rule", adaptive.RULES)
def test_from_the_ridge_every_rule_stays_at_the_saddle(rule):
    result, path = adaptive.saddle(rule)
    assert not path[:, 1].any()
    assert result.x == pytest.approx([0, 0], abs=1e-6)
    assert adaptive.saddle(rule, off_ridge=1e-3)[0].best_f < -1


def test_a_negative_subgradient_need_not_go_downhill():
    corner, slope = subgradient.CORNER, subgradient.CORNER_SUBGRADIENT
    others = np.random.default_rng(0).normal(size=(1000, 2))
    assert (subgradient.diamond(others.T) >= 1 + (others - corner) @ slope - 1e-12).all()
    result = subgradient.diamond_descent()
    assert result.history[1] > result.history[0]
    assert result.best_f < 0.01


def test_constant_steps_level_off_in_order_and_shrinking_ones_keep_closing_in():
    pieces, gaps, levels = subgradient.Pieces(), {}, {}
    for name in subgradient.SCHEDULES:
        result = pieces.descend(name)
        assert (np.diff(result.history) > 0).mean() > 0.1
        assert result.best_history[1000] == result.history[:1001].min()
        assert result.best_f == pieces.value(result.best_x) > pieces.optimum
        gaps[name] = result.best_history[[15_000, 30_000]] - pieces.optimum
        levels[name] = [result.history[k - 1500 : k].mean() - pieces.optimum for k in (20_000, 30_000)]
    assert gaps["0.05"][1] > gaps["0.01"][1] > gaps["0.002"][1]
    for name in ("0.05", "0.01", "0.002"):  # f hovers at a height in proportion to the step
        assert levels[name] == pytest.approx([levels["0.05"][1] * float(name) / 0.05] * 2, rel=0.1)
    for name in ("1/k", "0.1/√k"):
        assert levels[name][1] < 0.9 * levels[name][0]
        assert gaps[name][1] < 0.9 * gaps[name][0]


def test_with_noisy_subgradients_the_whole_distribution_closes_in():
    low, middle, high = np.quantile(subgradient.Pieces().noisy_gaps(), [0.1, 0.5, 0.9], axis=0)
    for series in (low, middle, high, high - low):
        assert series[0] > series[1] > series[2] > 0
    assert high[2] < low[0]


@pytest.mark.parametrize("l1", [0, 0.003])
def test_sparse_least_squares_reaches_the_optimum_of_scipy_and_scikit_learn(l1):
    problem = LeastSquares()
    optimum, full, rows = problem.optimum(l1), problem.by_full_gradient(l1), problem.by_rows(l1)
    assert full.x == pytest.approx(optimum, abs=1e-6)
    assert np.array_equal(full.x == 0, optimum == 0)
    assert rows.f == pytest.approx(problem.value(optimum, l1), rel=0.01)
    assert (rows.x == 0).sum() >= 0.8 * (optimum == 0).sum()


@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_logistic_regression_reaches_the_optimum_of_scikit_learn(penalty):
    problem = Logistic(penalty)
    assert problem.by_full_gradient().f == pytest.approx(problem.optimum(False), abs=1e-6)
    optimum = problem.optimum(True)
    for rule in RATES:
        assert optimum < problem.by_worker(rule) < 1.01 * optimum, rule
