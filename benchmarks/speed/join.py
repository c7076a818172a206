"""The built-in stream as two topics, beside the same stream with its labels in one."""

from contextlib import ExitStack
from functools import cache
from typing import Any

from benchmarks.speed import contenders as who
from benchmarks.speed.lab import FEW, Lab
from benchmarks.speed.timing import Contender, Timing, timed
from logitd.sources.demo_events import HISTORY_STEP_MS
from tests.support.cli import command

EXAMPLES, WINDOW_EXAMPLES = 20_000_000, 5_000_000


def contenders(lab: Lab, _: ExitStack) -> tuple[Contender, ...]:
    return _contender(lab, "logitd", joined=True), _contender(lab, "logitd, joined beforehand", joined=False)


@cache
def filled(lab: Lab, count: int, joined: bool) -> list[Any]:
    """The flags that read topics of so many examples."""
    flags = ["--bootstrap-servers", lab.broker.address, "--topic", lab.empty_topic()]
    if joined:
        window = f"{lab.scaled(WINDOW_EXAMPLES) * HISTORY_STEP_MS}ms"
        flags += ["--label-topic", lab.empty_topic(), "--join-on", "id", "--label-window", window]
    timed(command("produce", *flags, "--examples", count, "--rate", 0))
    return flags


def _contender(lab: Lab, name: str, joined: bool) -> Contender:
    def run(flags: list[Any]) -> Timing:
        return who.learn("run", *flags, "--state-dir", lab.fresh_state(), "--stop-at-end")

    count = lab.scaled(EXAMPLES)
    whole, few = filled(lab, count, joined), filled(lab, FEW, joined)
    return Contender(name, count, lambda: run(whole), lambda: run(few), name)
