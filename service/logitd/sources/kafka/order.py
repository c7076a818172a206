"""The keys by which the records of several partitions are put in one order.

A key is a complex number, because numpy compares those by their real parts and then by their imaginary ones.
The real part is the record's time. The imaginary part spreads records of equal time evenly among each other, at
each partition's own pace: a topic keyed by label would otherwise come as a run of each label for every tick.
"""

import math
import time

import numpy as np

from logitd.compiled.jit import Array, at, kernel
from logitd.messages import Cursor
from logitd.sources.kafka.records.records import TIES, TIME
from logitd.sources.kafka.records.runs import Run

Key = tuple[float, float]  # a single key, in a form that Python can compare
BEFORE_ALL, AFTER_ALL = (-math.inf, 0.0), (math.inf, 0.0)
CLOCK_SLACK_MS = 60_000  # a time that jumps further than this into the future comes from a wrong clock


def now_ms() -> int:
    return time.time_ns() // 10**6


def stamp(run: Run, before: Cursor, ends_partition: bool) -> Run:
    """Count the ties among the records that follow `before`, and replace the times that cannot be true.

    Such a record takes the time of the one before it. At the partition's end it has just come, and takes ours.
    """
    columns = run.records.columns
    if not len(run.records):
        return run._replace(after=run.after._replace(time=before.time, ties=before.ties))
    now = now_ms()
    true_until = _stamp(columns[TIME], columns[TIES], before.time, before.ties, now)
    if ends_partition:
        columns[TIME, true_until:] = now
    return run._replace(after=run.after._replace(time=int(columns[TIME, -1]), ties=int(columns[TIES, -1])))


def sort_keys(run: Run, partition_length: int, at_least: Key) -> Array:
    """Keys that never fall, since a record cannot overtake the one before it in its partition."""
    columns = run.records.columns
    keys = columns[TIME] + (columns[TIES] - 0.5) * (1j / max(1, partition_length))
    keys[:1] = np.maximum(keys[:1], complex(*at_least))
    return np.maximum.accumulate(keys)


def key_at(keys: Array, index: int) -> Key:
    key = complex(keys[index])
    return key.real, key.imag


@kernel
def _stamp(times: Array, ties: Array, previous: int, count: int, now: int) -> int:
    """Returns the index after the last record whose time is not in the future."""
    true_until = 0
    for index in range(len(times)):
        given = times[at(index)]
        is_ahead = given > max(now, previous) + CLOCK_SLACK_MS
        moment = previous if is_ahead or given < 0 else given
        count = count + 1 if moment == previous else 1
        times[at(index)] = previous = moment
        ties[at(index)] = count
        true_until = true_until if is_ahead else index + 1
    return true_until
