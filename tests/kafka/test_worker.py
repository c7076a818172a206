"""`logitd run` on a real broker, as a user sees it."""

import random
import re
import resource
import time
from pathlib import Path

import pytest

from tests.kafka.clients import (
    consume,
    delete_before,
    examples,
    hours_ago,
    producer,
    run,
    send,
    send_timed,
    trained,
)
from tests.support.broker import Broker
from tests.support.cli import Service, logitd, summary
from tests.support.programs import eventually, missing


def test_a_topic_gives_the_model_of_a_file_however_batched_and_across_a_restart(broker, topic, tmp_path):
    values, command = examples(6000), run(broker, topic, tmp_path / "state")
    with Service(*command, "--json") as worker:
        send(broker, topic, values[:300], through=producer(broker, batch_num_messages=1))
        send(broker, topic, values[300:2500], through=producer(broker, compression_type="zstd"))
        worker.wait_for_examples(2500)
        assert worker.stop()["examples"] == 2500
    send(broker, topic, values[2500:], through=producer(broker, compression_type="lz4", batch_size=3000))
    assert summary(*command, "--stop-at-end")["fingerprint"] == trained(values, tmp_path / "same.jsonl")


def test_vowpal_wabbit_lines_on_a_topic(broker, topic, tmp_path):
    lines = send(broker, topic, [b"%d |user id%d age:%d" % (n % 2 * 2 - 1, n % 6, n) for n in range(200)])
    learned = summary(*run(broker, topic, tmp_path / "state", "--stop-at-end", "--format", "vw"))
    assert (learned["examples"], learned["fingerprint"]) == (200, trained(lines, tmp_path / "same.vw"))


@pytest.mark.parametrize("kills", [3, pytest.param(25, marks=pytest.mark.soak)])
def test_each_example_of_several_partitions_counts_once_through_kills(broker, name, tmp_path, kills):
    topic, chance, sender, sent = (
        broker.create_topic(name, partitions=4),
        random.Random(0),
        producer(broker),
        0,
    )
    command = run(
        broker, topic, tmp_path, "--checkpoint-interval", 0.02, "--dead-letter-topic", f"{topic}.dead"
    )
    bad = set()
    for _ in range(kills):
        with Service(*command) as worker:
            eventually(lambda: worker.get("/readyz")[0] == 200)
            for _ in range(chance.randint(10, 30)):
                values = [*examples(500, sent), b"bad %d" % sent, *examples(500, sent + 500)]
                bad.add(send(broker, topic, values, chance.randrange(4), sender)[500])
                sent += 1000
    learned = summary(*command, "--stop-at-end")
    assert (learned["examples"], learned["rejected"]) == (sent, len(bad))
    assert {letter.value for letter in consume(broker, f"{topic}.dead")["0"]} == bad


def test_kafkas_own_tool_sees_the_lag_of_the_last_checkpoint(broker, name, tmp_path):
    topic = broker.create_topic(name, partitions=2)
    send(broker, topic, examples(30), 0)
    send(broker, topic, examples(12), 1)
    summary(*run(broker, topic, tmp_path, "--stop-at-end"))
    send(broker, topic, examples(5), 1)
    tool = "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand"
    table = broker.tool(tool, "--describe", "--group", f"logitd-{topic}")
    rows = {tuple(line.split()[2:6]) for line in table.splitlines() if topic in line}
    assert rows == {("0", "30", "30", "0"), ("1", "12", "17", "5")}


def test_a_loss_halts_a_healthy_worker_and_the_advised_setting_goes_on(broker, topic, tmp_path):
    send(broker, topic, examples(10))
    summary(*run(broker, topic, tmp_path, "--stop-at-end"))
    send(broker, topic, examples(30))
    delete_before(broker, topic, 25)
    with Service(*run(broker, topic, tmp_path)) as worker:
        eventually(lambda: worker.metric("logitd_halted", reason="data_loss") == 1)
        assert worker.get("/healthz")[0] == 200
        advice = worker.wait_for_log(r"--accept-loss [\d:-]+")[0]
        worker.stop()
    assert logitd(*run(broker, topic, tmp_path, "--stop-at-end")).returncode != 0
    assert summary(*run(broker, topic, tmp_path, "--stop-at-end", *advice.split()))["examples"] == 25


@pytest.mark.parametrize("room_returns", [True, False])
def test_a_checkpoint_that_fails_at_a_halt_is_tried_again(broker, topic, tmp_path, room_returns):
    send(broker, topic, examples(10))
    with Service(*run(broker, topic, tmp_path, "--checkpoint-interval", 0.2)) as worker:
        worker.wait_for_examples(10)
        eventually(lambda: worker.metric("logitd_unsaved_seconds") == 0)
        size = int(worker.metric("logitd_checkpoint_size_bytes"))
        resource.prlimit(worker.process.pid, resource.RLIMIT_FSIZE, (size + 20_000, resource.RLIM_INFINITY))
        send(broker, topic, [*examples(2000, 10), *[b"broken"] * 1000])
        eventually(lambda: worker.metric("logitd_halted", reason="rejections"))
        failures = worker.metric("logitd_checkpoint_failures_total")
        eventually(lambda: worker.metric("logitd_checkpoint_failures_total") > failures + 1)
        if room_returns:
            resource.prlimit(worker.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
            eventually(lambda: worker.metric("logitd_unsaved_seconds") == 0)
        worker.process.terminate()
        assert worker.process.wait(60) == (0 if room_returns else 2)
    assert (summary("inspect", "--state-dir", tmp_path)["examples"] == 2010) == room_returns


def test_a_start_from_the_end_is_kept_through_a_kill(broker, topic, tmp_path):
    send(broker, topic, examples(10))
    command = run(broker, topic, tmp_path, "--start-from", "end")
    with Service(*command) as worker:
        eventually(lambda: worker.metric("logitd_checkpoint_size_bytes"))
    send(broker, topic, examples(7))
    assert summary(*command, "--stop-at-end")["examples"] == 7


def test_a_worker_stays_healthy_while_its_broker_is_away_and_stops_while_it_is_frozen(tmp_path):
    with Broker(brief=True) as broker, Service(*run(broker, "clicks", tmp_path, "--json")) as worker:
        worker.wait_for_log("topic clicks does not exist")
        send(broker, broker.create_topic("clicks"), examples(100))
        worker.wait_for_examples(100)
        broker.kill()
        eventually(lambda: worker.get("/readyz")[0] == 503)
        assert worker.get("/healthz")[0] == worker.get("/readyz/model")[0] == 200
        broker.start()
        send(broker, "clicks", examples(50))
        worker.wait_for_examples(150)
        eventually(lambda: worker.get("/readyz")[0] == 200)
        assert worker.metric("logitd_consumer_lag") == 0
        with broker.frozen():
            assert worker.stop()["examples"] == 150
        assert "Traceback" not in worker.log


def usage(process):
    """Seconds of processor time, and resident megabytes."""
    folder = Path("/proc", str(process.pid))
    if not folder.exists():
        missing("this measurement needs Linux")
    user, system = (folder / "stat").read_text().rpartition(")")[2].split()[11:13]
    resident = re.search(r"VmRSS:\s*(\d+)", (folder / "status").read_text())[1]
    return (int(user) + int(system)) / 100, int(resident) / 1024


@pytest.mark.soak
def test_ten_idle_minutes_take_little_time_and_no_more_memory(broker, name, tmp_path):
    topic = broker.create_topic(name, partitions=12)
    send(broker, topic, examples(1000))
    with Service(*run(broker, topic, tmp_path)) as worker:
        worker.wait_for_examples(1000)
        time.sleep(40)  # past the first checkpoint
        before = usage(worker.process)
        time.sleep(600)
        seconds, megabytes = (now - then for now, then in zip(usage(worker.process), before, strict=True))
        print(f"{seconds / 6:.2f}% of a core, {megabytes:+.1f} MB")
        assert seconds < 0.02 * 600
        assert megabytes < 3
        send(broker, topic, examples(1))
        worker.wait_for_examples(1001)
        assert "warning" not in worker.log


def test_a_refused_dead_letter_halts_a_worker_that_stays_up_and_no_checkpoint_passes_it(
    broker, topic, tmp_path
):
    dead = broker.create_topic(f"{topic}.dead", max_message_bytes=1000)
    send(broker, topic, [*examples(10), b"x" * 5000, *examples(10)])
    flags = ["--checkpoint-interval", 0.1, "--dead-letter-topic"]
    with Service(*run(broker, topic, tmp_path, *flags, dead)) as worker:
        eventually(lambda: worker.metric("logitd_halted", reason="dead_letters"))
        assert worker.get("/healthz")[0] == 200
        worker.stop()
    mended = summary(*run(broker, topic, tmp_path, *flags, f"{topic}.roomy", "--stop-at-end"))
    assert (mended["examples"], mended["rejected"]) == (20, 1)
    assert [letter.value for letter in consume(broker, f"{topic}.roomy")["0"]] == [b"x" * 5000]


def test_lag_grows_while_halted(broker, topic, tmp_path):
    send(broker, topic, [b"broken"] * 1000)
    with Service(*run(broker, topic, tmp_path)) as worker:
        eventually(lambda: worker.metric("logitd_halted", reason="rejections"))
        send(broker, topic, examples(50))
        eventually(lambda: worker.metric("logitd_consumer_lag") == 1050)


def test_a_flood_on_all_partitions_is_put_back_on_all_of_them(broker, name, tmp_path):
    topic, start = broker.create_topic(name, partitions=3), hours_ago(1)
    values = [*examples(300), *(value.replace(b"label", b"clicked") for value in examples(6000, 300))]
    send_timed(broker, topic, [(n % 3, start + n, value) for n, value in enumerate(values)])
    command = run(broker, topic, tmp_path / "state", "--stop-at-end")
    assert logitd(*command).returncode == 1
    mended = summary(*command, "--label-field", "clicked")
    assert (mended["rejected"], mended["fingerprint"]) == (
        0,
        trained(examples(6300), tmp_path / "clean.jsonl"),
    )
