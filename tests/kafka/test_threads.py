"""Any number of threads fetch, unpack and decode to the same effect."""

import json
import threading
import time

import pytest

from logitd import threads
from logitd.read_ahead import Barrier, work_ahead
from logitd.sources.clicks import ClickLog
from tests.kafka.clients import hours_ago, run, send_timed
from tests.kafka.protos import classes
from tests.support.programs import eventually

LINES = ClickLog(0).lines(0, 12_000).splitlines()


def on_cpus(counts, cli, monkeypatch, command):
    """The different summaries of a command, which is given a new state folder for each count."""
    found = []
    for count in counts:
        monkeypatch.setattr(threads, "usable_cpus", lambda count=count: count)
        found.append(cli.summary(*command(count)))
    assert found == [found[0]] * len(counts)
    return found[0]


def test_a_compressed_topic_with_bad_messages_and_a_join(broker, topic, name, cli, monkeypatch, tmp_path):
    labels, start = broker.create_topic(f"{name}-labels"), hours_ago(2)
    views = [json.loads(line) | {"id": number} for number, line in enumerate(LINES)]
    records = [(0, start + view["id"], view if view["id"] % 1000 else b"{") for view in views]
    send_timed(broker, topic, records, compression_type="zstd", batch_size=16384)
    send_timed(
        broker, labels, [(0, start + view["id"], {"id": view["id"]}) for view in views if view["label"]]
    )
    join = "--label-topic", labels, "--join-on", "id", "--stop-at-end"
    found = on_cpus([2, 7], cli, monkeypatch, lambda count: run(broker, topic, tmp_path / str(count), *join))
    assert (found["examples"], found["rejected"], found["label_rate"] > 0.1) == (11_988, 12, True)


def test_protobuf_whose_messages_differ_much_in_size(broker, topic, cli, monkeypatch, tmp_path):
    kind = classes(tmp_path, a="message M { int32 label = 1; repeated bool a_rather_long_name = 2; }")("M")
    values = [
        kind(label=n % 2, a_rather_long_name=[True] * (3000 if n // 700 == 1 else 3)) for n in range(2100)
    ]
    send_timed(broker, topic, [(0, hours_ago(1), value.SerializeToString()) for value in values])
    flags = "--format", "protobuf", "--descriptor-set", tmp_path / "types.desc", "--stop-at-end"
    found = on_cpus([2, 4], cli, monkeypatch, lambda count: run(broker, topic, tmp_path / str(count), *flags))
    assert found["examples"] == 2100


def test_a_file_with_a_field_that_only_one_thread_sees(cli, monkeypatch, tmp_path):
    path = tmp_path / "clicks.jsonl"
    path.write_bytes(b"\n".join([*LINES, b'{"label": 1, "features": {"rare": 1}}', *LINES]))
    found = on_cpus([1, 3, 64], cli, monkeypatch, lambda _: ("train", path, "--categorical-fields", "rare"))
    assert found["examples"] == 24_001


def test_items_and_errors_come_in_the_order_of_their_jobs_and_the_threads_then_end():
    finished, before = [], set(threading.enumerate())

    def jobs():
        yield from [30, 0, 21]
        yield Barrier()
        assert len(finished) == 4
        yield from [10, -1, 0]

    def work(job):
        time.sleep(job / 1000)  # it raises for a negative one
        return job, job - 1 if job % 10 else None

    found = []
    with pytest.raises(ValueError, match="non-negative"):
        found.extend(work_ahead(jobs(), [work] * 3, finished.append, 2, None))
    assert found == finished == [30, 0, 21, 20, 10]
    eventually(lambda: set(threading.enumerate()) <= before)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "max 100000\n"}, 8),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 8),
        ({}, 8),
    ],
)
def test_a_container_s_quota_limits_the_cpus(files, expected, tmp_path, monkeypatch):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8), raising=False)
    assert threads.usable_cpus(tmp_path) == expected
