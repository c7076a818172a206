"""`check` on a real broker."""

import json
import time

import pytest

from logitd.check import sampling
from logitd.faults import Refusal
from logitd.sources.kafka import fetcher
from logitd.sources.kafka.records.batches import scan
from tests.check.streams import clicks, findings, report
from tests.kafka.clients import hours_ago, send, send_timed
from tests.support.broker import Broker


@pytest.fixture(scope="module")
def broker():
    with Broker(brief=True) as running:
        yield running


def filled(broker, name, counts):
    """Each partition's examples have a field of their own, and are spread over the same two seconds."""
    broker.create_topic(name, len(counts))
    start = hours_ago(1)
    for partition, count in enumerate(counts):
        rows = clicks(count, **{f"p{partition}": lambda *_: 1})
        send_timed(broker, name, [(partition, start + n * 2000 // count, row) for n, row in enumerate(rows)])
    return f"--bootstrap-servers {broker.address} --topic {name}"


def test_the_sample_is_taken_in_time_order_and_nothing_is_committed(broker, monkeypatch):
    monkeypatch.setattr(sampling, "SIZE", sampling.SIZE._replace(messages=900))
    found = report(flags=filled(broker, "spread", [2000, 0, 1000, 50]) + " --dead-letter-topic letters")
    counts = {field["name"]: round(field["present"] * found["examples"]) for field in found["fields"]}
    assert (counts["p0"], counts["p2"], counts["p3"], findings(found)) == (590, 295, 15, {})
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


def test_a_compacted_topic_is_named(broker):
    topic = broker.create_topic("compacted", cleanup_policy="compact")
    send(broker, topic, [json.dumps(row).encode() for row in clicks(3)], key=b"user")
    assert "compacted" in findings(report(flags=f"--bootstrap-servers {broker.address} --topic {topic}"))


def test_a_first_compile_is_not_taken_for_a_silent_broker(broker, monkeypatch):
    def slow_scan(data):
        time.sleep(3)
        return scan(data)

    flags = filled(broker, "compiling", [100])
    monkeypatch.setattr(sampling, "TIMEOUT_SECONDS", 2)
    monkeypatch.setattr(fetcher, "scan", slow_scan)
    assert report(flags=flags)["messages"] == 100
