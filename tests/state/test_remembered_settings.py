"""A model remembers its settings."""

import json

import pytest

from tests.state.streams import checkpoints, saved, visits

SHAPING = {
    "cross": ["--cross", "site:ad"],
    "fields": ["--fields", "age,site"],
    "ignored": ["--ignore-fields", "ad"],
    "categorical": ["--categorical-fields", "age"],
    "label field": ["--label-field", "site", "--positive-label", "a", "--negative-label", "b"],
    "condition": ["--where", "ad=a"],
    "weight": ["--weight-field", "age"],
    "rule": ["--optimizer", "adam", "--learning-rate", 0.01, "--l2", 0.001],
    "negative rate": ["--negative-rate", 0.1],
}


@pytest.fixture
def days(tmp_path):
    return [saved(tmp_path / f"{day}.jsonl", visits(400, day)) for day in range(3)]


@pytest.fixture
def state(tmp_path):
    return "--state-dir", tmp_path / "state"


@pytest.mark.parametrize("kind", SHAPING)
def test_a_restart_without_a_flag_predicts_as_one_with_it(cli, days, state, tmp_path, kind):
    repeated = "--state-dir", tmp_path / "repeated"
    cli.summary("train", days[0], *state, *SHAPING[kind])
    cli.summary("train", days[1], *state)
    cli.summary("train", *days[:2], *repeated, *SHAPING[kind])
    cli.summary("train", *days[:2], "--state-dir", tmp_path / "plain")
    predicted = cli.predictions(days[2], *state)
    assert predicted == cli.predictions(days[2], *repeated)
    assert predicted != cli.predictions(days[2], "--state-dir", tmp_path / "plain")


def test_the_negative_rate_reaches_the_export_and_may_be_overridden_for_one_command(cli, days, state):
    cli.summary("train", days[0], *state, "--negative-rate", 0.1)
    own, plain = (cli.predictions(days[1], *state, *flags) for flags in ([], ["--negative-rate", 1]))
    assert [p / (1 - p) for p in own] == pytest.approx([0.1 * p / (1 - p) for p in plain])
    assert json.loads(cli.run("export", *state).output)["negative_rate"] == 0.1


def test_a_change_is_logged_old_beside_new_and_then_remembered(cli, days, state):
    cli.summary("train", days[0], *state, "--l2", 0.001)
    assert "--l2 changes from 0.001 to 0.01" in cli.run("train", days[1], *state, "--l2", 0.01).log
    assert "As the model was learned: --l2 0.01" in cli.run("train", days[2], *state).log


def test_reset_clears_a_setting_and_is_safe_to_leave_set(cli, days, state):
    cli.summary("train", days[0], *state, "--cross", "site:ad")
    logs = [cli.run("train", day, *state, "--reset", "cross").log for day in days[1:]]
    assert ["--cross changes from site:ad to unset" in log for log in logs] == [True, False]
    assert json.loads(cli.run("export", *state).output)["settings"]["cross"] == []


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--reset", "cros"], "such as cross"),
        (["--reset", "l2", "--l2", 1], "both given and named"),
        (["--reset", "optimizer"], "--optimizer cannot change"),
        (["--positive-label", "0", "--negative-label", "1"], "cannot change"),
        (["--categorical-fields", "age"], "--categorical-fields cannot change"),
    ],
    ids=str,
)
def test_a_change_that_cannot_be_meant_is_refused(cli, days, state, flags, cause):
    cli.summary("train", days[0], *state, "--optimizer", "adam")
    result = cli.run("train", days[1], *state, *flags)
    assert (result.code, len(checkpoints(state[1]))) == (2, 1)
    assert cause in result.log


def test_a_field_that_the_model_has_never_seen_may_be_made_categorical(cli, days, state, tmp_path):
    cli.summary("train", days[0], *state)
    more = saved(tmp_path / "more.jsonl", [row | {"zip": 10115} for row in visits(50)])
    assert cli.summary("train", more, *state, "--categorical-fields", "zip")["examples"] == 450


def test_a_rollback_brings_back_the_settings_of_its_checkpoint(cli, days, state):
    cli.summary("train", days[0], *state, "--ignore-fields", "ad")
    cli.summary("train", days[1], *state, "--ignore-fields", "site")
    rolled = cli.fingerprint(days[1], *state, "--roll-back-to", 1)
    assert rolled == cli.fingerprint(*days[:2], "--ignore-fields", "ad")
