"""How many threads fetch, unpack and decode, and cutting a piece of work among them."""

import functools
import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

Result = TypeVar("Result")
MOST_HELPERS = 16  # more could not keep one learning thread any busier
_CGROUP = Path("/sys/fs/cgroup")
_QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])  # of versions 2 and 1
_sharers = 1


def share_cpus(processes: int) -> None:
    """Say that so many processes, this one included, divide this machine's CPUs among them."""
    global _sharers
    _sharers = processes


def helpers() -> int:
    """The threads for work that holds no model state: one for each CPU but the learning thread's."""
    return max(1, min(usable_cpus() // _sharers - 1, MOST_HELPERS))


@functools.cache
def usable_cpus(cgroup: Path = _CGROUP) -> int:
    """Those that the process may run on, or its container's quota if that is less."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in _QUOTA_FILES:
        with suppress(OSError, ValueError):  # with no limit, the quota is "max" or -1
            quota, period = (int(word) for name in files for word in (cgroup / name).read_text().split())
            count = min(count, math.ceil(quota / period)) if quota > 0 else count
    return count


class Splitter:
    """Gives each helper thread a stretch of some items, where the work on a stretch may stop short of its end."""

    def __init__(self) -> None:
        self._longest = math.inf  # a stretch that is likely to be done whole

    def first_results(self, work: Callable[[slice], tuple[Result, int]], count: int) -> list[Result]:
        """The results for the first of `count` items, in order. `work` also returns how many it has done."""
        length = max(1, int(min(-(-count // helpers()), self._longest)))
        stretches = [slice(start, min(start + length, count)) for start in range(0, count or 1, length)]
        first, *others = stretches[: helpers()]
        futures = [_pool().submit(work, stretch) for stretch in others]
        outcomes = [work(first), *(future.result() for future in futures)]
        results = []
        for stretch, (result, done) in zip(stretches, outcomes, strict=False):
            results.append(result)
            if done < stretch.stop - stretch.start:  # so what was done of the later ones is of no use
                self._longest = 0.9 * done if others else math.inf
                break
        else:
            self._longest *= 1.02
        return results


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MOST_HELPERS, "unpack")
