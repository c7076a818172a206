"""`logitd produce`."""

import gzip
import json
import re
import signal
import subprocess

import pytest

from tests.kafka.clients import consume, examples, read
from tests.support.cli import Service, command, logitd, summary
from tests.support.programs import eventually


def produce(broker, topic, *arguments):
    return "produce", *arguments, "--bootstrap-servers", broker.address, "--topic", topic


def values(broker, topic):
    return {name: [record.value for record in records] for name, records in consume(broker, topic).items()}


def test_files_and_standard_input_arrive_in_order_in_a_topic_made_for_them(broker, name, tmp_path):
    lines = examples(20_000)
    (tmp_path / "a.jsonl").write_bytes(b"\r\n\r\n".join(lines[:15_000]))
    (tmp_path / "b.jsonl.gz").write_bytes(gzip.compress(b"\n".join(lines[15_000:19_000])))
    files = tmp_path / "a.jsonl", tmp_path / "b.jsonl.gz", "-"
    result = logitd(*produce(broker, name, *files), input=b"\n".join(lines[19_000:]).decode())
    assert result.returncode == 0, result.stderr
    assert values(broker, name) == {"0": lines}


def test_a_table_goes_as_json_and_vowpal_wabbit_lines_as_they_are(broker, topic, tmp_path):
    (tmp_path / "a.csv").write_text("label,city\n1,Bonn\n")
    (tmp_path / "b.vw").write_text("-1 |user bonn\n")
    assert logitd(*produce(broker, topic, tmp_path / "a.csv", tmp_path / "b.vw")).returncode == 0
    row, line = values(broker, topic)["0"]
    assert (json.loads(row)["city"], line) == ("Bonn", b"-1 |user bonn")


def test_the_built_in_stream_is_spread_over_the_partitions(broker, name):
    topic = broker.create_topic(name, partitions=3)
    assert logitd(*produce(broker, topic, "--examples", 10_000, "--rate", 0)).returncode == 0
    counts = [len(found) for found in values(broker, topic).values()]
    assert (len(counts), sum(counts)) == (3, 10_000)


def test_what_is_too_large_is_named_and_fails_the_command_but_the_rest_is_sent(broker, name, tmp_path):
    topic, lines = broker.create_topic(name, max_message_bytes=10_000), examples(400)
    large = [b'{"a": "%s"}' % (b"x" * size) for size in (20_000, 17 * 2**20)]
    (tmp_path / "a.jsonl").write_bytes(b"\n".join([*lines[:200], *large, *lines[200:]]))
    result = logitd(*produce(broker, topic, tmp_path / "a.jsonl"))
    assert result.returncode == 1
    assert "line 201, is left out: above the topic's max.message.bytes" in result.stderr
    assert "line 202, is left out: too large" in result.stderr
    assert values(broker, topic) == {"0": lines}


def test_a_topic_that_refuses_the_messages_fails_the_command(broker, name):
    result = logitd(*produce(broker, broker.create_topic(name, cleanup_policy="compact")))
    assert result.returncode != 0
    assert "takes only messages with keys" in result.stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_the_endless_stream_with_all_acknowledged(broker, topic, number):
    with subprocess.Popen(command(*produce(broker, topic)), stderr=subprocess.PIPE, text=True) as process:
        eventually(lambda: read(broker, topic).runs)
        process.send_signal(number)
        log = process.communicate(timeout=60)[1]
    assert process.returncode == 0, log
    assert int(re.search(r"(\d+) messages were written", log)[1]) == len(read(broker, topic).values)


@pytest.mark.soak
def test_a_signal_while_the_broker_is_frozen_ends_it_with_a_failure(broker, topic):
    with subprocess.Popen(command(*produce(broker, topic)), stderr=subprocess.PIPE, text=True) as process:
        eventually(lambda: read(broker, topic).runs)
        with broker.frozen():
            eventually(lambda: "has not answered" in process.stderr.readline())
            process.terminate()
            log = process.communicate(timeout=60)[1]
    assert process.returncode != 0
    assert "stopped before the brokers had acknowledged" in log


@pytest.mark.parametrize("rate", [0, 4000], ids=["history", "live"])
def test_the_built_in_stream_as_two_topics_joins_to_the_built_in_stream(broker, name, tmp_path, rate):
    topics = "--bootstrap-servers", broker.address, "--topic", name, "--label-topic", f"{name}.clicks"
    assert logitd("produce", *topics, "--examples", 5000, "--rate", rate).returncode == 0
    window = "--label-window", "5s" if rate else "2m"
    with Service("run", *topics, "--join-on", "id", *window, "--state-dir", tmp_path, "--json") as worker:
        worker.wait_for_examples(5000)
        assert worker.stop()["fingerprint"] == summary("demo", "--examples", 5000, "--rate", 0)["fingerprint"]
