"""Rounds and merging on a real broker. The shards run in this process; `test_ray.py` has them on Ray."""

import json
import math
import pickle
import threading
from contextlib import closing
from unittest import mock

import numpy as np
import pytest

from logitd.checkpoint.contents import Ledger
from logitd.outcomes import Outcome
from logitd.settings.model import Settings
from logitd.shards.driver import Driver
from logitd.shards.model_copy import ModelCopy, Update
from logitd.shards.reader import ShardReader
from logitd.shards.rounds import HELD, Planner, Standing, Stretch
from logitd.shards.shard import may_begin_flood
from logitd.shards.updates import Updates
from logitd.sources.clicks import ClickField, ClickLog
from logitd.sources.kafka.source import KafkaSource
from tests.kafka.clients import consume, hours_ago, producer, run, send, send_timed
from tests.support.programs import eventually
from tests.support.shards import LocalPool

COUNT = 100_000
*LINES, HELD_OUT = ClickLog(drift_period=10**6).lines(0, COUNT + 10_000).split(b"\n", COUNT)
ROWS = [json.loads(line) for line in LINES]
LABEL_RATE = sum(row["label"] for row in ROWS) / COUNT


@pytest.fixture(autouse=True)
def rounds(monkeypatch):
    """Gathers how many examples the shards learn in each round."""
    counts = []

    def note(shards, model, reports):
        counts.append(sum(each.learned.changes.examples for each in reports if each.learned.changes))

    monkeypatch.setattr("logitd.shards.pool.ShardPool", LocalPool)
    monkeypatch.setattr(LocalPool, "on_round", staticmethod(note))
    return counts


def fill(broker, name, values, partition_of=lambda number: number, partitions=16):
    broker.create_topic(name, partitions)
    start = hours_ago(2)
    send_timed(
        broker, name, ((partition_of(n) % partitions, start + n, value) for n, value in enumerate(values))
    )
    return name


@pytest.fixture(scope="module")
def by_campaign(broker):
    return fill(
        broker, "by-campaign", LINES, lambda n: int(ROWS[n]["features"]["campaign"].partition("-")[2])
    )


@pytest.fixture
def learn(broker, cli, tmp_path):
    """The summary of a run, with its held-out loss."""
    (tmp_path / "held-out.jsonl").write_bytes(HELD_OUT)

    def learn(topic, shards, *flags):
        state = tmp_path / f"state-{shards}"
        found = cli.summary(*run(broker, topic, state, "--shards", shards, "--stop-at-end", *flags))
        return found | {
            "held_out": cli.summary("evaluate", tmp_path / "held-out.jsonl", "--state-dir", state)["log_loss"]
        }

    return learn


@pytest.mark.parametrize(
    ("shards", "flags"),
    [
        (2, []),
        (16, []),
        (4, ["--optimizer", "auto", "--l1", 1e-6, "--l2", 1e-6]),
        (4, ["--optimizer", "adam"]),
    ],
    ids=str,
)
def test_shards_learn_each_example_once_and_as_well_as_one_worker(by_campaign, learn, rounds, shards, flags):
    alone, sharded = learn(by_campaign, 1, *flags), learn(by_campaign, shards, *flags)
    assert (sharded["examples"], sharded["label_rate"]) == (COUNT, pytest.approx(LABEL_RATE, abs=1e-12))
    assert sharded["held_out"] < 1.01 * alone["held_out"]
    assert sum(rounds) > COUNT / 3


def test_a_merge_that_would_make_the_model_worse_is_refused(broker, name, learn):
    topic = fill(broker, name, LINES, lambda number: ROWS[number]["label"], partitions=2)
    alone = learn(topic, 1)
    with mock.patch("logitd.shards.driver.log") as log:
        sharded = learn(topic, 2)
    assert "would make the model worse" in str(log.warning.call_args_list)
    assert (sharded["examples"], sharded["label_rate"]) == (COUNT, pytest.approx(LABEL_RATE, abs=1e-12))
    assert sharded["held_out"] < 1.01 * alone["held_out"]


def test_pauses_in_a_sound_stream_and_its_end_refuse_no_merge(broker, name, cli, tmp_path, rounds):
    """Rounds then end with no messages near in time to judge them by, and a model remembers the earlier ones."""
    fields = [ClickField(f"id{number}", list(map("v{}".format, range(3000)))) for number in range(20)]
    lines, start = ClickLog(fields=fields).lines(0, COUNT).splitlines(), hours_ago(9)
    bursts = ((n % 2, start + n // 100 + n // 12_000 * 600_000, line) for n, line in enumerate(lines))
    topic = broker.create_topic(name, 2)
    send_timed(broker, topic, bursts)
    paths = [tmp_path / f"{number}.jsonl" for number in range(2)]
    for number, path in enumerate(paths):
        path.write_bytes(b"\n".join(lines[number::2]))
    for command in run(broker, topic, tmp_path / "state", "--stop-at-end"), ("train", *paths):
        result = cli.run(*command, "--shards", 2, "--json")
        assert "worse" not in result.log
        assert result.summary["examples"] == COUNT
    assert sum(rounds) > 2 * COUNT / 3


def test_what_changed_is_enough_to_make_a_copy_equal_the_model(by_campaign, learn, monkeypatch):
    """Through evictions, and a rescaling of the lags and traces."""
    updates, model = [], {}
    next_update, catch_up = Updates.next, ModelCopy.catch_up

    def arrays(trainer):
        state = trainer.state(np.copy)
        state["table.columns"] = state["table.columns"][["key", "name_stop", "kind"]]
        names = [f"table.{name}" for name in ("columns", "names", "scalings", "terms")]
        names += [f"adagrad.{name}" for name in ("coordinates", "groups", "step")]
        return {name: pickle.dumps(state[name].tolist()) for name in names}

    def sending(self):
        updates.append(next_update(self))
        model.update(arrays(self._trainer))
        return updates[-1]

    def checking(self, update):
        catch_up(self, update)
        assert [name for name, own in arrays(self._trainer).items() if own != model[name]] == []

    monkeypatch.setattr(Updates, "next", sending)
    monkeypatch.setattr(ModelCopy, "catch_up", checking)
    monkeypatch.setattr("logitd.shards.updates._SMALLEST_SCALE", 0.5)
    found = learn(by_campaign, 3, "--max-features", 3000)
    assert (found["examples"], found["features"] <= 3000) == (COUNT, True)
    assert all(isinstance(update, Update) for update in updates)
    assert any(update.evictions for update in updates)
    assert any(update.rescaled for update in updates)
    assert any(len(update.columns) < 0.9 * 3000 for update in updates)


def test_rejections_skips_and_a_flood_are_dealt_with_as_by_one_worker(broker, name, cli, tmp_path, rounds):
    values = [b"{" if n % 1000 == 7 or 70_000 <= n < 76_000 else line for n, line in enumerate(LINES)]
    topic = fill(broker, name, values, partitions=2)
    flags = ["--shards", 2, "--stop-at-end", "--dead-letter-topic", f"{name}-dead"]
    flags += ["--where", "features.device=*e*"]
    command = run(broker, topic, tmp_path, *flags)
    halted = cli.run(*command)
    assert (halted.code, "messages were rejected" in halted.log) == (1, True)
    found = cli.summary(*command, "--skip", "0:35000-37999,1:35000-37999")
    is_wanted = [value != b"{" and b'"tv"' not in value for value in values]
    assert (found["examples"], found["rejected"]) == (sum(is_wanted), 94)
    assert found["skipped"] == COUNT - sum(is_wanted) - 94
    letters = {dict(each.headers)["__connect.errors.offset"] for each in consume(broker, f"{name}-dead")["0"]}
    assert letters >= {b"%d" % (n // 2) for n in range(7, COUNT, 1000) if not 70_000 <= n < 76_000}
    assert sum(rounds) > 0


def test_lag_grows_while_halted(broker, name, monkeypatch):
    monkeypatch.setattr("logitd.sources.kafka.lag.REFRESH_SECONDS", 0.1)
    topic = fill(broker, name, [b"{"] * 2000, partitions=2)
    settings = Settings(bootstrap_servers=broker.address, topic=topic, shards=2)
    with closing(KafkaSource(settings)) as source, LocalPool(settings) as pool:
        driver = Driver(settings, source, None, threading.Event(), False, pool, [])
        driver.load()
        driver.run(lambda: None)
        assert driver.activity.halt_reason
        send(broker, topic, LINES[:50])
        eventually(lambda: sum(driver.snapshot().activity.lag.values()) == 2050)


@pytest.mark.parametrize(
    ("outcomes", "expected"), [("eeeeerr", True), ("eeerrses", True), ("rrrree", True), ("eerreee", False)]
)
def test_a_shard_leaves_the_possible_start_of_a_flood_to_the_driver(outcomes, expected):
    kinds = {"e": Outcome.EXAMPLE, "s": Outcome.SKIPPED, "r": Outcome.MALFORMED}
    assert may_begin_flood(np.array([kinds[letter] for letter in outcomes])) == expected


def test_a_shard_leaves_a_flood_amid_examples_to_the_driver():
    assert may_begin_flood(np.repeat([Outcome.EXAMPLE, Outcome.MALFORMED, Outcome.EXAMPLE], [10, 1000, 2000]))


def test_labels_are_joined_and_the_number_of_shards_may_change_at_a_restart(
    broker, name, cli, tmp_path, rounds
):
    topic, labels, start = broker.create_topic(name, 4), broker.create_topic(f"{name}-labels"), hours_ago(9)
    join = "--label-topic", labels, "--join-on", "id", "--label-window", "1s", "--stop-at-end"
    for shards, numbers in [
        (1, range(35_000)),
        (3, range(35_000, 65_000)),
        (2, range(65_000, 95_000)),
        (1, range(95_000, COUNT)),
    ]:
        views = ((n % 4, start + 100 * n, {"id": n, "features": ROWS[n]["features"]}) for n in numbers)
        send_timed(broker, topic, views)
        send_timed(
            broker, labels, ((0, start + 100 * n + 500, {"id": n}) for n in numbers if ROWS[n]["label"])
        )
        found = cli.summary(*run(broker, topic, tmp_path, *join, "--shards", shards))
    assert (found["examples"], found["label_rate"]) == (COUNT, pytest.approx(LABEL_RATE, abs=1e-12))
    assert sum(rounds) > 20_000


def test_files_are_dealt_out_and_none_is_learned_twice(cli, tmp_path, rounds):
    paths = [tmp_path / name for name in ("a.jsonl", "copy-of-a.jsonl", "b.csv", "c.jsonl")]
    for path, lines in zip(paths, [LINES[:40_000], LINES[:40_000], [], LINES[80_000:]], strict=True):
        path.write_bytes(b"\n".join(lines))
    header = ",".join(["label", *ROWS[0]["features"]]).encode()
    paths[2].write_bytes(header + b"\n" + ClickLog(drift_period=10**6).lines(40_000, 80_000, "csv"))
    command = "train", *paths, "--state-dir", tmp_path / "state"
    first = cli.summary(*command, "--shards", 8)
    assert (first["examples"], first["label_rate"]) == (COUNT, pytest.approx(LABEL_RATE, abs=1e-12))
    assert sum(rounds) > 20_000
    assert [cli.summary(*command, "--shards", shards)["fingerprint"] for shards in (1, 2)] == [
        first["fingerprint"]
    ] * 2


def test_a_round_is_a_stretch_of_time_and_needs_a_backlog():
    planner = Planner(2)
    planner.note([Standing(0, 1000, 300_000), Standing(0, 1500, 100_000)])
    planner.note([Standing(1500, 5000, 300_000), Standing(500, 9000, 100_000)])  # 2 ms for each message
    first, second = planner.orders(age=400_000, may_learn=True)
    assert first.learn.until == second.learn.until == pytest.approx(5000 + 2 * (100_000 - HELD), abs=2)
    assert first.learn.most == pytest.approx(3 * second.learn.most, abs=3)
    assert not any(order.learn.most for order in planner.orders(age=20_000, may_learn=True))
    planner.note([Standing(9, None, 0), Standing(9, 10_000, 50)])
    assert not any(order.learn.most for order in planner.orders(age=400_000, may_learn=True))


def test_a_trickle_is_handed_on_as_it_comes(broker, topic):
    settings = Settings(bootstrap_servers=broker.address, topic=topic)
    sender = producer(broker, linger_ms=0)
    with closing(ShardReader(settings, KafkaSource(settings), Ledger())) as reader:
        send(broker, topic, LINES[:1], through=sender)
        eventually(lambda: reader.standing().lag)
        taken, timers = 0, []
        for part, _ in reader.take(Stretch(math.inf, 1000)):
            taken += len(part.outcomes)
            (timer := threading.Timer(0.02, send, [broker, topic, LINES[:1], 0, sender])).start()
            timers.append(timer)
    for timer in timers:
        timer.join()
    assert 0 < taken < 1000
