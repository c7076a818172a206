"""The messages that a check looks at, kept by partition."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from logitd.decode.batches import Batch
from logitd.messages import Messages, Syntax, run_of_texts
from logitd.outcomes import Outcome


class SampleSize(NamedTuple):
    """The limits of a sample; whichever is reached first ends it."""

    messages: int
    bytes: int
    features: int

    def share(self, parts: int) -> "SampleSize":
        """The limits of one of `parts` equal parts."""
        return SampleSize(*(max(1, whole // max(1, parts)) for whole in self))


class PartitionSample:
    """The first messages of one file or partition, in order, less those that the settings skip."""

    def __init__(self, syntax: Syntax) -> None:
        self.syntax = syntax
        self.texts: list[bytes] = []
        self.bytes = 0
        self.outcomes: Counter[Outcome] = Counter()

    def is_full(self, size: SampleSize) -> bool:
        return (
            self.outcomes.total() - self.outcomes[Outcome.SKIPPED] >= size.messages
            or self.bytes >= size.bytes
        )

    def take(self, batch: Batch, size: SampleSize) -> None:
        """Keep as many of the batch's messages as fit in `size`."""
        messages = batch.messages.as_text()
        kept = np.flatnonzero(batch.outcomes != Outcome.SKIPPED)
        self.outcomes[Outcome.SKIPPED] += len(batch.outcomes) - len(kept)
        room = size.messages - self.outcomes.total() + self.outcomes[Outcome.SKIPPED]
        kept = kept[: max(0, room)]
        starts, ends = messages.starts[batch.first + kept], messages.ends[batch.first + kept]
        fitting = int(np.searchsorted(np.cumsum(ends - starts), size.bytes - self.bytes)) + 1
        data = messages.data.data
        for start, end in zip(starts[:fitting].tolist(), ends[:fitting].tolist(), strict=True):
            self.texts.append(bytes(data[start:end]))
            self.bytes += end - start
        for outcome, count in Counter(batch.outcomes[kept[:fitting]].tolist()).items():
            self.outcomes[Outcome(outcome)] += count

    def messages(self) -> Messages:
        """The kept messages, ready to be decoded again."""
        return run_of_texts(self.texts, self.syntax)


class MessageSample:
    """A sample of each file or partition. Iterating gives those that are not empty."""

    def __init__(self, size: SampleSize) -> None:
        self.size = size
        self._partitions: dict[tuple[str, str], PartitionSample] = {}

    def __iter__(self) -> Iterator[PartitionSample]:
        return (partition for partition in self._partitions.values() if partition.texts)

    def partition_of(self, messages: Messages) -> PartitionSample:
        """The sample of the partition that these messages come from."""
        return self._partitions.setdefault(
            (messages.origin, messages.partition), PartitionSample(messages.syntax)
        )

    @property
    def outcomes(self) -> Counter[Outcome]:
        return sum((partition.outcomes for partition in self._partitions.values()), Counter())
