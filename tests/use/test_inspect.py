import math

import pytest

from logitd.checkpoint.series import checkpoints_at
from tests.state.test_released_formats import RELEASED
from tests.support.cli import summary
from tests.use.models import examples, output, predictions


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


def test_the_fields_that_matter_lead_and_no_single_value_of_noise_does(state):
    described = summary("inspect", "--state-dir", state)
    effects = {one["field"]: one["effect"] for one in described["fields"]}
    assert set(list(effects)[:2]) == {"country", "age"}
    # The true figures: 2.5 for one country in six, and 0.06 for each year of an even spread over 53.
    assert [effects["country"], effects["age"]] == pytest.approx([0.93, 0.92], abs=0.15)
    assert effects["member"] < 0.15
    seen = {one["feature"]: one["seen"] for one in described["strongest"][:5]}
    assert not any(name.startswith("age=") for name in seen)
    learned = examples(1000, seed=1) + examples(3000, seed=2)
    assert seen["country=de"] == sum(one["features"]["country"] == "de" for one in learned)


def test_a_released_model_is_described_though_it_has_no_counts():
    described = summary("inspect", "--state-dir", RELEASED / "0.2.0" / "default")
    assert (described["fields"], described["strongest"][0]["feature"]) == ([], "price")


def test_a_field_whose_name_is_not_utf8_leaves_the_others_their_names(tmp_path):
    lines = (f"{number % 2} | für:{number % 7} size:{number % 2 + number % 3}\n" for number in range(500))
    (tmp_path / "latin.vw").write_bytes("".join(lines).encode("latin-1"))
    summary("train", tmp_path / "latin.vw", "--state-dir", tmp_path / "state")
    fields = summary("inspect", "--state-dir", tmp_path / "state")["fields"]
    assert [one["field"] for one in fields] == ["size", "f\ufffdr"]


def test_a_person_sees_each_part(state):
    shown = output("inspect", "--state-dir", state, "--model", 1)
    for part in ("model of checkpoint 1", "1,000", "--optimizer", "next line 1,001", "4,000", "country=de"):
        assert part in shown
    # As a field, and as a feature.
    assert sum(line.split()[:1] == ["age"] for line in shown.splitlines()) == 2
    assert shown.startswith("How far each field")
