"""`logitd run --label-topic` learns what the same examples, joined beforehand, would teach."""

import json
import random
import re
import signal
import time
from collections import defaultdict

import pytest

from tests.kafka.clients import (
    delete_before,
    hours_ago,
    producer,
    run,
    send,
    send_timed,
    through_kills,
    trained,
)
from tests.support.cli import Service, logitd, summary
from tests.support.docs import DOCS, assert_prints_what_it_shows
from tests.support.programs import eventually

MINUTE = 60_000


class Site:
    """Two topics, and what was sent to them."""

    def __init__(self, broker, name, folder, partitions=1, **label_config):
        self.broker, self.folder, self.partitions = broker, folder, partitions
        self.topic = broker.create_topic(name, partitions)
        self.label_topic = broker.create_topic(f"{name}.clicks", partitions, **label_config)
        self.shown, self.clicked = [], []

    def show(self, times):
        """An impression at each time; their ids count up."""
        new = list(enumerate(times, len(self.shown)))
        self.shown += new
        send_timed(
            self.broker, self.topic, [(n % self.partitions, at, {"id": n} | features(n)) for n, at in new]
        )

    def click(self, clicks):
        """Each is an id and a time. The id goes as a string, as another producer might send it."""
        self.clicked += clicks
        records = [(n // 3 % self.partitions, at, {"id": str(n)}) for n, at in clicks]
        send_timed(self.broker, self.label_topic, records)

    def fill(self, count, start, step=100):
        """Clicks are early, in time, repeated or late for a window of a minute."""
        chance, first = random.Random(count), len(self.shown)
        times = [start + step * n for n in range(count)]
        delays = [-5001, -5000, 0, 700, 20_000, MINUTE, MINUTE + 1, 3 * MINUTE]
        clicks = [
            (n, at + chance.choice(delays)) for n, at in enumerate(times, first) for _ in range(n % 7 // 3)
        ]
        self.click(sorted(clicks, key=lambda click: click[1]))
        self.show(times)

    def command(self, *flags, window="1m"):
        join = "--label-topic", self.label_topic, "--label-window", window
        join += () if "--join-on" in flags else ("--join-on", "id")
        return run(self.broker, self.topic, self.folder / "state", *join, *flags)

    def labels(self, window=MINUTE):
        clicks = defaultdict(list)
        for n, at in self.clicked:
            clicks[n].append(at)
        return [int(any(-5000 <= at - moment <= window for at in clicks[n])) for n, moment in self.shown]

    def joined(self, window=MINUTE, first=0, stop=None):
        rows = [{"label": label} | features(n) for n, label in enumerate(self.labels(window))]
        return trained(rows[first:stop], self.folder / "joined.jsonl")


def features(number):
    return {"kind": f"k{number % 7}", "size": number % 13 / 4}


@pytest.fixture
def site(broker, name, tmp_path):
    return Site(broker, name, tmp_path)


def learned(site, *flags, **window):
    return summary(*site.command("--stop-at-end", *flags, **window))


@pytest.mark.parametrize("kills", [3, pytest.param(15, marks=pytest.mark.soak)])
def test_the_result_equals_that_of_joining_beforehand_through_kills(broker, name, tmp_path, kills):
    site = Site(broker, name, tmp_path, partitions=5)
    site.fill(50_000 * kills, hours_ago(50))
    assert through_kills(site.command(), len(site.shown), kills)["fingerprint"] == site.joined()


def test_other_names_conditions_and_a_label_that_the_example_has_anyway(site):
    start, rows = hours_ago(1), [features(n) for n in range(200)]
    shown = [(0, start + n, {"request": {"id": f"r{n}"}, "label": 0} | row) for n, row in enumerate(rows)]
    events = [(0, start + n, {"of": f"r{n}", "type": "click" if n % 4 == 0 else "hover"}) for n in range(200)]
    send_timed(site.broker, site.topic, [*shown, (0, start + 200, {"kind": "no id"})])
    send_timed(site.broker, site.label_topic, [(0, start, b"junk"), *events])
    found = learned(site, "--join-on", "request.id", "--label-join-on", "of", "--label-where", "type=click")
    joined = [{"label": int(n % 4 == 0)} | row for n, row in enumerate(rows)]
    assert found["fingerprint"] == trained(joined, site.folder / "joined.jsonl")
    assert found["rejected_by_reason"] == {"missing_id": 1}


def test_one_topic_can_hold_both(broker, topic, tmp_path):
    start = hours_ago(1)
    views = [{"id": n, "type": "view"} | features(n) for n in range(50)]
    events = [*views, *({"id": n, "type": "click"} for n in range(10))]
    send_timed(broker, topic, [(0, start + n, event) for n, event in enumerate(events)])
    flags = ["--label-topic", topic, "--join-on", "id", "--where", "type=view", "--label-where", "type=click"]
    found = summary(*run(broker, topic, tmp_path, *flags, "--stop-at-end"))
    assert (found["examples"], found["label_rate"]) == (50, pytest.approx(0.2))


def test_live_examples_wait_for_their_window_and_the_metrics_tell_what_became_of_the_labels(site):
    with Service(*site.command("--json", window="6s")) as worker:
        eventually(lambda: worker.get("/readyz")[0] == 200)
        now = hours_ago(0)
        site.show([now] * 10)
        site.click([(0, now + 500), (0, now + 600), (1, now + 1500)])
        eventually(lambda: worker.metric("logitd_join_waiting", reason="window"))
        assert (worker.metric("logitd_examples_total"), worker.metric("logitd_consumer_lag")) == (0, 10)
        worker.wait_for_examples(10)
        assert hours_ago(0) > now + 6000
        site.click([(2, hours_ago(0)), (777, now)])
        site.show([now + 5500] * 3)
        eventually(lambda: worker.metric("logitd_join_unmatched_labels_total") == 1)
        eventually(lambda: worker.metric("logitd_join_late_labels_total") == 1)
        assert worker.metric("logitd_join_matched_labels_total") == 2
        delays = [
            worker.metric("logitd_join_delay_seconds_bucket", result="matched", le=le)
            for le in ("1.0", "2.0")
        ]
        assert delays == [1, 2]
        assert worker.stop()["fingerprint"] == site.joined(6000)


def test_a_finite_run_leaves_the_examples_whose_window_is_open(site):
    site.fill(100, hours_ago(2))
    site.show([hours_ago(0.5)] * 20)
    result = logitd(*site.command("--stop-at-end", "--json", window="1h"))
    assert json.loads(result.stdout)["fingerprint"] == site.joined(60 * MINUTE, stop=100)
    assert "window is still open" in result.stderr
    assert learned(site)["examples"] == 120


def test_a_missing_label_topic_pauses_learning(site):
    with site.broker.admin() as admin:
        admin.delete_topics([site.label_topic])
    site.show([start := hours_ago(1)] * 10)
    with Service(*site.command("--json")) as worker:
        eventually(lambda: worker.metric("logitd_join_waiting", reason="labels"))
        worker.wait_for_log(f"topic {site.label_topic} does not exist")
        assert (worker.get("/readyz")[0], worker.metric("logitd_examples_total")) == (503, 0)
        worker.process.send_signal(signal.SIGSTOP)
        site.broker.create_topic(site.label_topic)
        site.click([(3, start)])
        worker.process.send_signal(signal.SIGCONT)
        worker.wait_for_examples(10)
        assert worker.stop()["fingerprint"] == site.joined()


def test_labels_in_an_open_transaction_pause_learning(site):
    sender, start = producer(site.broker, transactional_id=site.topic), hours_ago(1)
    sender.init_transactions(60)
    sender.begin_transaction()
    send(site.broker, site.label_topic, [b'{"id": 1}'], through=sender, timestamp=start)
    site.show([start] * 4)
    with Service(*site.command("--json")) as worker:
        eventually(lambda: worker.metric("logitd_join_waiting", reason="labels"))
        time.sleep(3)
        assert worker.metric("logitd_examples_total") == 0
        sender.commit_transaction(60)
        worker.wait_for_examples(4)
        assert worker.stop()["label_rate"] == 0.25


def test_a_producer_that_is_still_writing_old_labels_is_waited_for(site):
    start = hours_ago(3)
    with Service(*site.command("--json")) as worker:
        eventually(lambda: worker.get("/readyz")[0] == 200)
        site.click([(0, start)])
        site.show([start + 10 * MINUTE * n for n in range(8)])
        for n in range(1, 8):
            site.click([(n, start + 10 * MINUTE * n)])
            time.sleep(0.3)
        worker.wait_for_examples(8)
        assert worker.stop()["label_rate"] == 1


@pytest.mark.parametrize("readable", [0, 200])
def test_labels_that_cannot_be_read_halt_before_they_make_negatives(site, readable):
    start = hours_ago(1)
    site.click([(n, start) for n in range(readable)])
    renamed = range(readable, 2 * readable + 5)
    send_timed(site.broker, site.label_topic, [(0, start, {"impression": n}) for n in renamed])
    site.show([start] * 500)
    result = logitd(*site.command("--stop-at-end", "--json"))
    assert (result.returncode, json.loads(result.stdout)["examples"]) == (1, 0)
    assert "--label-join-on" in result.stderr
    assert learned(site, "--skip", f"labels/0:{renamed[0]}-{renamed[-1]}")["fingerprint"] == site.joined()


def test_examples_whose_labels_were_deleted_before_the_start_are_skipped(site):
    start = hours_ago(1)
    site.show([start + 10_000 * n for n in range(100)])
    site.click([(n, moment) for n, moment in site.shown[::2]])
    delete_before(site.broker, site.label_topic, 20)
    found = learned(site)
    assert (found["skipped"], found["fingerprint"]) == (41, site.joined(first=41))


def test_labels_that_were_deleted_meanwhile_halt_only_if_they_are_still_needed(site):
    start = hours_ago(5)
    site.click([(0, start - 60 * MINUTE)] * 5)
    site.fill(50, start)
    learned(site)
    delete_before(site.broker, site.label_topic, 5)
    site.fill(50, start + 60 * MINUTE)
    assert learned(site)["fingerprint"] == site.joined()

    site.fill(50, start + 120 * MINUTE)
    lost_until = len(site.clicked)
    site.click([(0, start + 170 * MINUTE)])
    site.fill(50, start + 180 * MINUTE)
    delete_before(site.broker, site.label_topic, lost_until)
    halted = logitd(*site.command("--stop-at-end"))
    found = learned(site, *re.search(r"--accept-loss labels/0:[\d-]+", halted.stderr)[0].split())
    assert (found["examples"], found["skipped"]) == (150, 50)


def test_a_label_topic_that_was_made_again_halts(site):
    site.fill(50, hours_ago(2))
    learned(site)
    site.label_topic = site.broker.create_topic(f"{site.topic}.other")
    site.fill(50, hours_ago(1))
    advice = re.search(r"--move-from=[\w-]+", logitd(*site.command("--stop-at-end")).stderr)[0]
    assert learned(site, advice)["fingerprint"] == site.joined()


def test_wrong_clocks_lose_nothing_stall_nothing_and_make_no_negatives(site):
    start = hours_ago(100)
    site.fill(3000, start)
    site.show([1, hours_ago(-0.5), hours_ago(0), hours_ago(20)])
    site.click([(-1, 1), (-1, hours_ago(-0.5)), (-1, hours_ago(1))])
    site.fill(3000, start + 30 * MINUTE)
    assert learned(site, window="10m")["fingerprint"] == site.joined(10 * MINUTE)


def test_examples_with_a_slow_clock_do_not_hurry_those_before_them(site):
    site.show([(now := hours_ago(0)) - 605_000] * 5 + [now - 550_000] * 5 + [hours_ago(5)] * 60)
    assert learned(site, window="10m")["examples"] == 5


def test_examples_that_come_hours_out_of_order_still_find_their_labels(site):
    start = hours_ago(10)
    site.click([(n, start + 1000 * n) for n in range(2000, 2100, 2)])
    site.fill(2000, start + 300 * MINUTE)
    learned(site)
    site.show([start + 1000 * n for n in range(2000, 2100)])
    assert learned(site)["fingerprint"] == site.joined()
    assert sum(site.labels()[2000:]) == 50


def test_retention_shorter_than_the_window_is_named_at_the_start(broker, name, tmp_path):
    site = Site(broker, name, tmp_path, retention_ms=10 * MINUTE)
    stderr = logitd(*site.command("--stop-at-end", window="30m")).stderr
    assert f"retention of topic {site.label_topic} is 10m" in stderr
    assert "retention" not in logitd(*site.command("--stop-at-end")).stderr


def test_check_counts_the_labels_and_suggests_a_window(site):
    start = hours_ago(3)
    site.show([start + 1000 * n for n in range(1000)])
    strangers = [(-n, start + 1000 * n) for n in range(1, 8)]
    clicks = [(n, start + 1000 * n + (MINUTE * 4 if n % 10 == 0 else 8000)) for n in range(0, 1000, 2)]
    site.click(sorted([*strangers, *clicks], key=lambda click: click[1]))
    found = summary("check", *site.command()[1:])
    assert found["positive_rate"] == 0.4
    assert [found["join"][name] for name in ("matched", "late", "unmatched")] == [400, 100, 7]
    assert found["join"]["delay_seconds"] == {"0.5": 10, "0.9": 300, "0.99": 300}
    assert found["settings"] == "--label-window 5m"
    assert {field["name"] for field in found["fields"]} == {"kind", "size"}


def test_ids_that_never_match_are_named(site):
    site.show([start := hours_ago(1)] * 200)
    site.click([(1000 + n, start) for n in range(200)])
    assert "name no example" in logitd("check", *site.command()[1:]).stdout
    assert "no label has matched" in logitd(*site.command("--stop-at-end")).stderr


def test_the_manual_s_walkthrough_prints_what_it_shows(broker, tmp_path):
    assert_prints_what_it_shows(
        (DOCS / "join.md").read_text().replace("localhost:9092", broker.address), tmp_path
    )
