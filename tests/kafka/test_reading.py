"""The fetch loop yields what KafkaConsumer yields."""

import os
import time
from datetime import UTC, datetime

import pytest
from kafka import KafkaProducer

from logitd.messages import Cursor
from logitd.sources.kafka.records.runs import BATCH_BYTES
from logitd.sources.kafka.wire.connection import Connection
from tests.kafka.clients import Reading, examples, producer, read, reference, send
from tests.support.programs import eventually

CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]


def test_every_codec_of_two_producers_mixed_in_one_partition(broker, topic):
    for codec in CODECS:
        sender = producer(broker, compression_type=codec)
        send(broker, topic, examples(1500), through=sender, key=b"key", headers=[("a", b"1"), ("b", None)])
        other = KafkaProducer(
            bootstrap_servers=broker.address,
            compression_type=codec.replace("none", "") or None,
            batch_size=10**5,
            linger_ms=50,
        )
        for value in examples(1500):
            other.send(topic, value)
        other.close()
    assert (
        read(broker, topic).records == reference(broker, topic) == {"0": list(enumerate(examples(1500) * 10))}
    )


def test_more_than_a_fetch_holds_arrives_whole_and_in_the_order_of_sending(broker, name):
    topic, sender = broker.create_topic(name, partitions=3), producer(broker, batch_size=100_000)
    sent = [
        send(broker, topic, [os.urandom(1000) for _ in range(10_000)], number, sender) for number in range(3)
    ]
    reading = read(broker, topic, format="vw")
    assert reading.in_order == sent[0] + sent[1] + sent[2]
    assert {run.syntax for run in reading.runs} == {"vw"}


def test_one_record_a_batch(broker, topic):
    sent = send(broker, topic, examples(5000), through=producer(broker, batch_num_messages=1))
    assert read(broker, topic).values == sent


def test_a_batch_larger_than_a_fetch(broker, name):
    topic = broker.create_topic(name, max_message_bytes=2**25)
    sent = send(
        broker, topic, [b"a", b"x" * 20_000_000, b"b"], through=producer(broker, message_max_bytes=2**25)
    )
    assert read(broker, topic).values == sent


def test_a_batch_that_unpacks_past_the_limit_halts_until_it_is_given_up(broker, topic):
    sender = KafkaProducer(bootstrap_servers=broker.address, compression_type="zstd", max_request_size=2**27)
    for value in (b"before", b"x" * BATCH_BYTES, b"after"):
        sender.send(topic, value).get(60)
    sender.close()
    halted = read(broker, topic, halts="data_loss")
    assert halted.values == [b"before"]
    assert "64 MiB" in str(halted.halt)
    assert "--accept-loss 0:1-1" in str(halted.halt)
    resumed = read(broker, topic, halted.position, accept_loss="0:1-1")
    assert (resumed.values, resumed.position.losses) == ([b"after"], ["0:1-1"])


def test_reading_resumes_in_the_middle_of_a_batch(broker, topic):
    sent = send(broker, topic, examples(100), through=producer(broker, compression_type="lz4", linger_ms=100))
    position = read(broker, topic).position
    position.cursors["0"] = position.cursors["0"]._replace(offset=37)
    assert read(broker, topic, position).values == sent[37:]


def test_a_tombstone_is_empty_and_an_empty_value_is_refused(broker, topic):
    send(broker, topic, [b"{}", None, b"", b"{}"], key=b"k")
    runs = read(broker, topic).runs
    assert [size for run in runs for size in run.ends - run.starts] == [2, 0, 0, 2]
    assert {run.offsets[index]: why for run in runs for index, why in run.refused.items()} == {2: "MALFORMED"}


def test_only_committed_transactions_are_read_and_an_open_one_holds_back_the_end(broker, topic):
    one, other = (producer(broker, transactional_id=f"{topic}-{number}") for number in range(2))
    for sender in (one, other):
        sender.init_transactions(60)
    kept = []
    for turn, (one_commits, other_commits) in enumerate([(1, 0), (0, 0), (0, 1), (1, 1), (1, 0)]):
        one.begin_transaction()
        other.begin_transaction()
        for part, (sender, commits) in enumerate([(one, one_commits), (other, other_commits)] * 2):
            kept += send(broker, topic, examples(3, 100 * turn + 10 * part), through=sender) * commits
        for sender, commits in [(one, one_commits), (other, other_commits)]:
            (sender.commit_transaction if commits else sender.abort_transaction)(60)
    one.begin_transaction()
    late = send(broker, topic, examples(2, 900), through=one)

    reading = eventually(lambda: (found := read(broker, topic)).source.end_offsets() == {"0": 70} and found)
    assert reading.values == kept
    assert reading.records == reference(broker, topic)
    assert reading.position.cursors["0"].offset == 70, "lag reaches zero although a marker comes last"
    assert reading.source.compacted() == 0, "markers and aborted records leave gaps too"
    for offset in range(0, 70, 4):
        reading.position.cursors["0"] = Cursor(offset)
        expected = [value for at, value in reading.records["0"] if at >= offset]
        assert read(broker, topic, reading.position).values == expected
    with Reading(broker, topic) as live:
        live.wait_for(len(kept))
        one.commit_transaction(60)
        live.wait_for(len(kept + late))
    assert live.values == kept + late


def test_a_compacted_topic_has_gaps_and_no_lag_at_its_end(broker, name, caplog):
    topic = broker.create_topic(
        name, cleanup_policy="compact", segment_ms=100, min_cleanable_dirty_ratio=0.001
    )
    sender = producer(broker)
    for number, value in enumerate(examples(300)):
        sender.produce(topic, value, key=str(number if number % 50 == 0 else -1))
    sender.flush(60)
    time.sleep(0.2)  # so that the next message rolls the segment
    send(broker, topic, [b"last"], through=sender, key=b"last")
    reading = eventually(lambda: len((found := read(broker, topic)).values) == 8 and found)
    assert reading.records == reference(broker, topic)
    assert reading.position.cursors["0"].offset == reading.source.end_offsets()["0"] == 301
    assert reading.source.compacted() == 293
    assert f"Topic {topic} is compacted" in caplog.text
    assert f"compaction removed 293 messages of topic {topic}" in caplog.text


def test_a_topic_that_is_not_there_yet_is_waited_for_and_not_made(broker, name, caplog):
    with Reading(broker, name) as reading:
        eventually(lambda: f"topic {name} does not exist" in caplog.text)
        assert not reading.source.ready()
        sent = send(broker, broker.create_topic(name), examples(5))
        reading.wait_for(5)
        eventually(reading.source.ready)
    assert reading.values == sent
    assert caplog.text.count("does not exist") == 1


def test_an_added_partition_is_read_from_its_beginning_whatever_the_start(broker, topic):
    send(broker, topic, examples(5))
    with Reading(broker, topic, start_from="end") as reading:
        eventually(reading.source.ready)
        with broker.admin() as admin:
            admin.create_partitions({topic: 2})
        eventually(lambda: len(producer(broker).list_topics(topic).topics[topic].partitions) == 2)
        sent = send(broker, topic, examples(7), partition=1)
        reading.wait_for(7)
    assert reading.records == {"1": list(enumerate(sent))}


@pytest.mark.parametrize(("minutes_ago", "first"), [(90, 0), (45, 5), (0, 10)])
def test_a_start_time_applies_only_to_a_model_with_no_position(broker, topic, minutes_ago, first):
    now = int(time.time())
    sent = send(broker, topic, examples(5), timestamp=(now - 3600) * 1000)
    sent += send(broker, topic, examples(5, 5), timestamp=(now - 1800) * 1000)
    start = datetime.fromtimestamp(now - 60 * minutes_ago, UTC).isoformat()
    reading = read(broker, topic, start_from=start)
    assert reading.values == sent[first:]
    assert reading.position.cursors["0"].time == (1000 * (now - 1800) if first < 10 else -1)
    later = send(broker, topic, examples(2, 10))
    assert read(broker, topic, reading.position, start_from="end").values == later


@pytest.mark.parametrize("version", [4, 11, 12])
def test_the_fetch_versions_of_older_brokers(broker, topic, version, monkeypatch):
    real = Connection.ask
    monkeypatch.setattr(
        Connection,
        "ask",
        lambda self, request, newest, *more: real(self, request, min(newest, version), *more),
    )
    sent = send(broker, topic, examples(50))
    assert read(broker, topic).values == sent


@pytest.mark.soak
def test_a_quota_slows_reading_and_loses_nothing(broker, topic):
    sent = send(
        broker, topic, [os.urandom(1000) for _ in range(5000)], through=producer(broker, batch_size=10**5)
    )
    alter = "--alter --entity-type clients --entity-name logitd"
    broker.tool("kafka.admin.ConfigCommand", alter, "--add-config consumer_byte_rate=400000")
    try:
        assert read(broker, topic, format="vw").values == sent
    finally:
        broker.tool("kafka.admin.ConfigCommand", alter, "--delete-config consumer_byte_rate")
