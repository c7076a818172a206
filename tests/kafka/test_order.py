"""A backlog is learned in the order of its times, however it is spread, fetched or resumed."""

import json
import random
import tracemalloc
from threading import Event

import numpy as np
import pytest

from logitd.messages import Cursor, Position
from logitd.settings.model import Settings
from logitd.sources.kafka import merge, topic_buffer
from logitd.sources.kafka.source import KafkaSource
from tests.kafka.clients import (
    Reading,
    examples,
    hours_ago,
    read,
    run,
    send,
    send_timed,
    through_kills,
    trained,
)
from tests.support.cli import logitd, summary


@pytest.fixture
def small_budget(monkeypatch):
    """So that a small topic takes many fetches, and its batches overdraw the budget."""
    monkeypatch.setattr(topic_buffer, "LEAST_BYTES", 50_000)
    monkeypatch.setattr(topic_buffer, "MOST_BYTES", 50_000)


def spread(values, partitions, seed=0, each_ms=1):
    chance, start = random.Random(seed), hours_ago(30)
    return [(chance.randrange(partitions), start + n // each_ms, value) for n, value in enumerate(values)]


def clicks(count, seed):
    random = np.random.default_rng(seed)
    sites, x = random.integers(0, 200, count), random.normal(size=count).round(3)
    logits = -1.7 + np.random.default_rng(99).normal(0, 0.5, 200)[sites] + 0.8 * x
    labels = random.random(count) < 1 / (1 + np.exp(-logits))
    rows = zip(labels.tolist(), sites.tolist(), x.tolist(), strict=True)
    return [{"label": int(label), "site": f"s{site}", "x": x} for label, site, x in rows]


@pytest.mark.parametrize(
    "config", [{"batch_size": 2000}, {"compression_type": "zstd", "linger_ms": 500}], ids=str
)
@pytest.mark.parametrize("partitions", [2, 40])
def test_records_come_by_time_from_small_batches_and_from_ones_too_large_to_hold(
    broker, name, small_budget, partitions, config
):
    topic, values = broker.create_topic(name, partitions), examples(10_000)
    send_timed(broker, topic, spread(values, partitions), **config)
    assert read(broker, topic).in_order == values


def test_the_time_of_appending_counts_where_the_broker_sets_it(broker, name):
    topic = broker.create_topic(name, 2, message_timestamp_type="LogAppendTime")
    values = examples(6)
    for n, value in enumerate(values):
        send_timed(broker, topic, [(n % 2, hours_ago(n), value)])
    assert read(broker, topic).in_order == values


def test_any_cut_resumes_in_the_same_order_with_ties_and_times_that_go_back(broker, name, small_budget):
    topic, chance = broker.create_topic(name, 5), random.Random(1)
    records = spread(examples(3000), 4, each_ms=200)
    jittered = [(at, moment - (chance.random() < 0.01) * 3, value) for at, moment, value in records]
    send_timed(broker, topic, jittered, batch_size=1500)
    whole = read(broker, topic)
    assert sorted(whole.in_order) == sorted(examples(3000))
    cursors, done = dict.fromkeys(whole.position.cursors, Cursor(0)), 0
    for messages in whole.runs:
        cut = chance.randint(0, len(messages.offsets))
        position = Position(whole.position.identity, cursors | messages.cursors_after(0, cut))
        assert read(broker, topic, position).in_order == whole.in_order[done + cut :]
        cursors |= messages.cursors_after(0, len(messages.offsets))
        done += len(messages.offsets)
    assert len(whole.runs) > 3


def held_out_loss(state, folder):
    rows = clicks(20_000, seed=2)
    (folder / "held.jsonl").write_text("\n".join(map(json.dumps, rows)))
    found = np.array(logitd("predict", folder / "held.jsonl", "--state-dir", state).stdout.split(), float)
    return -np.log(np.where([row["label"] for row in rows], found, 1 - found)).mean()


def test_a_topic_keyed_by_label_teaches_as_one_partition_does_even_with_coarse_times(broker, name, tmp_path):
    rows, start = clicks(60_000, seed=1), hours_ago(1)
    losses = []
    for partitions, each_tick in [(1, 1), (12, 5000), (12, len(rows))]:
        topic = broker.create_topic(f"{name}-{len(losses)}", partitions)
        timed = [(7 * row["label"] % partitions, start + n // each_tick, row) for n, row in enumerate(rows)]
        send_timed(broker, topic, timed)
        summary(*run(broker, topic, tmp_path / topic, "--stop-at-end"))
        losses.append(held_out_loss(tmp_path / topic, tmp_path))
    assert losses[1:] == pytest.approx([losses[0]] * 2, rel=0.005)


@pytest.mark.parametrize("kills", [2, pytest.param(20, marks=pytest.mark.soak)])
def test_a_backlog_gives_one_fingerprint_through_kills(broker, name, tmp_path, kills):
    rows = clicks(30_000, seed=3) * 2 * kills
    distinct, tied = broker.create_topic(name, 24), broker.create_topic(f"{name}-tied", 24)
    send_timed(broker, distinct, spread(rows, 24))
    send_timed(broker, tied, spread(rows, 24, each_ms=700))
    expected = {
        distinct: trained(rows, tmp_path / "same.jsonl"),
        tied: summary(*run(broker, tied, tmp_path / "whole", "--stop-at-end"))["fingerprint"],
    }
    for topic, fingerprint in expected.items():
        assert (
            through_kills(run(broker, topic, tmp_path / topic), len(rows), kills)["fingerprint"]
            == fingerprint
        )


def test_an_idle_partition_is_not_waited_for(broker, name, monkeypatch):
    monkeypatch.setattr(merge, "PATIENCE_SECONDS", 3600.0)
    with Reading(broker, broker.create_topic(name, 3)) as reading:
        for count, partition in enumerate([2, 2, 0], 1):
            send(broker, name, examples(1), partition)
            reading.wait_for(count)


def test_a_record_dated_in_the_future_keeps_its_place_and_one_from_1970_holds_nothing_up(broker, name):
    topic, values = broker.create_topic(name, 3), examples(300)
    records = spread(values, 3)
    for index, moment in (100, hours_ago(-0.5)), (200, 1):
        records[index] = (records[index][0], moment, values[index])
    send_timed(broker, topic, records)
    found = read(broker, topic).in_order
    assert all(abs(found.index(value) - index) < 20 for index, value in enumerate(values))


def test_memory_stays_within_the_budget_whatever_the_partitions_hold(broker, name, monkeypatch):
    """Each partition is one batch that spans the whole time, and together they are 20 times the budget."""
    monkeypatch.setattr(topic_buffer, "MOST_BYTES", 2**22)
    topic = broker.create_topic(name, 100)
    records = spread([b"x" * 8000] * 10_000, 100)
    send_timed(broker, topic, sorted(records), compression_type="zstd", linger_ms=1000)
    source = KafkaSource(Settings(bootstrap_servers=broker.address, topic=topic, stop_at_end=True))
    runs = (each for each in source.read(Position(), Event()) if not isinstance(each, Position))
    times = next(runs).stamps[0].tolist()  # loads the kernels
    tracemalloc.start()
    try:
        for messages in runs:
            times += messages.stamps[0].tolist()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        source.close()
    assert times == [moment for _, moment, _ in records]
    assert peak < 25 * 2**20
