"""What has gone wrong in other online learners."""

import json
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit

from benchmarks.served.nuisances import NUISANCES
from logitd import Learner
from logitd.features.names import display_name
from logitd.model.effects import Effects
from logitd.sources.clicks import ClickLog
from tests.learn.reference import RULES
from tests.learn.streams import Feed, clicks, held_out_loss, learned, mixed

ROWS, LABELS = mixed(6000)
CLICKS = clicks(30_000)
VARIANTS = [{}, {"l1": 1e-3, "l2": 1e-4}, {"optimizer": "auto"}, {"optimizer": "adam"}, {"max_features": 16}]


@pytest.mark.parametrize("place", [0, 1, 500])
@pytest.mark.parametrize("value", [1e-30, 1.8e19, -1e150])
@pytest.mark.parametrize("name", ["size", "rare"])
def test_one_wild_value_does_not_spoil_the_rest_of_the_stream(name, value, place):
    rows = [*ROWS[:place], ROWS[place] | {name: value}, *ROWS[place + 1 :]]
    assert learned(rows, LABELS).summary()["log_loss"] < 1.02 * learned(ROWS, LABELS).summary()["log_loss"]


EXTREMES = st.sampled_from([0.0, 5e-324, -1e-300, 1e-160, 1.0, 1e150, -1e150]) | st.floats(-1e150, 1e150)
IMPORTANCES = st.sampled_from([5e-324, 1e-300, 1.0, 1e15]) | st.floats(0, 1e15)


@pytest.mark.parametrize(
    "chosen", [*({"optimizer": name} for name in [*RULES, "auto"]), VARIANTS[1]], ids=str
)
@settings(derandomize=True, deadline=None, max_examples=20, database=None)
@given(st.lists(st.tuples(EXTREMES, st.booleans(), IMPORTANCES), min_size=1, max_size=12))
def test_no_value_or_importance_makes_anything_infinite(chosen, examples):
    values, labels, weights = zip(*examples * 30, strict=True)
    rows = [{"a": value, "b": values[index // 7]} for index, value in enumerate(values)]
    learner = learned(rows, labels, weights, **chosen)
    json.dumps(learner.summary(), allow_nan=False)
    assert np.isfinite(learner.predict_many([*rows, {"a": 1e150}])).all()


@pytest.mark.parametrize("optimizer", RULES)
def test_strong_l2_with_a_long_step_shrinks_a_weight_to_zero_and_never_flips_it(optimizer):
    learner = Learner(optimizer=optimizer, textbook=True, learning_rate=5, l2=100)
    learner.learn_many([{}, {"a": 1}, {}], [0, 1, 0], [1e-9, 1, 1e-9])
    weights = []
    for label in [0, 1] * 5:
        weights.append(np.diff(logit(learner.predict_many([{}, {"a": 1}])))[0])
        learner.learn_one({}, label)
    assert 0 <= min(weights) <= max(weights) < 1e-6


def test_an_importance_of_zero_changes_nothing_not_even_the_step_count():
    weights = np.arange(len(ROWS)) % 2
    with_zeros = learned(ROWS, LABELS, weights, schedule="inverse").summary()
    assert with_zeros == learned(ROWS[1::2], LABELS[1::2], schedule="inverse").summary() | {"skipped": 3000}


def test_the_unit_of_importance_does_not_matter():
    weights = 1.0 + np.arange(len(ROWS)) % 3
    small, large = (learned(ROWS, LABELS, weights * unit).predict_many(ROWS) for unit in (1e-6, 1e6))
    assert small == pytest.approx(large)


def test_importance_undoes_the_sampling_of_negatives():
    rows, labels = clicks(40_000, base_rate=0.1)
    kept = [index for index, label in enumerate(labels) if label or index % 5 == 0]
    learner = learned(*zip(*((rows[i], labels[i], 1 if labels[i] else 5) for i in kept), strict=True))
    assert learner.predict_many(rows).mean() == pytest.approx(np.mean(labels), rel=0.1)


def test_every_spelling_of_the_labels_gives_the_same_model():
    spellings = [(0, 1), (-1, 1), (False, True), ("-1", "+1"), (0.0, 1.0)]
    labels = [spellings[index % 5][label] for index, label in enumerate(LABELS)]
    assert learned(ROWS, labels).fingerprint == learned(ROWS, LABELS).fingerprint


@pytest.mark.parametrize("chosen", VARIANTS, ids=str)
def test_cutting_predicting_saving_and_restoring_change_no_later_result(chosen, tmp_path):
    learner, cuts = Learner(**chosen), [0, 1, 2, 99, 100, 101, 1500, 1777, 6000]
    for start, stop in pairwise(cuts):
        learner.learn_many(ROWS[start:stop], LABELS[start:stop])
        learner.predict_many([*ROWS[stop : stop + 5], {"unseen": 7, "size": 1e9}])
        learner.save(tmp_path)
        learner = Learner.load(tmp_path) if stop % 2 else learner
    assert learner.summary() == learned(ROWS, LABELS, **chosen).summary()


@pytest.mark.parametrize("textbook", [False, True])
@pytest.mark.parametrize("optimizer", RULES)
def test_l1_leaves_most_noise_weights_at_exactly_zero(optimizer, textbook):
    random = np.random.default_rng(0)
    present = random.random((10_000, 100)) < 0.2
    labels = random.random(10_000) < expit(present[:, :10] @ np.array([2, -2] * 5))
    rows = [{"tags": [f"t{tag}" for tag in np.flatnonzero(row)]} for row in present]
    rate = {"adagrad": 0.1, "adam": 0.003}.get(optimizer, 0.01) if textbook else None
    learner = learned(rows, labels, optimizer=optimizer, textbook=textbook, learning_rate=rate, l1=0.005)
    is_zero = learner.predict_many([{"tags": [f"t{tag}"]} for tag in range(100)]) == learner.predict_one({})
    assert not is_zero[:10].any()
    assert is_zero[10:].sum() >= 80


def test_each_weight_keeps_its_own_name_across_a_restart():
    feed = Feed()
    for examples in feed.decoded(b'{"label":1,"a":"bc"}\n{"label":0,"ab":"c"}\n' * 20):
        feed.training.learn(examples, examples.size)
    restored = Feed(feed.training.state())
    restored.learn(ClickLog(), 0, 1000)
    weights = {
        display_name(name): weight
        for chunk in Effects(restored.model()).all_categories()
        for name, weight in chunk
    }
    assert weights["a=bc"] > 0 > weights["ab=c"]


@pytest.mark.parametrize("room", [{}, {"max_features": 10_000}], ids=["roomy", "full"])
@pytest.mark.parametrize("nuisance", NUISANCES)
def test_a_timestamp_or_an_id_in_every_message_costs_under_one_percent(nuisance, room):
    rows, labels = CLICKS
    noisy = [row | {"extra": NUISANCES[nuisance](index)} for index, row in enumerate(rows)]
    assert (
        learned(noisy, labels, **room).summary()["log_loss"]
        < 1.01 * learned(rows, labels).summary()["log_loss"]
    )


@pytest.mark.parametrize("ids", [10**5, pytest.param(3 * 10**6, marks=pytest.mark.soak)])
def test_known_features_keep_their_quality_under_a_flood_of_ids(ids):
    flooded, clean, step = Learner(max_features=30_000), Learner(), 10_000
    for start in range(0, ids // 5, step):
        rows, labels = clicks(step, start)
        clean.learn_many(rows, labels)
        # A few come again, or the field would soon get no more columns.
        numbers = (index - 999 * (index % 16 == 0) for index in range(start, start + step))
        tags = ([f"{kind}{number}" for kind in "abcde"] for number in numbers)
        flooded.learn_many([row | {"ids": own} for row, own in zip(rows, tags, strict=True)], labels)
    assert 20_000 < flooded.summary()["features"] <= 30_000
    later = clicks(20_000, 10**7)
    assert held_out_loss(flooded, *later) < 1.01 * held_out_loss(clean, *later)
