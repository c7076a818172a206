"""What a worker watches in the examples that it learns: their fields, their segments and their label rate."""

import logging
import time
from contextlib import nullcontext

import numpy as np

from logitd.decode.batches import Batch
from logitd.decode.examples import Examples
from logitd.evaluate.quality import Scores
from logitd.evaluate.segments import RecentSegments, SegmentScores
from logitd.features.table import Unlocked
from logitd.observe.snapshot import FieldReading
from logitd.run.training import Training
from logitd.settings.model import Settings
from logitd.watch.fields import LearningFieldWatch

log = logging.getLogger(__name__)
EXAMPLES_BEFORE_WARNING = 1000  # of a segment field that no example has
LOG_SECONDS = 60.0  # between warnings of label shifts


class Monitor:
    """It learns each batch through its `Training`, under the same lock."""

    def __init__(self, settings: Settings, training: Training) -> None:
        self._training = training
        self._max_hold = settings.hold_seconds
        self._fields = LearningFieldWatch(training.ledger.fields, settings.hold_seconds)
        self._fields.take(Examples(), 0)  # so that no batch waits for compiling
        self._segments = [RecentSegments(field, settings) for field in settings.segment_by]
        self._unchecked = EXAMPLES_BEFORE_WARNING
        self._warned_at = -LOG_SECONDS

    def learn(self, batch: Batch, count: int, unlocked: Unlocked = nullcontext) -> None:
        """Learn the batch's first `count` examples."""
        parts: list[Scores] | None = [] if self._segments else None
        self._training.learn(batch.examples, count, scores=parts, unlocked=unlocked)
        self._fields.take(batch.examples, count)
        if parts:
            self._add_to_segments(batch, Scores(*map(np.concatenate, zip(*parts, strict=True))))
        self._follow_label_shift()

    def fields(self) -> list[FieldReading]:
        return self._fields.readings(self._training.effects_by_field())

    def segments(self) -> list[SegmentScores]:
        return [each.scores() for each in self._segments]

    def _add_to_segments(self, batch: Batch, scores: Scores) -> None:
        for each in self._segments:
            each.take(batch, scores, self._training.progress.labels.periods)
        if 0 < self._unchecked <= len(scores.logits):
            for found in self.segments():
                if not found.names:
                    log.warning(
                        "--segment-by %s matches no field", found.field, extra={"finding": "unmatched_name"}
                    )
        self._unchecked -= len(scores.logits)

    def _follow_label_shift(self) -> None:
        """Whether a shift has lasted goes by the clock, since a backlog brings an hour's examples in seconds."""
        labels, ledger = self._training.progress.labels, self._training.ledger
        shift = labels.shift
        if not shift:
            ledger.label_shift_since = None
        elif ledger.label_shift_since is None:
            ledger.label_shift_since = time.time()
            if time.monotonic() - self._warned_at >= LOG_SECONDS:
                self._warned_at = time.monotonic()
                log.warning(
                    "Replicas will hold back this model, since %s", shift, extra={"finding": "label_shift"}
                )
        elif time.time() - ledger.label_shift_since >= self._max_hold and labels.accept():
            log.info(
                "The share of positive labels has stayed at about %.3f%%, and is now taken as usual",
                100 * shift.recent,
            )
