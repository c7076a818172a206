"""The driver's view of a source that its shards read."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from logitd.join_counts import Delays, JoinCounts
from logitd.messages import Messages, Position
from logitd.shards.shard import Report
from logitd.sources.protocol import Rejection, Source


class ShardedSource(Source):
    """It tells what the shards last reported. Dead letters and commits go through `whole`, which reads nothing."""

    def __init__(self, whole: Source) -> None:
        self.whole = whole
        self.kind, self.join_on, self.topic, self.delay = whole.kind, whole.join_on, whole.topic, whole.delay
        self.reports: list[Report] = []  # none while the shards are starting

    def ready(self) -> bool:
        return bool(self.reports) and all(each.is_ready for each in self.reports)

    def trouble(self) -> str | None:
        if not self.reports:
            return self.whole.trouble() or "the shards are starting"
        return next((each.trouble for each in self.reports if each.trouble), None)

    def end_offsets(self) -> dict[str, int]:
        """No shard reports during a halt, so `whole` watches the ends too."""
        reported = {name: end for each in self.reports for name, end in each.end_offsets.items()}
        return reported | {
            name: max(end, reported.get(name, 0)) for name, end in self.whole.end_offsets().items()
        }

    def compacted(self) -> int | None:
        counts = [each.compacted for each in self.reports if each.compacted is not None]
        return sum(counts) if counts else None

    def progress(self) -> float | None:
        shares = [each.progress or 0.0 for each in self.reports]
        return sum(shares) / len(shares) if shares else 0.0

    def join_counts(self) -> JoinCounts | None:
        """Every shard reads all the labels, and takes those of the others' examples for unmatched."""
        if not (joins := [each.join for each in self.reports if each.join]):
            return self.whole.join_counts()
        furthest = max(joins, key=lambda join: join.read)
        found = sum(join.matched.total + join.late.total for join in joins)
        settled = min(join.unmatched + join.matched.total + join.late.total for join in joins)
        waits = [join.waiting_for for join in joins]
        return replace(
            furthest,
            matched=_summed([join.matched for join in joins]),
            late=_summed([join.late for join in joins]),
            unmatched=max(0, settled - found),
            skipped_examples=sum(join.skipped_examples for join in joins),
            waiting_for=next((reason for reason in ("labels", "window") if reason in waits), None),
        )

    def set_aside(self, messages: Messages, rejections: Sequence[Rejection]) -> None:
        self.whole.set_aside(messages, rejections)

    def before_checkpoint(self) -> None:
        self.whole.before_checkpoint()

    def after_checkpoint(self, position: Position) -> None:
        self.whole.after_checkpoint(position)

    def close(self) -> None:
        self.whole.close()


def _summed(delays: list[Delays]) -> Delays:
    return Delays(np.sum([each.counts for each in delays], axis=0), sum(each.seconds for each in delays))
