import json
import logging
from threading import Event

import numpy as np
import pytest
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from logitd.messages import Cursor, Position
from logitd.settings.model import Settings
from logitd.sources.clicks import ClickLog
from logitd.sources.demo import DemoSource


def stream(position=None, **settings):
    runs = DemoSource(Settings(**{"rate": 0, **settings})).read(position or Position(), Event())
    return [run.data[a:b].tobytes() for run in runs for a, b in zip(run.starts, run.ends, strict=True)]


def test_the_stream_says_that_it_is_synthetic(caplog):
    caplog.set_level(logging.INFO)
    assert len(stream(examples=3)) == 3
    assert "synthetic" in caplog.text


def test_only_the_seed_decides_the_stream():
    whole = stream(examples=5000)
    assert stream(examples=5000, rate=30_000) == whole
    assert stream(Position(cursors={"seed-0": Cursor(1234)}), examples=5000) == whole[1234:]
    assert stream(examples=5000, seed=1) != whole


def test_a_slow_endless_stream_stops_when_told():
    stop = Event()
    reading = DemoSource(Settings(rate=0.001)).read(Position(), stop)
    assert next(reading).partitions[0].cursor.offset == 1
    stop.set()
    assert list(reading) == []


def test_a_linear_model_beats_the_base_rate_by_far():
    examples = [json.loads(line) for line in stream(examples=12_000)]
    rows = DictVectorizer().fit_transform(example["features"] for example in examples)
    labels = np.array([example["label"] for example in examples])
    model = LogisticRegression(solver="liblinear").fit(rows[:10_000], labels[:10_000])
    guessing = log_loss(labels, np.full(len(labels), labels.mean()))
    assert log_loss(labels[10_000:], model.predict_proba(rows[10_000:])) < 0.85 * guessing


@pytest.mark.parametrize("rate", [0.01, 0.2, 0.5])
def test_the_base_rate_can_be_chosen(rate):
    assert ClickLog(base_rate=rate).sample(0, 100_000).labels.mean() == pytest.approx(rate, rel=0.15)


def test_drift_and_a_redraw_change_the_effects_and_not_the_features():
    still = ClickLog(drift_period=None).sample(0, 2000)
    redrawn = ClickLog(drift_period=None, redraw_at=1000).sample(0, 2000)
    drifting = ClickLog(drift_period=2000).sample(0, 2000)
    assert np.array_equal(still.ranks, redrawn.ranks)
    assert np.array_equal(still.probabilities[:1000], redrawn.probabilities[:1000])
    assert np.corrcoef(still.probabilities[1000:], redrawn.probabilities[1000:])[0, 1] < 0.9
    assert np.corrcoef(still.probabilities[900:1100], drifting.probabilities[900:1100])[0, 1] < 0
