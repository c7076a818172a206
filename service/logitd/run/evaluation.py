"""Scoring labelled examples with fitted models, and learning nothing."""

import logging
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from logitd.compiled.jit import Array
from logitd.decode.batches import Batch, batches
from logitd.decode.decoder import Decoder
from logitd.decode.examples import Examples
from logitd.evaluate.comparison import mean_and_interval
from logitd.evaluate.quality import Quality, Scores
from logitd.evaluate.segments import MISSING, Segment, SegmentField, SegmentScores
from logitd.faults import Refusal
from logitd.model.model import Model
from logitd.model.recognition import FieldTally
from logitd.model.scorer import Scorer
from logitd.outcomes import HINTS, Outcome, commonest_cause
from logitd.settings.model import Settings

log = logging.getLogger(__name__)
SUREST = 1e-15  # a probability is kept so far from 0 and 1, so that its loss is finite


class _Candidate:
    """One model, which reads each message with its own settings."""

    def __init__(self, model: Model, join_on: str | None) -> None:
        self.model = model
        ignored = (*model.settings.ignore_fields, *filter(None, [join_on]))
        reading = model.settings.model_copy(update={"ignore_fields": ignored})
        self._decoder = Decoder.for_predicting(reading)
        self._decoded = Examples()
        self._scorer = Scorer()
        self.fields = FieldTally(model.names)

    def logits(self, examples: Examples) -> Array:
        self.fields.take(examples)
        probabilities = self._scorer.probabilities(self.model, examples).clip(SUREST, 1 - SUREST)
        return np.asarray(np.log(probabilities) - np.log1p(-probabilities))

    def logits_of(self, batch: Batch) -> Array:
        """For the examples of a batch that was read in another way. NaN for one that this model rejects."""
        logits = np.full(batch.examples.size, np.nan)
        for part in batches(self._decoder, batch.example_messages(), lambda: self._decoded):
            logits[part.example_indices] = self.logits(part.examples)
        return logits


class Evaluation:
    """The batches are read with `settings`, which are those of the first model unless the user gave others."""

    def __init__(self, settings: Settings, model: Model, rival: Model | None, join_on: str | None) -> None:
        self._model = _Candidate(model, join_on)
        self._rival = rival and _Candidate(rival, join_on)
        self._outcomes: Counter[Outcome] = Counter()
        self._hints = dict(HINTS)
        self._scores: list[Scores] = []
        self._rival_logits: list[Array] = []
        self._segment_scores: dict[SegmentField, list[Array]] = {
            SegmentField(field, settings): [] for field in settings.segment_by
        }

    def take(self, batch: Batch) -> None:
        counts = np.bincount(batch.outcomes).tolist()
        self._outcomes += Counter({Outcome(outcome): count for outcome, count in enumerate(counts)})
        self._hints |= batch.hints()
        examples = batch.examples
        if not examples.size:
            return
        logits = self._model.logits(examples)
        rival_logits = self._rival.logits_of(batch) if self._rival else logits
        (kept,) = (~np.isnan(logits + rival_logits)).nonzero()
        self._outcomes += Counter({Outcome.NUMBER_TOO_LARGE: len(logits) - len(kept)})
        scores = Scores(logits[kept], examples.labels[kept] > 0, examples.heads["weight"][1 + kept])
        self._scores.append(scores)
        if self._rival:
            self._rival_logits.append(rival_logits[kept])
        for field, parts in self._segment_scores.items():
            parts.append(field.scores(batch.example_messages(kept), scores))

    def result(self) -> dict[str, Any]:
        """As --json prints it. Refused if it would be of a small part of the input, or of no known field."""
        rejected = {
            outcome.reason: count for outcome, count in self._outcomes.items() if outcome > Outcome.SKIPPED
        }
        count = sum(len(scores.logits) for scores in self._scores)
        _check_enough(count, rejected, self._outcomes[Outcome.SKIPPED], self._hints)
        self._model.fields.check("the model")
        scores = Scores(*map(np.concatenate, zip(*self._scores, strict=True)))
        quality = Quality(scores)
        result: dict[str, Any] = {
            "model": self._model.model.identity._asdict(),
            "examples": count,
            "rejected": sum(rejected.values()),
            "rejected_by_reason": rejected,
            "skipped": self._outcomes[Outcome.SKIPPED],
            **_figures(quality),
        }
        if self._rival:
            self._rival.fields.check("the model of --against")
            rival = Quality(scores._replace(logits=np.concatenate(self._rival_logits)))
            mean, interval = mean_and_interval(quality.losses - rival.losses, scores.labels, scores.weights)
            against = {"model": self._rival.model.identity._asdict(), **_figures(rival)}
            result |= {"against": against, "difference": mean, "difference_interval": interval}
        if self._segment_scores:
            result["segments"] = [
                {
                    "field": each.field,
                    "value": each.value,
                    "examples": each.examples,
                    **_figures(each.quality),
                }
                for each in self._segments()
            ]
        return result

    def _segments(self) -> Iterable[Segment]:
        for field, parts in self._segment_scores.items():
            segments = SegmentScores(field.field, np.concatenate(parts), field.names).segments()
            if [each.value for each in segments] == [MISSING]:
                raise Refusal(f"--segment-by {field.field} matches no field; `logitd check` lists the fields")
            yield from segments


def _check_enough(examples: int, rejected: dict[str, int], skipped: int, hints: dict[str, str]) -> None:
    if rejected:
        text = f"{sum(rejected.values()):,} messages were rejected, {commonest_cause(rejected, hints)}"
        if sum(rejected.values()) > examples:
            raise Refusal(text)
        log.warning("%s", text)
    if not examples:
        advice = (
            f"all {skipped:,} messages were skipped; check --where and --until"
            if skipped
            else "the input is empty"
        )
        raise Refusal(f"there is no example to evaluate: {advice}")


def _figures(quality: Quality) -> dict[str, float | None]:
    names = ("label_rate", "log_loss", "base_rate_log_loss", "normalised_entropy", "roc_auc", "pr_auc")
    return {name: getattr(quality, name) for name in names} | {
        "calibration_ratio": quality.calibration,
        "calibration_z_score": quality.calibration_z_score,
    }
