"""Checkpoints of each released format are kept here as they were written. Never write one again.

Those in `released/0.2.0` were made by that release: `logitd train` on `orders(0, 1500)` in the file and with
the flags of MODELS, and `logitd predict` on `orders(1500, 1540)` for each `--model`. `export.json` is
what it exported, and `scorer.txt` is the scorer of its docs.
"""

import csv
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from scipy.special import logit

from logitd import Learner
from tests.learn.streams import drawn, excess_loss
from tests.state.streams import lines, written
from tests.support.cli import Service, logitd, summary
from tests.use.models import post, ready

RELEASED = Path(__file__).with_name("released")
SETTINGS = ["--optimizer", "auto", "--l1", 1e-6, "--l2", 1e-6, "--cross", "city:tags"]
MODELS = {
    "default": ("orders.csv", []),
    "auto-l1-cross": (
        "orders.jsonl",
        ["--optimizer", "auto", "--l1", 1e-4, "--cross", "city:device,city:price"],
    ),
    "adam": ("orders.parquet", ["--optimizer", "adam"]),
}


def orders(start, stop):
    """Made by integer arithmetic alone, so that they are the same with every library."""
    rows = []
    for i in range(start, stop):
        price, city, noise = (
            i * 7919 % 1000 / 8 - 20,
            ["Köln", "Bonn", "St. Gallen"][i * i % 7 % 3],
            i * 104729 % 97,
        )
        rows.append(
            {
                "label": int(price / 2 + 30 * (city == "Bonn") > noise),
                "price": price,
                "items": i * 31 % 11,
                "city": city,
                "device": ["phone", "desktop"][i % 5 % 2],
                "member": i % 3 == 0,
                "note": ['a "quick" gift', "for my own use", None][i % 13 % 3],
                "discount": i % 9 / 4 if i % 10 == 0 else None,
                "time": 1_800_000_000.5 + 60 * i,
            }
        )
    return rows


def saved(path, rows):
    if path.suffix == ".parquet":
        pa.parquet.write_table(pa.Table.from_pylist(rows), path)
    elif path.suffix == ".csv":
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    else:
        written(path, lines(*rows))
    return path


def predicted(state, tmp_path, which):
    queries = saved(tmp_path / "queries.jsonl", orders(1500, 1540))
    return [
        float(line)
        for line in logitd("predict", queries, "--state-dir", state, "--model", which).stdout.split()
    ]


def as_released(name, which="latest"):
    expected = json.loads((RELEASED / "0.2.0" / name / "predictions.json").read_text())[which]
    return pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("name", MODELS)
def test_a_released_model_predicts_as_it_did_and_still_does_once_saved_again(tmp_path, name):
    state = shutil.copytree(RELEASED / "0.2.0" / name, tmp_path / "state")
    for _ in range(2):
        for which in ("latest", "best"):
            assert predicted(state, tmp_path, which) == as_released(name, which)
        learner = Learner.load(state)
        assert learner.predict_many([row | {"label": None} for row in orders(1500, 1540)]) == as_released(
            name
        )
        learner.save(state)


def test_a_replica_serves_a_released_model():
    with Service("serve", "--state-dir", RELEASED / "0.2.0" / "auto-l1-cross") as replica:
        _, results = post(ready(replica), orders(1500, 1540))
    assert [result["probability"] for result in results] == as_released("auto-l1-cross")


@pytest.mark.parametrize("name", MODELS)
def test_a_released_model_knows_its_file_and_learns_only_what_was_added(tmp_path, name):
    state, (file, flags) = shutil.copytree(RELEASED / "0.2.0" / name, tmp_path / "state"), MODELS[name]
    for rows, examples in [(1500, 1500), (1600, 1600), (1700, 1700), (1500, 1700)]:
        path = saved(tmp_path / file, orders(0, rows))
        assert summary("train", path, "--state-dir", state, *flags)["examples"] == examples


def test_a_released_model_learns_on_with_no_setback_and_follows_a_change_of_unit():
    """Labels are drawn afresh, since the arithmetic noise of `orders` has patterns that crosses would find."""
    rows = [row | {"label": None} for row in orders(1500, 32_000)]
    logits = logit(
        np.clip([(row["price"] / 2 + 30 * (row["city"] == "Bonn")) / 97 for row in rows], 0.01, 0.99)
    )
    labels = drawn(logits)
    rows[5000:] = [row | {"price": 1000 * row["price"]} for row in rows[5000:]]
    learner = Learner.load(RELEASED / "0.2.0" / "default")
    before = excess_loss(learner, rows[:1000], logits[:1000])
    for start in range(0, 4000, 250):
        learner.learn_many(rows[start : start + 250], labels[start : start + 250])
        assert excess_loss(learner, rows[4000:5000], logits[4000:5000]) < before + 0.01
    learner.learn_many(rows[4000:-1000], labels[4000:-1000])
    assert excess_loss(learner, rows[-1000:], logits[-1000:]) < before + 0.01


def test_a_learner_that_a_release_pickled_predicts_as_it_did():
    """It is `Learner.load` of the default model."""
    learner = pickle.loads((RELEASED / "0.2.0" / "default.pickle").read_bytes())
    assert learner.predict_many([row | {"label": None} for row in orders(1500, 1540)]) == as_released(
        "default"
    )


def visits(start, stop):
    return lines(
        *(
            {
                "label": int(i * 7 % 50 > 24),
                "age": i * 7 % 50 + 0.5,
                "city": f"c{i % 3}",
                "tags": [f"t{i % 4}"],
            }
            for i in range(start, stop)
        )
    )


def test_format_1_predicts_as_it_did_and_learns_on(tmp_path):
    """It was trained on `visits(0, 150)` with SETTINGS."""
    state = shutil.copytree(RELEASED / "format-1", tmp_path / "state")
    predicted = logitd(
        "predict", written(tmp_path / "new.jsonl", visits(153, 155)), "--state-dir", state
    ).stdout
    assert [float(line) for line in predicted.split()] == pytest.approx(
        [0.12628634960762342, 0.8258124881598209], rel=1e-9
    )
    files = (
        written(tmp_path / "old.jsonl", visits(0, 150)),
        written(tmp_path / "more.jsonl", visits(150, 200)),
    )
    after = summary("train", *files, "--state-dir", state, *SETTINGS)
    assert (after["examples"], after["features"]) == (200, 28)
