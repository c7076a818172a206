"""Where the CPU time of an example goes: on one worker's learning thread, and with shards."""

import os
import subprocess
import time
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.speed import contenders as who
from benchmarks.speed.lab import Data, Lab
from benchmarks.speed.serving import Server
from benchmarks.speed.timing import Failure
from tests.support.cli import command

_LONGEST_SECONDS = 600


class Cost(NamedTuple):
    """Microseconds of CPU for each example after the first quarter, by when all has been loaded."""

    learning_thread: float
    worker: float  # its whole process, which with shards is the driver
    total: float  # with all that it has started


@cache
def cost(lab: Lab, data: Data, shards: int, repeat: int) -> Cost:
    """Each repeat is run once, however many rows show a part of it."""
    with ExitStack() as stack:
        worker = Server(
            stack,
            command("run", *who.topic_flags(lab, data), "--state-dir", lab.fresh_state(), "--shards", shards),
        )
        first, last = (_once_it_has_learned(worker, count) for count in (data.count // 4, data.count))
    examples, *seconds = (last - first).tolist()
    return Cost(*(1e6 * each / examples for each in seconds))


def _once_it_has_learned(worker: Server, count: int) -> Any:
    deadline = time.monotonic() + _LONGEST_SECONDS
    while (examples := worker.metric("logitd_examples_total")) < count:
        if time.monotonic() > deadline:
            raise Failure(f"the worker never learned {count} examples")
        time.sleep(0.3)
    own = worker.process.pid
    total = sum(map(_cpu_seconds, _family(own)))
    return np.array([examples, worker.metric("logitd_learning_cpu_seconds_total"), _cpu_seconds(own), total])


def _family(process: int) -> list[int]:
    children = subprocess.run(["pgrep", "--parent", str(process)], capture_output=True).stdout.split()
    return [process, *(each for child in children for each in _family(int(child)))]


def _cpu_seconds(process: int) -> float:
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
