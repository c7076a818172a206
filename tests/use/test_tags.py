"""Tags, and rolling back to a tag or a time."""

import time
from datetime import UTC, datetime

import pytest

from logitd.checkpoint.follow import StoreFollower
from logitd.checkpoint.series import checkpoints_at
from tests.state.streams import saved, visits


@pytest.fixture
def state(tmp_path):
    return "--state-dir", tmp_path / "state"


@pytest.fixture
def learn(cli, state, tmp_path):
    """Learns 300 more examples, and returns how many the model has."""
    seeds = iter(range(100))
    return lambda *flags: cli.summary(
        "train", saved(tmp_path / "a.jsonl", visits(300, next(seeds))), *state, *flags
    )["examples"]


def tags(cli, state):
    return {one["number"]: one["tags"] for one in cli.summary("inspect", *state)["checkpoints"]}


def test_a_tag_keeps_its_checkpoint_until_it_is_deleted(cli, state, learn, tmp_path):
    learn()
    asked = saved(tmp_path / "asked.jsonl", visits(5))
    expected = cli.predictions(asked, *state)
    assert "checkpoint 1, of 300 examples" in cli.run("tag", "Prod", *state).output
    for _ in range(5):
        learn("--checkpoint-budget", 0)
    assert tags(cli, state) == {1: ["prod"], 4: [], 5: [], 6: []}
    assert "prod" in cli.run("inspect", *state).output
    assert cli.predictions(asked, *state, "--model", "prod") == expected
    assert cli.run("tag", "prod", *state, "--delete").code == 0
    learn("--checkpoint-budget", 0)
    assert list(tags(cli, state)) == [5, 6, 7]


def test_a_follower_goes_where_the_tag_is_moved_and_nowhere_else(cli, state, learn):
    follower = StoreFollower(checkpoints_at(state[1]), "prod")
    learn()
    cli.run("tag", "prod", *state)
    assert follower.fetch().model.identity == ("latest", 1, 300)
    learn()
    assert follower.fetch() is None
    for model, expected in [
        ("latest", ("latest", 2, 600)),
        ("best", ("best", 2, 600)),
        (1, ("latest", 1, 300)),
    ]:
        cli.run("tag", "prod", *state, "--model", model)
        assert follower.fetch().model.identity == expected


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        *((["tag", name], "a tag is a letter") for name in ("latest", "7", "../up", "a b")),
        (["tag", "prod", "--model", 9], "has no checkpoint 9"),
        (["tag", "prod", "--delete"], "has no tag prod; it has none"),
        (["export", "--model", "prod"], "has no tag prod"),
        (["demo", "--roll-back-to", "prod"], "has no tag prod"),
        (["demo", "--roll-back-to", "2001-01-01T00:00"], "the oldest is from"),
        (["demo", "--roll-back-to", "2999-01-01T00:00"], "in the future"),
    ],
    ids=str,
)
def test_what_names_no_checkpoint_is_refused(cli, state, learn, arguments, cause):
    learn()
    result = cli.run(*arguments, *state)
    assert (result.code, cause in result.log) == (2, True)


def test_a_rollback_to_a_tag_is_made_once_while_it_stays_set_even_if_the_tag_moves(cli, state, learn):
    learn()
    cli.run("tag", "prod", *state)
    learn()
    assert learn("--roll-back-to", "prod") == 600
    cli.run("tag", "prod", *state, "--model", 2)
    assert [learn("--roll-back-to", "prod") for _ in range(2)] == [900, 1200]
    assert (learn(), learn("--roll-back-to", "prod")) == (1500, 900)


def test_a_rollback_to_a_time_takes_the_last_checkpoint_before_it(learn):
    learn()
    learn()
    moment = datetime.now(UTC).astimezone().isoformat()
    time.sleep(1)  # a checkpoint's time is in whole seconds
    learn()
    assert [learn("--roll-back-to", moment) for _ in range(2)] == [900, 1200]
