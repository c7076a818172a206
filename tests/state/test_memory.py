"""Memory is bounded, whatever the stream brings."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.support.cli import Service, summary
from tests.use.models import post

BLOCK = 1_000_000


def mostly_new(number):
    """One id in 16 has come before, since a field whose ids never come again gets no more columns."""
    return number if number % 16 else number - 999


def ever_new_ids(block):
    ids = range(block * BLOCK, (block + 1) * BLOCK)
    return "".join(
        f'{{"label":{int(i % 7 == 0)},"day":"d{i % 7}","user":"u{mostly_new(i)}","at":{i}}}\n' for i in ids
    ).encode()


@pytest.mark.soak
def test_memory_is_flat_over_fifty_million_examples_with_ever_new_ids(tmp_path):
    settings = ["--state-dir", tmp_path, "--checkpoint-interval", 2, "--max-features", 1_000_000]
    with Service("train", "-", *settings, stdin=subprocess.PIPE) as worker:
        resident = []
        for block in range(50):
            worker.process.stdin.write(ever_new_ids(block))
            worker.process.stdin.flush()
            worker.wait_for_examples((block + 1) * BLOCK)
            resident.append(worker.metric("process_resident_memory_bytes"))
        assert worker.metric("logitd_dropped_features") > 20 * BLOCK  # the table has turned over many times
    print("resident MB:", [round(size / 1e6) for size in resident])
    assert np.median(resident[-15:]) < 1.1 * np.median(resident[5:20])


@pytest.mark.soak
def test_a_replica_swaps_full_default_tables_in_under_600_mb(tmp_path):
    ids = (
        ",".join(f'"id{field}":"u{mostly_new(row):08d}"' for field in range(4)) for row in range(1_118_000)
    )
    examples = "".join(f'{{"label":{row % 2},{fields}}}\n' for row, fields in enumerate(ids))
    settings = ["--state-dir", tmp_path, "--checkpoint-interval", 3600, "--max-crosses", 0]
    learned = summary("train", "-", *settings, input=examples)
    assert learned["features"] > 0.999 * 2**22
    (first,) = tmp_path.glob("*.logitd")
    for numbers in ([1], [1, 2, 3]):  # the first replica may have to compile
        with Service("serve", "--state-dir", tmp_path) as replica:
            for number in numbers:
                if number > 1:
                    os.link(first, tmp_path / first.name.replace("000001", f"{number:06d}"))
                replica.wait_for_log(f"Serving checkpoint {number},")
                assert post(replica, {"id0": "u00000005"}, "?explain")[1]["contributions"]
            status = Path(f"/proc/{replica.process.pid}/status").read_text()
    peak = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6
    print(f"peak: {peak:.0f} MB")
    assert peak < 600
