"""A run over a topic that went wrong does not use up its data."""

import re
import uuid

import pytest

from tests.kafka.clients import hours_ago, run, send_timed
from tests.state.streams import visits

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
