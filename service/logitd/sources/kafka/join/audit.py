"""Telling labels that came too late from those that name no example.

That takes a memory of examples, which the join does without. So both are counted in a sample: all the examples and
labels whose ids fall in a share of the keys. The share is halved whenever the sample outgrows its limit.
"""

import time

import numpy as np

from logitd.compiled.jit import Array
from logitd.join_counts import JoinCounts
from logitd.sources.kafka.join.label_table import EARLY_MS

SAMPLE_SIZE = 2**17
_ID, _TIME, _POSITIVE = range(3)  # the rows of a sample; labels have the first two
_HOUR_MS = 3_600_000
_SECONDS_BETWEEN = 1.0


class LabelAudit:
    """Counts the late and the unmatched labels."""

    def __init__(self, counts: JoinCounts, window: int) -> None:
        self.horizon = max(4 * window, window + _HOUR_MS)  # a label that is later still counts as unmatched
        self.counted_from: int | None = None  # an earlier label may be for an example that we never saw
        self._counts = counts
        self._stride = 1  # one id in so many is sampled
        self._examples = [np.zeros((3, 0), np.int64)]
        self._labels = [np.zeros((2, 0), np.int64)]
        self._size = 0
        self._settled_at = 0.0

    def add_examples(self, ids: Array, times: Array, positive: Array) -> None:
        self._add(self._examples, ids.view(np.int64), times, positive)

    def add_labels(self, ids: Array, times: Array) -> None:
        self._add(self._labels, ids.view(np.int64), times)

    def settle_if_due(self, frontier: int) -> None:
        if self._size > 2 * SAMPLE_SIZE or time.monotonic() - self._settled_at > _SECONDS_BETWEEN:
            self.settle(frontier)

    def settle(self, frontier: int) -> None:
        """Count the labels whose fate is known, given that the examples before `frontier` have all been added."""
        examples = np.concatenate(self._examples, axis=1)
        examples = examples[:, np.argsort(examples[_ID], kind="stable")]
        labels = self._without_known(np.concatenate(self._labels, axis=1), examples)
        is_past = labels[_TIME] + EARLY_MS < frontier
        if self.counted_from is not None:
            unmatched = labels[_ID, is_past & (labels[_TIME] >= self.counted_from)]
            self._counts.unmatched += self._stride * len(np.unique(unmatched))
        labels = labels[:, ~is_past]
        examples = examples[:, examples[_TIME] >= frontier - self.horizon]
        while examples.shape[1] + labels.shape[1] > SAMPLE_SIZE and self._stride < 2**40:
            self._stride *= 2
            examples, labels = (rows[:, self._is_sampled(rows[_ID])] for rows in (examples, labels))
        self._examples, self._labels = [examples], [labels]
        self._size = examples.shape[1] + labels.shape[1]
        self._settled_at = time.monotonic()

    def _without_known(self, labels: Array, examples: Array) -> Array:
        """Count the labels of negative examples as late, and return those that name no example yet."""
        if not examples.shape[1]:
            return labels
        named = examples[_ID].searchsorted(labels[_ID], "right") - 1  # the latest with that id, if any has it
        delays = labels[_TIME] - examples[_TIME, named]
        is_known = (examples[_ID, named] == labels[_ID]) & (delays >= -EARLY_MS) & (delays <= self.horizon)
        (late,) = (is_known & (examples[_POSITIVE, named] == 0)).nonzero()
        late = late[np.unique(named[late], return_index=True)[1]]
        self._counts.late.add(delays[late], self._stride)
        examples[_POSITIVE, named[late]] = 1  # so that a repeat is not counted again
        return labels[:, ~is_known]

    def _add(self, sample: list[Array], ids: Array, *others: Array) -> None:
        (chosen,) = self._is_sampled(ids).nonzero()
        sample.append(np.stack([row[chosen] for row in (ids, *others)]))
        self._size += sample[-1].shape[1]

    def _is_sampled(self, ids: Array) -> Array:
        is_sampled: Array = ids & (self._stride - 1) == 0
        return is_sampled
