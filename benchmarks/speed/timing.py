"""Timing several contenders in turn."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple


class Failure(Exception):
    """A contender crashed, or did not do all its work."""


class Timing(NamedTuple):
    examples: int
    seconds: float
    log_loss: float | None = None


@dataclass(frozen=True, eq=False)
class Contender:
    name: str
    examples: int  # that a run must report
    run: Callable[[], Timing]
    # The same command on a few examples, unless `run` leaves start-up out itself. Equal keys share a warm-up.
    start_up: Callable[[], Timing] | None = None
    start_up_key: Hashable = None


class Spread(NamedTuple):
    median: float
    low: float
    high: float

    @classmethod
    def of(cls, values: Sequence[float]) -> "Spread":
        return cls(statistics.median(values), min(values), max(values))


class Rate(NamedTuple):
    examples_a_second: Spread | None  # None if a run was too short to tell from its start-up
    examples: int  # losses compare only where these are equal
    log_loss: float | None
    start_up: float | None


class Stopwatch:
    def __init__(self, repeats: int) -> None:
        self._repeats = repeats
        self._warmed: set[Hashable] = set()

    def rates(self, contenders: Sequence[Contender]) -> dict[Contender, Rate]:
        """Start-up is timed beside each run, since a shared machine's speed drifts."""
        for contender in contenders:
            if contender.start_up and contender.start_up_key not in self._warmed:
                contender.start_up()  # compiles, and fills the disk cache
                self._warmed.add(contender.start_up_key)
        os.sync()  # or writing the inputs to disk would compete
        runs: dict[Contender, list[Timing]] = {contender: [] for contender in contenders}
        start_ups: dict[Contender, list[Timing]] = {contender: [] for contender in contenders}
        for _ in range(self._repeats):
            for contender in contenders:
                start_ups[contender] += [contender.start_up()] if contender.start_up else []
                runs[contender].append(timing := contender.run())
                if timing.examples != contender.examples:
                    raise Failure(f"{contender.name} did {timing.examples} of {contender.examples} examples")
        return {each: steady_rate(runs[each], start_ups[each]) for each in runs}


def steady_rate(runs: Sequence[Timing], start_ups: Sequence[Timing]) -> Rate:
    examples, _, log_loss = runs[0]
    start_up = statistics.median(timing.seconds for timing in start_ups) if start_ups else 0.0
    more = examples - (start_ups[0].examples if start_ups else 0)
    seconds = [run.seconds - start_up for run in runs]
    rates = Spread.of([more / each for each in seconds]) if min(seconds) > start_up / 10 else None
    return Rate(rates, examples, log_loss, start_up or None)


def timed(command: Sequence[Any], status: int = 0, **options: Any) -> tuple[float, Any]:
    """The seconds that a command takes, and its completed process."""
    words, started = [str(word) for word in command], time.perf_counter()
    done = subprocess.run(words, **{"stdout": subprocess.PIPE, **options}, stderr=subprocess.PIPE, text=True)
    if done.returncode != status:
        raise Failure(f"{' '.join(words)} ended with {done.returncode}: {done.stderr[-1000:]}")
    return time.perf_counter() - started, done
