import json
import math
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.calibration import calibration_curve
from sklearn.metrics import log_loss, roc_auc_score

from logitd.evaluate.quality import Quality, Scores
from logitd.observe.history import History
from logitd.observe.metrics import (
    ACTIVITY,
    FIELD,
    JOIN,
    LEARNING,
    PREDICTIONS,
    QUALITY,
    SEGMENT,
    SHARDS,
    exposition,
)
from logitd.observe.snapshot import Activity, Snapshot
from logitd.observe.view import view
from tests.observe.snapshots import NEWBORN, samples, scores, snapshot
from tests.support.programs import require


@pytest.mark.parametrize("model", ["learning", "frozen"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("decimals", [0, 12])  # whole logits tie
def test_quality_agrees_with_scikit_learn(model, weighted, decimals):
    logits, labels, weights = scores(weighted=weighted, bias=0.3, seed=5)
    logits = logits.round(decimals)
    shown = samples(snapshot(**{"recent" if model == "learning" else model: Scores(logits, labels, weights)}))
    rate = np.average(labels, weights=weights)
    loss = log_loss(labels, expit(logits), sample_weight=weights)
    base = log_loss(labels, np.full(len(labels), rate), sample_weight=weights)
    expected = {
        "recent_log_loss": loss,
        "base_rate_log_loss": base,
        "normalised_entropy": loss / base,
        "roc_auc": roc_auc_score(labels, logits, sample_weight=weights),
        "calibration_ratio": np.average(expit(logits), weights=weights) / rate,
        "recent_label_rate": rate,
    }
    assert {name: shown[f'logitd_{name}{{model="{model}"}}'] for name in expected} == pytest.approx(expected)


def test_the_calibration_curve_agrees_with_scikit_learn():
    drawn = scores(bias=0.3)
    observed, predicted = calibration_curve(drawn.labels, expit(drawn.logits), n_bins=10, strategy="quantile")
    curve = Quality(drawn).calibration_curve()
    assert [group["observed"] for group in curve] == pytest.approx(observed)
    assert [group["predicted"] for group in curve] == pytest.approx(predicted)


@pytest.mark.parametrize("weighted", [False, True])
def test_z_scores_have_unit_spread_under_chance(weighted):
    draws = [Quality(scores(2000, seed=seed, weighted=weighted)) for seed in range(200)]
    assert np.mean([draw.calibration_z_score for draw in draws]) == pytest.approx(0, abs=0.25)
    assert np.std([draw.calibration_z_score for draw in draws]) == pytest.approx(1, abs=0.2)
    weak = [Quality(scores(2000, spread=0.3, seed=seed, weighted=weighted)) for seed in range(200)]
    assert np.std([draw.excess_loss_z_score for draw in weak]) == pytest.approx(1, abs=0.2)


def test_chance_alone_does_not_make_a_rare_label_look_wrong():
    draws = [Quality(scores(centre=-7.4, spread=1, seed=seed)) for seed in range(500)]
    assert max(abs(draw.calibration_z_score) for draw in draws) < 4
    assert max(draw.excess_loss_z_score or 0 for draw in draws) < 4


def test_counters_are_this_process_and_the_whole_life_is_a_gauge():
    shown = samples(snapshot({"examples": 7}, examples=1000))
    assert (shown["logitd_examples_total"], shown["logitd_model_examples"]) == (7, 1000)
    assert shown['logitd_rejected_total{reason="bad_label"}'] == 0
    assert shown['logitd_member_coefficient{member="slow"}'] == 0.4


@pytest.mark.parametrize("learning", [None, NEWBORN])
def test_what_does_not_exist_yet_is_absent(learning):
    names = " ".join(samples(Snapshot(Activity("kafka", 0.0), learning)))
    unknown = [
        "loss",
        "objective",
        "norm",
        "auc",
        "calibration",
        "label_rate",
        "lag",
        "checkpoint_age",
        "halted",
    ]
    assert "logitd_examples_total" in names
    assert [word for word in unknown if word in names] == []


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.lists(
        st.tuples(st.floats(allow_nan=False), st.booleans(), st.floats(1e-300, 1e15)), min_size=1, max_size=20
    ),
    st.floats(),
)
def test_no_value_is_ever_infinite_or_nan(rows, number):
    drawn = Scores(*map(np.array, zip(*rows, strict=True)))
    shown = snapshot(recent=drawn, frozen=drawn, objective=number, step_norm=number)
    history = History()
    history.record(shown)
    assert all(map(math.isfinite, samples(shown).values()))
    assert json.dumps(view(shown, history.save()), allow_nan=False)


def test_promtool_finds_nothing_to_say():
    text = exposition(snapshot({"halt_reason": "gap"})).decode()
    command = [require("promtool", "prometheus"), "check", "metrics"]
    result = subprocess.run(command, input=text, capture_output=True, text=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


def test_every_metric_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs/monitoring.md").read_text()
    names = [
        declared.name
        for declared in [*ACTIVITY, *JOIN, *SHARDS, *LEARNING, *QUALITY, *PREDICTIONS, *FIELD, *SEGMENT]
    ]
    assert [name for name in names if not re.search(f"`{name}[`{{]", manual)] == []
