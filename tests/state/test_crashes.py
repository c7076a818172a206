"""kill -9 at any moment loses nothing and repeats nothing."""

import random
import subprocess
import time

import pytest

from logitd.checkpoint.series import checkpoints_at
from tests.state.streams import clicks, written
from tests.support.cli import command, summary
from tests.support.programs import eventually

DROPPING = ["--max-features", 3000]
PENALTIES = ["--l1", 1e-6, "--l2", 1e-6]
EVERY_KIND = [
    *(
        ["--optimizer", name, *more]
        for name in ("sgd", "momentum", "adagrad", "adam", "auto")
        for more in ([], PENALTIES + DROPPING)
    ),
    ["--textbook", "--schedule", "inverse-sqrt"],
    ["--passes", 3, *DROPPING],
]


def kill_until_done(arguments, folder, chance, most):
    """How many kills it took. Checkpoints follow each other at once, so most kills land in the middle of one."""
    kills, checkpoints = 0, checkpoints_at(folder)
    while True:
        before = checkpoints.stored()
        process = subprocess.Popen(
            command(*arguments, "--state-dir", folder, "--checkpoint-interval", 0.001),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        eventually(lambda: checkpoints.stored() != before or process.poll() is not None, pause=0.002)  # noqa: B023
        time.sleep(chance.uniform(0, 0.04))
        process.kill()
        if process.wait() == 0 or kills == most:
            return kills
        kills += 1


def survives_kills(tmp_path, settings, examples, at_least, place=None):
    good = clicks(examples)
    middle = good.index(b"\n", len(good) // 2) + 1
    arguments = [
        "train",
        written(tmp_path / "clicks.jsonl", good[:middle], b"{broken\n", good[middle:]),
        *settings,
    ]
    uninterrupted, chance, kills = summary(*arguments), random.Random(5), 0
    assert uninterrupted["rejected"] == 1
    for attempt in range(10 * at_least):  # on a fast machine, a run may end before its kill lands
        folder = f"{place or tmp_path}/state-{attempt}"
        kills += kill_until_done(arguments, folder, chance, most=2 * at_least)
        assert summary(*arguments, "--state-dir", folder) == uninterrupted
        if kills >= at_least:
            break
    assert kills >= at_least


@pytest.mark.parametrize("settings", [[], ["--optimizer", "auto", *PENALTIES, *DROPPING]], ids=str)
def test_a_killed_run_ends_exactly_as_an_uninterrupted_one(tmp_path, settings):
    survives_kills(tmp_path, settings, 60_000, at_least=2)


@pytest.mark.soak
@pytest.mark.parametrize("settings", EVERY_KIND, ids=str)
def test_over_two_hundred_kills_change_nothing(tmp_path, settings):
    survives_kills(tmp_path, settings, 300_000, at_least=17)
