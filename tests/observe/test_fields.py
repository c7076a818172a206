"""Seeing the data change: each common field, segments, and windows that hold enough of a rare label."""

import json
import random
import re
import subprocess

import numpy as np
import pytest

from logitd import Learner
from logitd.decode.batches import batches
from logitd.decode.decoder import Decoder
from logitd.decode.examples import Examples
from logitd.evaluate.quality import Quality
from logitd.messages import run_of_texts
from logitd.settings.model import ModelSettings
from logitd.watch.fields import MOST_FIELDS, LearningFieldWatch
from tests.state.streams import lines, saved, visits
from tests.support.cli import Service
from tests.support.programs import eventually
from tests.use.models import post, ready


def order(dice, n):
    row = {
        "price": round(dice.lognormvariate(3, 1), 2),
        "celsius": dice.gauss(37, 0.8),
        "at": 1.8e9 + n,
        "number": n,
    }
    row |= {
        "hour": n // 20_000,
        "country": dice.choice(["de", "fr", "us"]),
        "device": {"os": dice.choice("ab")},
    }
    return row | ({"coupon": "x"} if dice.random() < 0.2 else {})


class Stream:
    def __init__(self, max_hold=3600):
        self.watch = LearningFieldWatch({}, max_hold)
        self._decoder, self._decoded = Decoder(ModelSettings(), labelled=False), Examples()
        self._dice, self._count = random.Random(0), 0

    def feed(self, count, change=lambda row: row, make=order):
        rows = [change(make(self._dice, self._count + n)) for n in range(count)]
        self._count += count
        for batch in batches(self._decoder, run_of_texts(lines(*rows).splitlines()), lambda: self._decoded):
            self.watch.take(batch.examples, batch.examples.size)
        return {reading.name: reading for reading in self.watch.readings({})}

    def changes(self, *arguments):
        return {name: reading.change for name, reading in self.feed(*arguments).items() if reading.change}


def without(row, *names):
    return {name: value for name, value in row.items() if name not in names}


def test_faults_are_named_in_time_and_clocks_and_counters_are_not(caplog):
    def broken(row):
        changed = {"price": 100 * row["price"], "celsius": 32 + 1.8 * row["celsius"], "at": 1000 * row["at"]}
        return without(row, "coupon", "country", "device") | changed | {"land": row["country"]}

    stream = Stream()
    found = stream.feed(50_000)
    assert (found["coupon"].presence, found["price"].presence) == (pytest.approx(0.2, abs=0.06), 1)
    assert (found["price"].drift < 0.1, caplog.messages) == (True, [])
    shifted, dropped = ["price", "celsius", "at"], ["coupon", "country", "device.os"]
    assert stream.changes(39_000, broken) == dict.fromkeys(shifted, "shifted") | dict.fromkeys(
        dropped, "dropped"
    )
    assert (
        "'country' is in 0% of the examples, and was in 100%. It may have been renamed to 'land'"
        in caplog.text
    )
    assert re.search("'price' has other numbers, about (90|100) times as large", caplog.text)
    assert stream.changes(39_000) == {"land": "dropped"}


def test_a_change_that_lasts_becomes_usual():
    stream = Stream(max_hold=0)
    stream.feed(2000)
    found = stream.feed(20_000, lambda row: without(row, "coupon") | {"price": 100 * row["price"]})
    assert ("coupon" in found, found["price"].change, found["price"].drift < 0.1) == (False, None, True)


NAMES = [
    f"{first}{second}" for first in ("ann", "bob", "eve", "joe") for second in "abcdefghijklmnopqrstuvwxyz"
]


@pytest.mark.parametrize(
    ("keys", "label"),
    [
        (lambda dice: {"seen": {dice.choice(NAMES): 1}}, "seen.*"),
        (lambda dice: {"seen": {dice.choice(NAMES[:3]): {"clicks": 1}}}, "seen.*"),
        (lambda dice: {"seen": {"whale": 1, dice.choice(NAMES): 1}}, "seen.*"),
        (lambda dice: {"seen": {"user-1234": 1, "user-5678": 2}}, "seen.*"),
        (lambda dice: {"seen": {"ann@example.org": 1}}, "seen.*"),
        (lambda dice: {dice.choice(NAMES + NAMES[:1] * 50): 1}, "*"),
    ],
    ids=["many keys", "few keys", "one key in all", "ids", "an address", "at the top"],
)
def test_the_keys_of_a_map_are_never_named(keys, label):
    stream = Stream()
    for count in (100, 400, 3000):
        found = stream.feed(count, make=lambda dice, _: {"age": dice.random()} | keys(dice))
        assert set(found) <= {"age", label}
    assert found[label].presence == 1


def test_the_number_of_fields_is_bounded():
    assert len(Stream().feed(100, make=lambda *_: {f"f{n}": 1 for n in range(3000)})) == MOST_FIELDS


def test_a_worker_exports_fields_and_segments_and_a_replica_shows_skew(cli, tmp_path):
    rows = [row | {"user": f"secret{n % 2}"} for n, row in enumerate(visits(5000))]
    state = "--state-dir", tmp_path / "state"
    cli.summary("train", saved(tmp_path / "a.jsonl", rows), *state)
    with (
        Service("train", "-", *state, "--segment-by", "site", stdin=subprocess.PIPE) as worker,
        Service("serve", *state) as replica,
    ):
        worker.process.stdin.write(lines(*(without(row, "ad") for row in rows[:1000])))
        worker.process.stdin.flush()
        post(ready(replica), [without(row, "ad") | {"age": 12 * row["age"], "new": 1} for row in rows[:1000]])
        for service in (worker, replica):
            eventually(lambda: service.metric("logitd_field_changed", field="ad", change="dropped"))  # noqa: B023
            assert service.metric("logitd_field_present_ratio", field="ad") == 0
            assert service.metric("logitd_field_present_ratio", field="user") == 1
            assert service.metric("logitd_field_contribution", field="site") > 0
            assert "'ad' is in 0% of the examples" in service.log
            assert "secret" not in service.get("/metrics")[1] + service.log
        assert (
            replica.metric("logitd_field_drift", field="age")
            > 0.8
            > 0.1
            > worker.metric("logitd_field_drift", field="age")
        )
        assert replica.metric("logitd_field_present_ratio", field="new") is None
        assert worker.metric("logitd_segment_examples", field="site", value="a") == sum(
            row["site"] == "a" for row in rows[:1000]
        )
        assert json.loads(worker.get("/page/data.json")[1])["status"].startswith(
            "Fields have changed: ad (dropped)"
        )


def test_with_rare_positives_the_windows_grow_and_auc_is_steady():
    dice = np.random.default_rng(0)
    learner = Learner()
    found = []
    for _ in range(12):
        rows = dice.normal(size=(100_000, 1))
        learner.learn_many(rows, dice.random(len(rows)) < 1 / (1 + np.exp(7.35 - 1.2 * rows[:, 0])))
        learning = learner._training.snapshot()
        found.append([Quality(learning.recent), Quality(learning.frozen)])
    for quality in np.ravel(found[4:]):
        assert quality.roc_auc == pytest.approx(0.80, abs=0.035)
        assert quality.label_rate == pytest.approx(0.0013, rel=0.2)
