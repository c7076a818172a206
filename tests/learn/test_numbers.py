"""Numbers as they really come: with outliers, changes of unit, trends, and in several spellings."""

import numpy as np
import pytest
import scipy.sparse
from scipy.special import expit

from logitd import Learner
from logitd.features.rescaling import robust_moments
from tests.learn.streams import drawn, excess_loss, learned

COUNT = 40_000


def temperatures(count, seed):
    """A column of them, and the true logits."""
    values = np.random.default_rng(seed).normal(37.2, 0.8, count)
    return values[:, None], -1.5 + 1.5 * (values - 37.2) / 0.8


@pytest.mark.parametrize(
    ("places", "wild"),
    [([500, 5000], 65535), ([0, 1, 2], 2**31), (slice(None, None, 100), -999), (slice(None, None, 5), -999)],
    ids=["two", "the first three", "one in a hundred", "one in five"],
)
def test_wild_values_do_not_flatten_the_others(places, wild):
    x, logits = temperatures(COUNT, 0)
    x[places] = wild
    assert excess_loss(learned(x, drawn(logits)), *temperatures(5000, 1)) < 0.01


@pytest.mark.parametrize("change", [lambda x: x + 273.15, lambda x: 1000 * x], ids=["kelvin", "thousandths"])
def test_a_change_of_unit_is_followed_within_20_000_examples(change):
    x, logits = temperatures(70_000, 0)
    x[50_000:] = change(x[50_000:])
    later, truth = temperatures(5000, 1)
    assert excess_loss(learned(x, drawn(logits)), change(later), truth) < 0.015


def test_a_number_that_keeps_rising_still_counts():
    def spend(times, seed):
        pace = np.random.default_rng(seed).lognormal(0, 0.25, len(times))
        return (1000 * times * pace)[:, None], -1.5 + 4 * np.log(pace)

    excesses = []
    for count in range(40_000, 200_001, 20_000):  # a model that has just been rescaled is worse for a while
        x, logits = spend(np.arange(count) / count, 0)
        excesses.append(excess_loss(learned(x, drawn(logits)), *spend(np.ones(5000), 1)))
    assert np.median(excesses) < 0.005
    assert max(excesses) < 0.025  # without the number, it is 0.08


def test_a_curve_between_two_powers_of_two_is_learned():
    def latitudes(count, seed):
        values = np.random.default_rng(seed).normal(44.95, 0.03, count)
        return values[:, None], 2 * np.cos((values - 44.95) / 0.03 * 1.5)

    x, logits = latitudes(COUNT, 0)
    assert excess_loss(learned(x, drawn(logits)), *latitudes(5000, 1)) < 0.02


@pytest.mark.parametrize(
    "spelling", [bool, lambda flag: str(bool(flag)), int], ids=["bool", "text", "number"]
)
def test_true_and_false_are_1_and_0(spelling):
    flags = np.arange(1000) % 3 == 0
    learner = learned([{"member": spelling(flag)} for flag in flags], drawn(4.0 * flags - 2))
    no, yes = (
        learner.predict_many([{"member": one} for one in (flag, str(flag), int(flag))])
        for flag in (False, True)
    )
    assert len(set(no)) == len(set(yes)) == 1
    assert no[0] < 0.2 < 0.8 < yes[0]


@pytest.mark.parametrize("density", [0.05, 0.3, 0.7, 0.95])
def test_a_matrix_gives_one_model_whether_it_is_dense_or_sparse(density):
    random = np.random.default_rng(0)
    x = (random.random((6000, 20)) < density) * np.c_[np.ones((6000, 10)), random.gamma(2, size=(6000, 10))]
    logits = (x - x.mean(axis=0)) @ random.normal(0, 0.5, 20)
    dense, sparse = (learned(form(x), drawn(logits)) for form in (np.array, scipy.sparse.csr_matrix))
    assert dense.fingerprint == sparse.fingerprint
    assert dense.predict_many(x).tolist() == dense.predict_many(scipy.sparse.csr_matrix(x)).tolist()
    assert excess_loss(sparse, x, logits) < 0.03


def test_in_a_vector_a_missing_value_is_not_zero():
    x = np.array([[0.0], [1.0], [2.0], [1.0], [2.0], [np.nan]] * 500)
    learner = learned(x, np.isnan(x[:, 0]))
    assert learner.predict_one([0.0]) == learner.predict_one({}) < 0.1 < 0.9 < learner.predict_one([None])


def test_a_coordinate_that_is_never_zero_is_missing_where_it_is_left_out():
    x, logits = temperatures(5000, 0)
    learner = learned(x, drawn(logits))
    assert learner.predict_one({}) == learner.predict_one([None]) > 5 * learner.predict_one([0.0])


def test_many_empty_rows_are_scored_though_their_implied_zeros_overflow_a_batch():
    x = (np.random.default_rng(0).random((300, 400)) < 0.8) * 1.0
    learner = learned(x, x[:, 0])
    assert set(learner.predict_many([{}] * 8000)) == {learner.predict_one(np.zeros(400))}


@pytest.mark.parametrize(
    ("values", "center", "spread"),
    [
        (np.random.default_rng(0).normal(5, 2, 256), 5, 2),
        (np.r_[np.random.default_rng(0).normal(5, 2, 250), [1e150] * 6], 5, 2),
        ([0.0] * 200 + [10.0] * 55 + [1e9], 2.2, 5),
        ([7.0] * 9, 7, 0),
    ],
    ids=["normal", "outliers", "mostly zero", "constant"],
)
def test_robust_moments(values, center, spread):
    assert robust_moments(np.sort(values)) == pytest.approx((center, spread), rel=0.1)


def test_a_rare_number_is_scaled_by_its_usual_size():
    values = np.random.default_rng(0).normal(size=COUNT)
    is_given = np.arange(COUNT) % 30 == 0
    probabilities = []
    for unit in (1e-6, 1e6):
        learner = Learner()
        rows = [
            {"rare": unit * value} if given else {} for value, given in zip(values, is_given, strict=True)
        ]
        learner.learn_many(rows, drawn(2 * values * is_given))
        probabilities.append(learner.predict_one({"rare": unit}))
    assert probabilities == pytest.approx([expit(2)] * 2, abs=0.06)
