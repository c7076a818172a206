import math

import pytest

from logitd.checkpoint.series import checkpoints_at
from tests.support.cli import summary
from tests.use.models import output, predictions


def test_the_json_extends_the_summary_and_ranks_the_true_causes_first(state):
    described = summary("inspect", "--state-dir", state, "--top", 5)
    assert described.items() >= checkpoints_at(state).latest()[1].header.summary.items()
    assert [(one["number"], one["examples"]) for one in described["checkpoints"]] == [(1, 1000), (2, 4000)]
    assert described["position"]["files"]["next_offsets"] == {"pipe": 3001}
    assert len(described["strongest"]) == 5
    effects = {one["feature"]: one for one in described["strongest"][:2]}
    assert effects["country=de"]["effect"] > 1
    assert effects["age"]["effect"] < -1

    curve = effects["age"]["curve"][1:-1]  # the ends are whole numbers, and so also ids
    logits = [math.log(p / (1 - p)) for p in predictions(state, [{"age": age} for age, _ in curve])]
    assert logits == pytest.approx([described["intercept"] + effect for _, effect in curve])


def test_a_clock_that_the_model_has_silenced_is_not_listed(state):
    listed = [one["feature"] for one in summary("inspect", "--state-dir", state, "--top", 9999)["strongest"]]
    assert "rare" in listed
    assert "time" not in listed


def test_a_person_sees_each_part(state):
    shown = output("inspect", "--state-dir", state, "--model", 1)
    for part in ("model of checkpoint 1", "1,000", "--optimizer", "next line 1,001", "4,000", "country=de"):
        assert part in shown
    assert sum(line.split()[:1] == ["age"] for line in shown.splitlines()) == 1
