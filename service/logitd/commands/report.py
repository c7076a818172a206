"""A worker's progress and final summary, for the person who started it."""

import json
import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from logitd.commands.figures import format_value
from logitd.evaluate.quality import Quality
from logitd.run.worker import Worker

log = logging.getLogger(__name__)
BAR_SECONDS = 0.1
FIRST_LINE_SECONDS = 2.0
LINE_SECONDS = 60.0


def print_summary(summary: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(summary))
        return
    for name, value in summary.items():
        if value is not None and value != {}:
            print(f"{name.replace('_', ' '):<19}{format_value(value)}")


@contextmanager
def progress(worker: Worker) -> Iterator[Callable[[], None]]:
    """Gives a function to call between batches: it moves a bar for files on a terminal, or else logs."""
    if worker.source.kind != "files" or not sys.stderr.isatty():
        yield _every(FIRST_LINE_SECONDS, LINE_SECONDS, worker, lambda: log.info("%s", _status(worker)))
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = (BarColumn(20), TaskProgressColumn(), TextColumn("{task.description}"))
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)

        def move() -> None:
            share = worker.source.progress()
            bar.update(task, total=None if share is None else 1, completed=share, description=_status(worker))

        yield _every(BAR_SECONDS, BAR_SECONDS, worker, move)


def _every(shortest: float, longest: float, worker: Worker, show: Callable[[], None]) -> Callable[[], None]:
    """A function that calls `show` when there are new examples, ever less often as the run grows old."""
    started = time.monotonic()
    told = 0
    due = started + shortest

    def on_turn() -> None:
        nonlocal due, told
        if (now := time.monotonic()) >= due and worker.activity.examples > told:
            due = now + max(shortest, min((now - started) / 2, longest))
            told = worker.activity.examples
            show()

    return on_turn


def _status(worker: Worker) -> str:
    learning = worker.snapshot().learning
    assert learning
    recent = Quality(learning.recent)
    return (
        f"{learning.examples:,} examples, recent log loss {recent.log_loss or 0:.4f} "
        f"(base rate {recent.base_rate_log_loss or 0:.4f})"
    )
