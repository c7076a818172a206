"""A rejected message is kept whole, and is safe before a checkpoint passes it."""

import os
import threading
import time

import pytest

from logitd.faults import Halt
from logitd.sources.kafka.producer import Producer
from logitd.sources.protocol import Rejection
from tests.kafka.clients import Reading, consume, examples, producer, send
from tests.support.programs import eventually


def reject_all(reading, count):
    reading.wait_for(count)
    for run in reading.runs:
        reading.source.set_aside(run, [Rejection(index, "bad_label") for index in range(len(run.offsets))])


def safe(reading):
    try:
        reading.source.before_checkpoint()
    except OSError:
        return False
    return True


def test_key_value_and_headers_are_kept_with_the_reason_and_origin(broker, name):
    topic, framed = broker.create_topic(name, partitions=2), b"\0\0\0\0\1{\xff"
    headers = [("trace", b"\x00\x01"), ("trace", None)]
    send(
        broker, topic, [b"", framed], 1, producer(broker, compression_type="zstd"), key=b"k", headers=headers
    )
    with Reading(broker, topic, dead_letter_topic=f"{topic}.dead") as reading:
        reject_all(reading, 2)
        eventually(lambda: safe(reading))
    empty, letter = consume(broker, f"{topic}.dead")["0"]
    assert (empty.value, letter.key, letter.value) == (b"", b"k", framed)
    assert letter.headers == [
        *headers,
        ("__connect.errors.topic", topic.encode()),
        ("__connect.errors.partition", b"1"),
        ("__connect.errors.offset", b"1"),
        ("__connect.errors.exception.message", b"bad_label"),
    ]


def test_a_flood_arrives_in_order_even_where_batches_must_be_small(broker, topic):
    dead, sent = (
        broker.create_topic(f"{topic}.dead", max_message_bytes=50_000),
        send(broker, topic, examples(40_000)),
    )
    with Reading(broker, topic, dead_letter_topic=dead) as reading:
        reject_all(reading, len(sent))
        eventually(lambda: safe(reading))
    assert [letter.value for letter in consume(broker, dead)["0"]] == sent


def test_a_large_message_fits_a_topic_of_our_making_and_halts_at_a_smaller_one(broker, topic):
    sent = send(
        broker,
        topic,
        [b"x" * 5_000_000],
        through=producer(broker, compression_type="lz4", message_max_bytes=10**7),
    )
    with Reading(broker, topic, dead_letter_topic=f"{topic}.ours") as reading:
        reject_all(reading, 1)
        eventually(lambda: safe(reading))
    assert [letter.value for letter in consume(broker, f"{topic}.ours")["0"]] == sent
    with Reading(broker, topic, dead_letter_topic=broker.create_topic(f"{topic}.theirs")) as reading:
        reject_all(reading, 1)
        with pytest.raises(Halt, match=r"max\.message\.bytes"):
            eventually(lambda: safe(reading))


def test_reading_waits_while_too_many_letters_are_unsent(broker, topic, monkeypatch):
    monkeypatch.setattr("logitd.sources.kafka.dead_letters._BACKLOG_BYTES", 0)
    dead = broker.create_topic(f"{topic}.dead")
    writable, write = threading.Event(), Producer.write
    monkeypatch.setattr(Producer, "write", lambda *arguments: writable.wait() and write(*arguments))
    send(broker, topic, examples(1))
    with Reading(broker, topic, dead_letter_topic=dead) as reading:
        reject_all(reading, 1)
        send(broker, topic, examples(1))
        eventually(lambda: reading.source.end_offsets() == {"0": 2})
        time.sleep(0.3)
        assert len(reading.values) == 1
        writable.set()
        reading.wait_for(2)


def test_no_checkpoint_passes_a_letter_while_the_broker_is_frozen(broker, topic, monkeypatch):
    monkeypatch.setattr("logitd.sources.kafka.dead_letters._FLUSH_SECONDS", 1.0)
    monkeypatch.setattr("logitd.sources.kafka.wire.connection.REQUEST_TIMEOUT", 0.8)
    sent = send(broker, topic, [os.urandom(9)])
    with Reading(broker, topic, dead_letter_topic=broker.create_topic(f"{topic}.dead")) as reading:
        reject_all(reading, 1)
        eventually(lambda: safe(reading))
        with broker.frozen():
            reject_all(reading, 1)
            assert not safe(reading)
        eventually(lambda: safe(reading))
    letters = consume(broker, f"{topic}.dead")["0"]
    assert [letter.value for letter in letters] == sent * 2, "the write that timed out is not repeated"
