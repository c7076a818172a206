"""`check` on a real broker."""

import json

import pytest
from kafka import KafkaProducer

from logitd.check import sampling
from logitd.faults import Refusal
from tests.check.streams import clicks, findings, report
from tests.support.broker import Broker


@pytest.fixture(scope="module")
def broker():
    with Broker(brief=True) as running:
        yield running


def filled(broker, name, counts):
    """Each partition's examples have a field of their own."""
    broker.create_topic(name, len(counts))
    producer = KafkaProducer(bootstrap_servers=broker.address, linger_ms=20)
    for partition, count in enumerate(counts):
        for row in clicks(count, **{f"p{partition}": lambda *_: 1}):
            producer.send(name, json.dumps(row).encode(), partition=partition)
    producer.close()
    return f"--bootstrap-servers {broker.address} --topic {name}"


def test_the_sample_is_spread_over_the_partitions_and_nothing_is_committed(broker, monkeypatch):
    monkeypatch.setattr(sampling, "SIZE", sampling.SIZE._replace(messages=900))
    found = report(flags=filled(broker, "spread", [2000, 0, 1000, 50]) + " --dead-letter-topic letters")
    counts = {field["name"]: round(field["present"] * found["examples"]) for field in found["fields"]}
    assert (counts["p0"], counts["p2"], counts["p3"], findings(found)) == (300, 300, 50, {})
    with broker.admin() as admin:
        assert not admin.list_groups()
        assert "letters" not in admin.list_topics()


def test_a_short_topic_is_read_whole(broker):
    assert report(flags=filled(broker, "short", [3, 0]))["examples"] == 3


def test_an_empty_or_missing_topic_is_refused(broker, monkeypatch):
    with pytest.raises(Refusal, match="no messages"):
        report(flags=filled(broker, "empty", [0, 0]))
    monkeypatch.setattr(sampling, "TIMEOUT_SECONDS", 0.5)
    with pytest.raises(Refusal, match="--topic"):
        report(flags=f"--bootstrap-servers {broker.address} --topic missing")
