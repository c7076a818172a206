"""One shard, as Ray runs it. It holds nothing that the driver could not give it again."""

import logging
import socket
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.metadata import version
from logging.handlers import QueueHandler
from queue import SimpleQueue

import numpy as np

from logitd import process, threads
from logitd.checkpoint.contents import Ledger, Streak
from logitd.compiled.arrays import State
from logitd.compiled.jit import Array
from logitd.decode.batches import Batch
from logitd.faults import Halt, Refusal
from logitd.join_counts import JoinCounts
from logitd.messages import Cursor, Position
from logitd.observe import logs
from logitd.outcomes import Outcome
from logitd.run.streaks import follow
from logitd.settings.model import Settings
from logitd.shards.model_copy import Changes, ModelCopy, Update
from logitd.shards.parcels import Parcel, parcel_of
from logitd.shards.reader import ShardReader
from logitd.shards.rounds import Order, Standing, Stretch
from logitd.sources.protocol import Source

_NOWHERE = Standing(0, None, 0)


@dataclass
class Learned:
    """The stretch that a shard has learned."""

    changes: Changes | None = None
    cursors: dict[str, Cursor] = field(default_factory=dict)
    rejected: list[Parcel] = field(default_factory=list)
    skipped: int = 0
    filtered: int = 0  # those of the skipped that were not empty


@dataclass
class Report:
    """A shard's answer to an order."""

    learned: Learned = field(default_factory=Learned)
    held: list[Parcel] = field(default_factory=list)
    position: Position = field(default_factory=Position)  # after those
    standing: Standing = _NOWHERE
    is_at_end: bool = False
    fault: Halt | Refusal | None = None
    # The rest is for the driver's checks, metrics and log.
    matched_names: Array | None = None
    skips: tuple[dict[str, str], set[str]] = field(default_factory=lambda: ({}, set()))
    trouble: str | None = None
    is_ready: bool = False
    end_offsets: dict[str, int] = field(default_factory=dict)
    compacted: int | None = None
    join: JoinCounts | None = None
    progress: float | None = None
    logs: list[logging.LogRecord] = field(default_factory=list)


class Shard:
    """After a crash, Ray makes a new one, which answers None until it is started again."""

    _copy: ModelCopy

    def __init__(self) -> None:
        self._reader: ShardReader | None = None
        self._logs: SimpleQueue[logging.LogRecord] = SimpleQueue()

    def prepare(self) -> tuple[str, str]:
        """Set up its process, and return the name of its machine and its version of logitd."""
        process.tune()
        handler = QueueHandler(self._logs)
        handler.setFormatter(logging.Formatter())  # the bare message, for the driver to format
        logs.send_to(handler)
        return socket.gethostname(), version("logitd")

    def start(
        self, settings: Settings, source: Callable[[], Source], ledger: Ledger, neighbours: int
    ) -> Refusal | None:
        """Read from the ledger's position on. `neighbours` is how many shards share this machine."""
        threads.share_cpus(neighbours)
        if self._reader:
            self._reader.close()
        self._reader = None
        self._settings = settings
        try:
            self._source = source()
        except Refusal as refusal:
            return refusal
        self._reader = ShardReader(settings, self._source, ledger)
        return None

    def do_round(self, order: Order, model: State | Update | None) -> Report | None:
        """`model` is the whole of it, or what has changed since it was last given."""
        if not (reader := self._reader):
            return None
        if isinstance(model, Update):
            self._copy.catch_up(model)
        elif model:
            self._copy = ModelCopy(self._settings, model)
        report = Report()
        try:
            if order.learn.most:
                self._copy.set_share(order.share)
                self._learn(reader, order.learn, report.learned)
            report.held += (_held(part, first) for part, first in reader.take(order.hold))
            report.standing = reader.standing()
        except (Halt, Refusal) as fault:
            report.fault = fault
        if order.learn.most:
            report.learned.changes = self._copy.changes()
        self._describe(reader, report)
        return report

    def _learn(self, reader: ShardReader, stretch: Stretch, learned: Learned) -> None:
        """It stops before what may be a flood of rejections, which is for the driver to judge."""
        for part, first in reader.take(stretch):
            count = len(part.outcomes) - int(np.count_nonzero(part.outcomes))
            (rejected,) = (part.outcomes > Outcome.SKIPPED).nonzero()
            if len(rejected) and may_begin_flood(part.outcomes):
                return
            self._copy.learn(part.examples, first, first + count)
            learned.cursors |= part.cursors
            if count < len(part.outcomes):
                learned.skipped += int(np.count_nonzero(part.new_outcomes == Outcome.SKIPPED))
                learned.filtered += part.filtered
                learned.rejected += [parcel_of(part, rejected)] if len(rejected) else []

    def _describe(self, reader: ShardReader, report: Report) -> None:
        source = self._source
        report.position, report.is_at_end = reader.position, reader.is_at_end
        report.matched_names, report.skips = reader.decoder.matched, reader.skipper.findings()
        report.is_ready, report.trouble = source.ready() or reader.is_at_end, source.trouble()
        report.end_offsets, report.compacted = source.end_offsets(), source.compacted()
        report.join, report.progress = source.join_counts(), source.progress()
        report.logs = [self._logs.get() for _ in range(self._logs.qsize())]


def may_begin_flood(outcomes: Array) -> bool:
    """Whether they hold a flood, or end in a stretch with more rejections than examples."""
    return follow(Streak(), outcomes).excess > 0


def _held(part: Batch, first: int) -> Parcel:
    labels = None
    if part.messages.labeller:
        is_example = part.outcomes == Outcome.EXAMPLE
        labels = np.zeros(len(is_example))
        labels[is_example] = part.examples.labels[first : first + np.count_nonzero(is_example)]
    return parcel_of(part, np.arange(len(part.outcomes)), labels)
