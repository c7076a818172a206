"""A checkpoint of each released format is kept here as it was written. Never write one again."""

import shutil
from pathlib import Path

import pytest

from tests.state.streams import lines, written
from tests.support.cli import logitd, summary

RELEASED = Path(__file__).with_name("released")
SETTINGS = ["--optimizer", "auto", "--l1", 1e-6, "--l2", 1e-6, "--cross", "city:tags"]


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
