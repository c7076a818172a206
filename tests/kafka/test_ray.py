"""Shards on a real Ray."""

import json
import os
import random
import re
import signal
import subprocess
import sys
import time
from unittest import mock

import numpy as np
import pytest

from logitd.checkpoint.models import names_of
from logitd.checkpoint.series import checkpoints_at
from logitd.sources.clicks import ClickLog
from tests.kafka.clients import hours_ago, run, send_timed
from tests.support.cli import Service, command, logitd
from tests.support.programs import eventually, free_port, require
from tests.support.ray_nodes import two_nodes
from tests.use.models import post


def witnessed(count, first=0):
    """Each example has a category of its own hundred, whose count of sightings shows a loss or a repeat."""
    rows = map(json.loads, ClickLog().lines(first, first + count).splitlines())
    return [
        row | {"features": row["features"] | {"witness": f"w{n // 100}"}} for n, row in enumerate(rows, first)
    ]


def sightings(state):
    _, checkpoint = checkpoints_at(state).latest()
    names = names_of(checkpoint.arrays).stored(
        np.arange(1, len(seen := checkpoint.arrays["adagrad.coordinates.seen"]))
    )
    return [
        count
        for name, count in zip(names, seen[1:].tolist(), strict=True)
        if re.fullmatch(rb"witness\xffw\d+", name)
    ]


@pytest.mark.parametrize("kills", [1, pytest.param(8, marks=pytest.mark.soak)])
def test_each_example_is_learned_once_through_kills_of_a_shard_the_driver_and_a_node(
    broker, name, tmp_path, kills
):
    topic, start, sent, dice = broker.create_topic(name, 4), hours_ago(2), [], random.Random(0)

    def send_and_catch_it_in_a_round(driver):
        """A backlog comes while the driver is held still, and it is let go until some point of a round."""
        rounds = driver.metric("logitd_shard_rounds_total")
        driver.process.send_signal(signal.SIGSTOP)
        rows = witnessed(80_000, len(sent))
        send_timed(broker, topic, ((n % 4, start + n, row) for n, row in enumerate(rows, len(sent))))
        sent.extend(rows)
        driver.process.send_signal(signal.SIGCONT)
        eventually(lambda: driver.metric("logitd_shard_rounds_total") > rounds, pause=0.01)
        time.sleep(dice.uniform(0, 0.1))

    def caught_up(driver):
        eventually(
            lambda: driver.metric("logitd_model_examples") == len(sent) and driver.metric("logitd_ready"), 180
        )
        return driver

    with two_nodes() as (address, head, other):
        flags = run(broker, topic, tmp_path, "--shards", 2, "--ray-address", address)
        flags += ("--checkpoint-interval", 0.05, "--json")
        for _ in range(kills):
            with Service(*flags) as driver:
                send_and_catch_it_in_a_round(caught_up(driver))
                os.kill(dice.choice([*head.shards(), *other.shards()]), signal.SIGKILL)
                eventually(lambda: driver.metric("logitd_shard_redone_rounds_total"))
                send_and_catch_it_in_a_round(caught_up(driver))
            eventually(lambda: not head.shards() + other.shards())
        with Service(*flags) as driver:
            send_and_catch_it_in_a_round(caught_up(driver))
            assert other.shards()
            other.kill()
            eventually(lambda: driver.metric("logitd_shard_redone_rounds_total"))
            assert post(caught_up(driver), sent[0])[1]["model"]["examples"] == len(sent)
            assert driver.metric("logitd_consumer_lag") == 0
            summary = driver.stop()
    assert summary["label_rate"] == pytest.approx(np.mean([row["label"] for row in sent]), abs=1e-12)
    assert sightings(tmp_path) == [100] * (len(sent) // 100)


def test_a_local_ray_stays_on_loopback_and_ends_with_its_driver(tmp_path):
    paths = [tmp_path / f"{number}.jsonl" for number in range(2)]
    for number, path in enumerate(paths):
        path.write_bytes(ClickLog().lines(30_000 * number, 30_000 * (number + 1)))
    trace = [require("strace"), "-f", "-qq", "--seccomp-bpf", "-e", "trace=bind,connect"]
    trace += ["-o", tmp_path / "trace"]
    # strace ends only once every process that it follows has.
    done = subprocess.run(
        [*trace, *command("train", *paths, "--shards", 2, "--json")],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert json.loads(done.stdout)["examples"] == 60_000, done.stderr
    addresses = re.findall(r'(?:inet_addr\(|AF_INET6, )"(.+?)"', (tmp_path / "trace").read_text())
    assert addresses
    assert set(addresses) <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


def test_shards_say_what_they_need(cli, tmp_path, monkeypatch):
    (path := tmp_path / "a.jsonl").write_bytes(ClickLog().lines(0, 10))
    assert (
        "cannot be reached"
        in cli.run("train", path, "--shards", 2, "--ray-address", f"127.0.0.1:{free_port()}").log
    )
    assert (
        "not a ray:// address"
        in cli.run("train", path, "--shards", 2, "--ray-address", "ray://head:10001").log
    )
    assert "not a pipe" in logitd("train", "-", "--shards", 2).stderr
    monkeypatch.setitem(sys.modules, "ray", None)
    with mock.patch.dict(os.environ):
        assert 'pip install ".[ray]"' in cli.run("train", path, "--shards", 2).log
