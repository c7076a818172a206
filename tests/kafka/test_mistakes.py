"""A run over a topic that went wrong does not use up its data."""

import re
import uuid
from datetime import UTC, datetime, timedelta

import pytest

from tests.kafka.clients import hours_ago, run, send_timed
from tests.state.streams import saved, visits
from tests.support.cli import Service
from tests.support.docs import DOCS, assert_prints_what_it_shows
from tests.support.programs import eventually

WORDS = "--positive-label", "yes", "--negative-label", "no"


def spread(broker, rows, partitions):
    topic, start = broker.create_topic(f"t-{uuid.uuid4().hex}", partitions), hours_ago(1)
    send_timed(broker, topic, [(n % partitions, start + n, row) for n, row in enumerate(rows)])
    return topic


@pytest.mark.parametrize("good_in_100", [0, 1, 30])
def test_a_flood_halts_however_it_is_spread_and_the_corrected_command_learns_it_all_once(
    broker, cli, tmp_path, good_in_100
):
    rows = [
        row if n < 5000 or n % 100 < good_in_100 else row | {"label": "yes" if row["label"] else "no"}
        for n, row in enumerate(visits(9000))
    ]
    command = run(broker, spread(broker, rows, 12), tmp_path, "--stop-at-end")
    for _ in range(2):
        result = cli.run(*command)
        assert (result.code, "most as bad_label" in result.log) == (1, True)
    mended = cli.summary(*command, *WORDS)
    assert (mended["examples"], mended["rejected"], mended["skipped"]) == (9000, 0, 0)
    assert mended["label_rate"] == pytest.approx(sum(row["label"] for row in visits(9000)) / 9000)


def test_a_skip_that_is_left_in_place_does_not_follow_a_move(broker, cli, tmp_path):
    old, new = (spread(broker, visits(100, seed), 1) for seed in (1, 2))
    flags = "--stop-at-end", "--skip", "0:10-39"
    assert cli.summary(*run(broker, old, tmp_path, *flags))["examples"] == 70
    move = re.search(r"--move-from=\S+", cli.run(*run(broker, new, tmp_path, *flags)).log)[0]
    assert cli.summary(*run(broker, new, tmp_path, *flags, move))["examples"] == 170


def test_a_range_of_times_is_skipped_and_a_stretch_of_the_topic_is_evaluated(broker, cli, tmp_path):
    rows, start = visits(900), datetime.fromtimestamp(hours_ago(2) // 1000, UTC)
    topic = broker.create_topic(f"t-{uuid.uuid4().hex}", 3)
    send_timed(broker, topic, [(n % 3, 1000 * (start.timestamp() + n), row) for n, row in enumerate(rows)])
    first, last = ((start + timedelta(seconds=seconds)).isoformat() for seconds in (300, 500))
    _, *place = run(broker, topic, tmp_path / "state")
    learned = cli.summary("run", *place, "--stop-at-end", "--skip", f"{first}/{last}")
    assert learned["fingerprint"] == cli.fingerprint(saved(tmp_path / "a.json", rows[:300] + rows[500:]))
    on_topic = cli.summary("evaluate", *place, "--start-from", first, "--until", last)
    in_file = cli.summary("evaluate", saved(tmp_path / "b.json", rows[300:500]), *place[-2:])
    assert on_topic | {"skipped": 0} == in_file


def test_the_page_says_which_topic_is_missing(broker, name, tmp_path):
    with Service(*run(broker, name, tmp_path)) as worker:
        eventually(
            lambda: (
                f"Waiting for the topic {name}: topic {name} does not exist"
                in worker.get("/page/data.json")[1]
            )
        )


def test_the_runbook_s_trial_prints_what_it_shows(broker, tmp_path):
    assert_prints_what_it_shows(
        (DOCS / "runbook.md").read_text().replace("localhost:9092", broker.address), tmp_path
    )
