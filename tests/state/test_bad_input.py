"""One bad message is passed; a flood of them, or a broken label feed, halts learning."""

import json
import random

import pytest

from tests.state.streams import clicks, lines, messages_of, written
from tests.support.cli import logitd, summary


def test_bad_messages_are_counted_and_logged_without_their_contents_and_their_neighbours_learned(tmp_path):
    bad = b'{"label": "hunter2"}\n' * 30 + b'["hunter2"]\n{"hunter2\n'
    result = logitd("train", written(tmp_path / "mixed.jsonl", clicks(50), bad, clicks(100, 50)), "--json")
    clean = summary("train", written(tmp_path / "clean.jsonl", clicks(100)))
    reasons = {"bad_label": 30, "not_an_object": 1, "malformed": 1}
    assert json.loads(result.stdout) == clean | {"rejected": 32, "rejected_by_reason": reasons}
    logged = [message for message in messages_of(result) if message.startswith("Rejected")]
    assert len(logged) == 10
    assert "mixed.jsonl line 51 as bad_label" in logged[0]
    assert "hunter2" not in result.stderr


def renamed(examples):
    return examples.replace(b'"label"', b'"clicked"')


def test_a_flood_halts_at_its_first_message_and_the_right_setting_learns_it_all_once(tmp_path):
    file, state = written(tmp_path / "a.jsonl", clicks(300), renamed(clicks(5000, 300))), tmp_path / "state"
    for _ in range(2):
        result = logitd("train", file, "--state-dir", state, "--json")
        assert result.returncode == 1
        assert "line 301 on, most as missing_label" in result.stderr
        assert "--label-field" in result.stderr
        assert json.loads(result.stdout)["examples"] == 300
    mended = summary("train", file, "--state-dir", state, "--label-field", "clicked")
    assert mended == summary("train", written(tmp_path / "clean.jsonl", clicks(5000)))


def test_one_rejection_short_of_a_flood_is_passed(tmp_path):
    parts = clicks(1000), renamed(clicks(999)), clicks(2000, 1000), renamed(clicks(999))
    result = summary("train", written(tmp_path / "a.jsonl", *parts))
    assert (result["examples"], result["rejected"]) == (2000, 1998)


def test_a_flood_can_be_skipped(tmp_path):
    file, state = written(tmp_path / "a.jsonl", clicks(5), b"junk\n" * 1500, clicks(5)), tmp_path / "state"
    assert logitd("train", file, "--state-dir", state).returncode == 1
    result = summary("train", file, "--state-dir", state, "--skip", f"{file}:6-1505")
    assert (result["examples"], result["rejected"], result["skipped"]) == (10, 0, 1500)


def test_a_run_that_rejects_everything_fails_however_short_and_leaves_it_to_be_learned(tmp_path):
    file, state = written(tmp_path / "a.jsonl", renamed(clicks(3))), tmp_path / "state"
    assert logitd("train", file, "--state-dir", state).returncode == 1
    result = summary("train", file, "--state-dir", state, "--label-field", "clicked", "--optimizer", "adam")
    assert (result["examples"], result["rejected"]) == (3, 0)


def labelled_at(*stretches, seed=2):
    chance = random.Random(seed)
    rates = [rate for count, rate in stretches for _ in range(count)]
    return lines(*({"label": int(chance.random() < rate), "x": chance.random()} for rate in rates))


@pytest.mark.parametrize(("before", "after"), [(0.2, 0.0), (0.2, 0.02), (0.02, 0.2), (0.3, 1.0)])
def test_the_label_guard_halts_on_a_tenfold_shift_and_goes_back_to_before_it(tmp_path, before, after):
    settings = ["--state-dir", tmp_path / "state", "--label-guard"]
    good = summary("train", written(tmp_path / "good.jsonl", labelled_at((30_000, before))), *settings)
    broken = written(tmp_path / "broken.jsonl", labelled_at((29_000, before), (20_000, after), seed=3))
    result = logitd("train", broken, *settings, "--checkpoint-interval", 1000, "--json")
    assert result.returncode == 1
    assert "share of positive labels" in result.stderr
    assert json.loads(result.stdout)["fingerprint"] == good["fingerprint"]


def test_the_label_guard_undoes_bad_labels_that_a_checkpoint_already_holds(tmp_path):
    settings = ["--state-dir", tmp_path / "state", "--label-guard"]
    stretches = [[(20_000, 0.02)], [(25_000, 0.021)], [(1500, 0.0)]]
    learned = [
        summary("train", written(tmp_path / f"{index}.jsonl", labelled_at(*stretch, seed=index)), *settings)
        for index, stretch in enumerate(stretches)
    ]
    assert (
        logitd(
            "train", written(tmp_path / "more.jsonl", labelled_at((30_000, 0.0), seed=9)), *settings
        ).returncode
        == 1
    )
    assert summary("inspect", "--state-dir", tmp_path / "state")["fingerprint"] in [
        one["fingerprint"] for one in learned[:2]
    ]


def test_the_label_guard_lets_a_threefold_shift_pass_and_is_off_by_default(tmp_path):
    mild = written(tmp_path / "mild.jsonl", labelled_at((20_000, 0.1), (20_000, 0.3), (20_000, 0.1)))
    assert summary("train", mild, "--label-guard")["examples"] == 60_000
    assert (
        summary("train", written(tmp_path / "b.jsonl", labelled_at((5000, 0.2), (5000, 0))))["examples"]
        == 10_000
    )
