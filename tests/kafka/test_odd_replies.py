"""Replies that managed services and starting brokers give. A real broker's replies are altered into them."""

import copy
import time
from contextlib import closing

import pytest
from kafka import errors
from kafka.protocol.admin import CreateTopicsRequest
from kafka.protocol.consumer import FetchRequest
from kafka.protocol.metadata import MetadataRequest
from kafka.protocol.producer import ProduceRequest

from logitd.faults import Halt
from logitd.settings.model import Settings
from logitd.sources.kafka import dead_letters, supervisor
from logitd.sources.kafka.producer import Producer
from logitd.sources.kafka.wire import connection
from logitd.sources.kafka.wire.cluster import Cluster
from logitd.sources.protocol import Rejection
from tests.kafka.clients import Reading, consume, examples, producer, read, send
from tests.kafka.relay import Relay


@pytest.fixture
def intercept(monkeypatch):
    """Hands each request of a kind to a function, with the means to ask the real broker."""

    def intercept(kind, answer):
        real = connection.Connection._exchange

        def exchange(self, request, version):
            def ask(request=request):
                return real(self, request, version)

            return answer(request, ask) if isinstance(request, kind) else ask()

        monkeypatch.setattr(connection.Connection, "_exchange", exchange)

    return intercept


def set_aside(broker, topic, dead):
    with Reading(broker, topic, dead_letter_topic=dead) as reading:
        reading.wait_for(1)
        reading.source.set_aside(reading.runs[0], [Rejection(0, "malformed")])
        reading.source.before_checkpoint()


def test_replies_that_list_no_brokers_are_not_taken_for_a_deleted_topic(
    broker, topic, intercept, monkeypatch
):
    monkeypatch.setattr(supervisor, "_DELETED_AFTER", 0.0)
    position, sent, empty = read(broker, topic).position, send(broker, topic, examples(5)), []

    def starting(_, ask):
        reply = ask()
        if len(empty) < 4:
            reply.brokers = reply.topics[0].partitions = []
            reply.topics[0].error_code = errors.UnknownTopicOrPartitionError.errno
            empty.append(reply)
        return reply

    intercept(MetadataRequest, starting)
    assert read(broker, topic, position).values == sent
    assert len(empty) == 4


def test_one_broker_of_two_cannot_declare_the_topic_deleted(broker, topic, intercept):
    with Relay(broker.ports["PLAINTEXT"]) as second:
        is_deleted = False

        def two_brokers(_, ask):
            reply = ask()
            reply.brokers.append(copy.copy(reply.brokers[0]))
            reply.brokers[1].node_id, reply.brokers[1].port = 2, second.port
            if is_deleted:
                reply.topics[0].partitions = []
            return reply

        intercept(MetadataRequest, two_brokers)
        with closing(Cluster(Settings(bootstrap_servers=broker.address), topic)) as cluster:
            assert cluster.metadata().leaders
            is_deleted = True
            verdicts = [not cluster.metadata().leaders and cluster.confirms_no_topic() for _ in range(2)]
    assert verdicts == [False, True]


def test_a_reply_with_only_batches_below_our_offset_is_dropped(broker, topic, intercept):
    send(broker, topic, examples(10), through=producer(broker, linger_ms=200))
    position, sent, stale = read(broker, topic).position, send(broker, topic, examples(5, 10)), []

    def from_before(request, ask):
        if len(stale) < 3:
            (wanted,) = request.topics[0].partitions
            wanted.fetch_offset = 0
            wanted.partition_max_bytes = 1
            stale.append(request)
        return ask()

    intercept(FetchRequest, from_before)
    assert read(broker, topic, position).values == sent
    assert len(stale) == 3


def test_a_last_stable_offset_of_minus_one_is_not_taken_for_the_end(broker, topic, intercept):
    sent = send(broker, topic, examples(50), through=producer(broker, batch_num_messages=5))

    def unknown(request, ask):
        request.max_bytes = 1
        reply = ask()
        for part in (part for each in reply.responses for part in each.partitions):
            part.last_stable_offset = -1
        return reply

    intercept(FetchRequest, unknown)
    reading = read(broker, topic)
    assert (reading.values, reading.source.end_offsets()) == (sent, {"0": 50})


def refusing(is_refused):
    def answer(request, ask):
        request.validate_only = is_refused(request.topics[0])
        reply = ask()
        if request.validate_only:
            reply.topics[0].error_code = errors.PolicyViolationError.errno
            reply.topics[0].error_message = "Not in this cluster"
        return reply

    return answer


def test_a_dead_letter_topic_is_made_without_a_limit_that_the_policy_refuses(
    broker, topic, intercept, caplog
):
    sent = send(broker, topic, [b"bad"])
    intercept(CreateTopicsRequest, refusing(lambda wanted: bool(wanted.configs)))
    set_aside(broker, topic, f"{topic}.dead")
    assert [letter.value for letter in consume(broker, f"{topic}.dead")["0"]] == sent
    assert "Not in this cluster" in caplog.text


def test_a_policy_that_refuses_the_dead_letter_topic_altogether_halts_in_its_words(broker, topic, intercept):
    send(broker, topic, [b"bad"])
    intercept(CreateTopicsRequest, refusing(lambda _: True))
    with pytest.raises(Halt, match="the broker says: Not in this cluster"):
        set_aside(broker, topic, f"{topic}.dead")


def test_a_write_that_was_damaged_on_its_way_is_tried_again(broker, topic, intercept):
    sent, codes = send(broker, topic, [b"bad"]), []

    def damaging(request, ask):
        (data,) = request.topic_data[0].partition_data
        if not codes:
            data.records = data.records.replace(b"bad", b"bAd")
        reply = ask()
        codes.append(reply.responses[0].partition_responses[0].error_code)
        return reply

    intercept(ProduceRequest, damaging)
    set_aside(broker, topic, dead := broker.create_topic(f"{topic}.dead"))
    assert codes == [errors.CorruptRecordError.errno, 0]
    assert [letter.value for letter in consume(broker, dead)["0"]] == sent


def test_a_slow_write_delays_a_checkpoint_and_does_not_fail_it(broker, topic, intercept, monkeypatch):
    monkeypatch.setattr(dead_letters, "_FLUSH_SECONDS", 0.1)
    sent = send(broker, topic, [b"bad"])
    intercept(ProduceRequest, lambda _, ask: time.sleep(1) or ask())
    set_aside(broker, topic, dead := broker.create_topic(f"{topic}.dead"))
    assert [letter.value for letter in consume(broker, dead)["0"]] == sent


def test_a_connection_that_was_long_idle_is_replaced_before_it_is_used(broker, monkeypatch):
    """Event Hubs drops it without a word, so a request on it would only time out."""
    monkeypatch.setattr(connection, "LONGEST_IDLE", 0.2)
    request = MetadataRequest(topics=[], allow_auto_topic_creation=False)
    with Relay(broker.ports["PLAINTEXT"], idle_seconds=0.4) as relay:
        address = connection.BrokerAddress("127.0.0.1", relay.port)
        with closing(connection.Connection(address, Settings())) as line:
            line.ask(request, 12)
            time.sleep(0.6)
            assert line.ask(request, 12).brokers


def test_an_unexpected_error_in_writing_dead_letters_halts(broker, topic, monkeypatch):
    send(broker, topic, [b"bad"])
    monkeypatch.setattr(Producer, "write", lambda *_: 1 / 0)
    with pytest.raises(Halt, match="ZeroDivisionError"):
        set_aside(broker, topic, f"{topic}.dead")
