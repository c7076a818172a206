"""--label-guard: a broken label feed teaches any model, the best one too, that nothing is positive.

Labels are counted in blocks, each long enough for its rate to be sure. A block is compared with the fading sum
of those before the last; the last is left out because a shift may have begun in it.
"""

import math

import numpy as np

from logitd.checkpoint.contents import LabelBlock
from logitd.decode.batches import Batch
from logitd.faults import Halt
from logitd.messages import Position
from logitd.sources.skips import skip_flag

SHIFT = 7.0  # less than ten, so that noise does not hide a tenfold shift
RARE_LABELS = 200  # a block ends at so many of the rarer label, or where so many were expected
FIRST_RARE_LABELS = 50
SHORTEST = 500
FADE = 0.9


class LabelShift(Halt):
    """The label rate has shifted some time after the model had learned `examples_before` examples."""

    def __init__(self, former: float, present: float, suspect: LabelBlock, stops: dict[str, int]) -> None:
        """`stops` has the offset after the last suspect message, by partition."""
        firsts = {name: suspect.offsets.get(name, 0) for name in stops}
        ranges = {name: (firsts[name], stop - 1) for name, stop in stops.items() if stop > firsts[name]}
        super().__init__(
            "label_shift",
            f"the share of positive labels went from {former:.3%} to {present:.3%}. If the labels are right, "
            "restart without --label-guard. If they are wrong, this passes over the shift until now: "
            + skip_flag(ranges),
        )
        self.examples_before = suspect.start


def watch_labels(
    blocks: list[LabelBlock], batch: Batch, position: Position, seen: int, ends: dict[str, int]
) -> None:
    """Count a batch before it is learned. `blocks` holds up to three: the past, the last block, the open one.

    `ends` has the end of each partition, as far as that is known.
    """
    indices = batch.example_indices
    labels = batch.examples.labels[: len(indices)]
    first = 0
    while first < len(labels):
        if not blocks:
            blocks.append(LabelBlock())
        block = blocks[-1]
        if not block.examples:
            block.start = seen + first
            block.offsets = _offsets_at(batch, int(indices[first]), position)
        positives = block.positives + np.cumsum(labels[first:])
        examples = block.examples + np.arange(1, len(positives) + 1)
        rare_labels, length = _block_size(blocks)
        enough = (np.minimum(positives, examples - positives) >= rare_labels) | (examples >= length)
        stops = np.flatnonzero(enough & (examples >= SHORTEST))
        last = int(stops[0]) if len(stops) else len(examples) - 1
        block.positives, block.examples = float(positives[last]), float(examples[last])
        if len(stops):
            if rates := _shifted_rates(blocks):
                read = {name: cursor.offset for name, cursor in (position.cursors | batch.cursors).items()}
                raise LabelShift(*rates, blocks[1], read | ends)
            _close(blocks)
        first += last + 1


def _offsets_at(batch: Batch, index: int, position: Position) -> dict[str, int]:
    """Each partition's next offset, when the run's message of this index is next."""
    messages = batch.messages
    cursors = position.cursors | messages.cursors_after(batch.first, index)
    offsets = {name: cursor.offset for name, cursor in cursors.items()}
    return offsets | {messages.partition_of(index).name: int(messages.offsets[index])}


def _block_size(blocks: list[LabelBlock]) -> tuple[int, float]:
    if len(blocks) == 1:
        return FIRST_RARE_LABELS, math.inf
    return RARE_LABELS, RARE_LABELS / min(_rate(blocks[0]), 1 - _rate(blocks[0]))


def _shifted_rates(blocks: list[LabelBlock]) -> tuple[float, float] | None:
    former = _rate(blocks[0])
    present = _rate(blocks[-1])
    pairs = (former, present), (1 - former, 1 - present)
    is_steady = all(before / SHIFT <= now <= before * SHIFT for before, now in pairs)
    return None if is_steady else (former, present)


def _close(blocks: list[LabelBlock]) -> None:
    past = blocks[0]
    if len(blocks) == 3:
        last = blocks.pop(1)
        past.positives, past.examples = (
            FADE * past.positives + last.positives,
            FADE * past.examples + last.examples,
        )
    blocks.append(LabelBlock())


def _rate(block: LabelBlock) -> float:
    return block.positives / block.examples
