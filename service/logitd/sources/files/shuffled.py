"""Files whose messages are learned in one random order. They are held in memory for that."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from threading import Event

import numpy as np

from logitd.compiled.jit import Array
from logitd.faults import Refusal
from logitd.messages import Messages, Partition, Position
from logitd.settings.model import Settings
from logitd.sources.files.source import FileSource


class ShuffledSource(FileSource):
    """No cursor can tell how far a shuffled file has been read. So it is learned whole, or not at all."""

    is_atomic = True

    def __init__(self, settings: Settings, paths: list[str]) -> None:
        super().__init__(settings, paths)
        self._seed = settings.seed

    def read(self, position: Position, stop: Event) -> Iterator[Messages]:
        whole = concatenated(super().read(position, stop))
        if len(whole.offsets) and not stop.is_set():
            yield _in_order(whole, np.random.default_rng(self._seed).permutation(len(whole.offsets)))
            yield _in_order(whole, np.arange(0))


def concatenated(runs: Iterable[Messages]) -> Messages:
    """All the messages of files as one run of text. Its partitions have their last cursors."""
    data = bytearray()
    rows = [np.zeros((4, 0), np.int64)]
    partitions: dict[str, tuple[int, Partition]] = {}
    refused: dict[int, str] = {}
    syntaxes = set()
    count = 0
    for run in runs:
        (partition,) = run.partitions
        owner = partitions.get(partition.name, (len(partitions),))[0]
        partitions[partition.name] = owner, partition
        if len(run.offsets):
            run = run.as_text()
            rows.append(
                np.stack([run.starts + len(data), run.ends + len(data), run.offsets, run.owners + owner])
            )
            refused |= {count + index: reason for index, reason in run.refused.items()}
            count += len(run.offsets)
            data += run.data.data
            syntaxes.add(run.syntax)
    if len(syntaxes) > 1:
        raise Refusal("shuffling cannot mix Vowpal Wabbit or LIBSVM files with files of another format")
    starts, ends, offsets, owners = np.concatenate(rows, axis=1)
    last = tuple(partition for _, partition in partitions.values())
    text = np.frombuffer(data, np.uint8)
    return Messages(text, starts, ends, offsets, owners, last, next(iter(syntaxes), "json"), refused)


def _in_order(messages: Messages, order: Array) -> Messages:
    is_refused = np.isin(order, list(messages.refused))
    refused = {int(index): messages.refused[order[index]] for index in np.flatnonzero(is_refused)}
    rows = {name: getattr(messages, name)[order] for name in ("starts", "ends", "offsets", "owners")}
    return replace(messages, refused=refused, **rows)
