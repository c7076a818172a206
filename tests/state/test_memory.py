"""Memory is bounded, whatever the stream brings."""

import subprocess

import numpy as np
import pytest

from tests.support.cli import Service

BLOCK = 1_000_000


def ever_new_ids(block):
    ids = np.arange(block * BLOCK, (block + 1) * BLOCK).tolist()
    return "".join(
        f'{{"label":{int(i % 7 == 0)},"day":"d{i % 7}","user":"u{i}","at":{i}}}\n' for i in ids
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
    print("resident MB:", [round(size / 1e6) for size in resident])
    assert np.median(resident[-15:]) < 1.1 * np.median(resident[5:20])
