"""What the worker derives by itself: parts of times, and crosses. And what it declines to keep: ids."""

from datetime import UTC, datetime, timedelta, timezone
from itertools import pairwise

import numpy as np
import pytest

from benchmarks.served.nuisances import NUISANCES
from logitd import Learner
from tests.learn.streams import drawn, excess_loss, learned
from tests.support.cli import summary

START = 1_800_000_000
TIMES = {
    "ISO": lambda time: datetime.fromtimestamp(time, UTC).isoformat(),
    "ISO with a zone": lambda time: str(datetime.fromtimestamp(time, timezone(timedelta(hours=-5)))),
    "seconds": int,
    "fractional seconds": lambda time: time + 0.25,
    "milliseconds": lambda time: 1000 * time,
    "nanoseconds": lambda time: 10**9 * time,
}


@pytest.mark.parametrize("spelling", TIMES)
def test_the_hour_and_the_weekday_of_a_time_are_learned(spelling):
    times = START + 421 * np.arange(32_000)
    clocks = [datetime.fromtimestamp(time, UTC) for time in times.tolist()]
    logits = np.array([2.0 * (clock.hour in (3, 17)) - 1.5 * (clock.weekday() == 6) for clock in clocks])
    rows = [{"at": TIMES[spelling](time)} for time in times.tolist()]
    learner = learned(rows[:30_000], drawn(logits[:30_000]))
    assert excess_loss(learner, rows[30_000:], logits[30_000:]) < 0.015
    assert learner.summary()["features"] < 3000


@pytest.mark.parametrize("nuisance", NUISANCES)
def test_ids_and_timestamps_do_not_fill_the_table(nuisance):
    rows = [{"extra": NUISANCES[nuisance](index)} for index in range(200_000)]
    assert learned(rows, np.arange(len(rows)) % 2).summary()["features"] < 4500


def test_ids_that_only_come_again_after_a_long_while_are_learned():
    users = np.r_[np.arange(5000), np.random.default_rng(0).integers(5000, size=100_000)]
    rows, logits = [{"user": f"u{user}"} for user in users], 4.0 * (users % 2) - 2
    assert excess_loss(learned(rows, drawn(logits)), rows[:5000], logits[:5000]) < 0.06


def test_a_field_that_held_ids_is_learned_once_it_holds_categories():
    learner = learned([{"plan": f"id{index}"} for index in range(10_000)], np.arange(10_000) % 2)
    plans = np.random.default_rng(0).integers(4, size=10_000)
    rows, logits = [{"plan": "abcd"[plan]} for plan in plans], plans - 1.5
    learner.learn_many(rows, drawn(logits))
    assert excess_loss(learner, rows, logits) < 0.01


def visits(count, seed, effect):
    """Rows of three categories and two numbers, and the logits that `effect` gives them."""
    random = np.random.default_rng(seed)
    a, b, c = random.integers(3, size=(3, count))
    x, y = random.normal(size=(2, count))
    columns = zip(a, b, c, x.tolist(), y.tolist(), strict=True)
    rows = [
        {"a": f"a{one}", "b": f"b{two}", "c": f"c{three}", "x": u, "y": v}
        for one, two, three, u, v in columns
    ]
    return rows, 1.0 * effect(a=a, b=b, c=c, x=x, y=y)


EFFECTS = {
    "two categories": lambda a, b, **_: 3 * (a == b) - 1,
    "a category and a number": lambda a, x, **_: (a - 1) * 2 * np.sign(x),
    "two numbers": lambda x, y, **_: 2 * np.sign(x * y),
    "three categories": lambda a, b, c, **_: (a == b) * (5 * (a == c) - 3),
}


def crosses_of(learner, folder):
    learner.save(folder, replace=True)
    return [sorted(one["cross"].split(" × ")) for one in summary("inspect", "--state-dir", folder)["crosses"]]


@pytest.mark.parametrize("name", EFFECTS)
def test_fields_that_act_together_are_crossed_unless_the_search_is_off(name):
    rows, logits = visits(30_000, 0, EFFECTS[name])
    on, off = (
        excess_loss(learned(rows, drawn(logits), **settings), *visits(5000, 1, EFFECTS[name]))
        for settings in ({}, {"max_crosses": 0})
    )
    assert on < 0.015 < 0.08 < off


def test_fields_that_only_add_up_are_not_crossed(tmp_path):
    rows, logits = visits(60_000, 0, lambda a, b, x, **_: a - b + x)
    assert crosses_of(learned(rows, drawn(logits)), tmp_path) == []


def test_within_its_budget_a_cross_that_has_gone_stale_gives_way_and_a_restart_may_drop_them_all(tmp_path):
    learner = Learner(max_crosses=1)
    for count, one, other in (5000, "a", "b"), (60_000, "b", "c"):
        rows, logits = visits(
            count, 0, lambda one=one, other=other, **fields: 3 * (fields[one] == fields[other]) - 1
        )
        learner.learn_many(rows, drawn(logits))
        assert crosses_of(learner, tmp_path) == [[one, other]]
    learner = Learner.load(tmp_path, max_crosses=0)
    learner.learn_many(rows[:10_000], drawn(logits[:10_000]))
    assert crosses_of(learner, tmp_path) == []


@pytest.mark.parametrize("settings", [{}, {"max_features": 150}], ids=["roomy", "full"])
def test_what_is_found_depends_on_no_batching_and_no_restart(tmp_path, settings):
    rows, logits = visits(20_000, 0, EFFECTS["two numbers"])
    rows = [row | {"at": START + 600 * index, "id": f"i{index}"} for index, row in enumerate(rows)]
    rows[3000:] = [{name: row[name] for name in row if name != "c"} | {"d": row["c"]} for row in rows[3000:]]
    labels, learner = drawn(logits), Learner(**settings)
    for start, stop in pairwise(
        [0, *sorted(np.random.default_rng(0).integers(len(rows), size=30)), len(rows)]
    ):
        learner.learn_many(rows[start:stop], labels[start:stop])
        learner.save(tmp_path)
        learner = Learner.load(tmp_path)
    assert learner.summary() == learned(rows, labels, **settings).summary()


def test_a_field_that_has_gone_loses_its_term_and_its_crosses(tmp_path):
    rows, logits = visits(3000, 0, EFFECTS["two categories"])
    learner = learned(rows, drawn(logits))
    assert ["a", "b"] in crosses_of(learner, tmp_path)
    learner.learn_many([{"b": "b0"}] * 70_000, np.arange(70_000) % 2)
    assert crosses_of(learner, tmp_path) == []
    assert [one["field"] for one in summary("inspect", "--state-dir", tmp_path)["fields"]] == ["b"]
