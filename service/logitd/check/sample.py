"""The messages that a check looks at, kept by file."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from logitd.decode.batches import Batch
from logitd.decode.decoder import Decoder
from logitd.decode.patterns import Name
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
    """The first messages of one file or topic, in order, less those that the settings skip."""

    def __init__(self, syntax: Syntax) -> None:
        self.syntax = syntax
        self.texts: list[bytes] = []
        self.joined_labels: list[float] = []  # beside the texts, where labels come from another topic
        self.bytes = 0
        self.outcomes: Counter[Outcome] = Counter()
        self.hints: dict[str, str] = {}  # for each reason of a rejection

    def is_full(self, size: SampleSize) -> bool:
        return (
            self.outcomes.total() - self.outcomes[Outcome.SKIPPED] >= size.messages
            or self.bytes >= size.bytes
        )

    def take(self, batch: Batch, size: SampleSize) -> None:
        """Keep as many of the batch's messages as fit in `size`."""
        messages = batch.messages.as_text()
        self.hints |= batch.hints()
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
        if messages.labeller:
            labels = np.zeros(len(batch.outcomes))
            labels[batch.example_indices - batch.first] = batch.examples.labels[: len(batch.example_indices)]
            self.joined_labels += labels[kept[:fitting]].tolist()
        for outcome, count in Counter(batch.outcomes[kept[:fitting]].tolist()).items():
            self.outcomes[Outcome(outcome)] += count

    def messages(self) -> Messages:
        """The kept messages, ready to be decoded again."""
        messages = run_of_texts(self.texts, self.syntax)
        labels = np.array(self.joined_labels)
        return replace(messages, labeller=lambda indices, _: labels[indices]) if len(labels) else messages


class MessageSample:
    """A sample of each file, or one of a topic. Iterating gives those that are not empty."""

    def __init__(self, size: SampleSize, join_on: str | None = None) -> None:
        self.size = size
        self.join_on = join_on
        self.unmatched_names: list[Name] = []  # these two take in the skipped messages
        self.field_paths: list[str] = []
        self._partitions: dict[tuple[str, ...], PartitionSample] = {}

    def note_fields(self, decoder: Decoder) -> None:
        """Keep what the decoder that took the sample has seen."""
        self.unmatched_names = decoder.unmatched_names()
        self.field_paths = decoder.field_paths()

    def __iter__(self) -> Iterator[PartitionSample]:
        return (partition for partition in self._partitions.values() if partition.texts)

    def partition_of(self, messages: Messages) -> PartitionSample:
        """The sample that these messages belong to. A topic's partitions come merged, and share one."""
        file = messages.partitions[0]
        key = (file.origin, file.name) if messages.stamps is None else ()
        return self._partitions.setdefault(key, PartitionSample(messages.syntax))

    @property
    def outcomes(self) -> Counter[Outcome]:
        return sum((partition.outcomes for partition in self._partitions.values()), Counter())

    @property
    def hints(self) -> dict[str, str]:
        return {reason: hint for each in self._partitions.values() for reason, hint in each.hints.items()}
