"""From a run of messages to the predictions that answer them."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from logitd.compiled.jit import Array
from logitd.decode.batches import Batch, batches
from logitd.decode.decoder import Decoder
from logitd.decode.examples import Examples
from logitd.http.answers import Served
from logitd.messages import Messages
from logitd.model.model import Model
from logitd.model.recognition import recognise, unknown_fields, unknown_text
from logitd.model.scorer import Scorer
from logitd.outcomes import Outcome
from logitd.score.kept_fields import KeptFields
from logitd.score.output import prediction_texts
from logitd.settings.model import ModelSettings
from logitd.sources.kafka.replies import Replies

_NO_KNOWN_FIELD = "it has no field that the model knows"


class Scored(NamedTuple):
    batch: Batch  # all of the run, with each message's outcome; its examples are not valid
    replies: Replies
    with_unknown_fields: int
    kept: Array  # for each field of --keep, whether a message had it


class Predictor:
    """Scores each run with the model of that moment, which `current` gives. For one thread."""

    def __init__(self, current: Callable[[], Served], keep: tuple[str, ...]) -> None:
        self._current = current
        self._keep = keep
        self._examples = Examples()
        self._scorer = Scorer()
        self._readings: tuple[ModelSettings, ...] = ()

    def score(self, messages: Messages) -> Scored:
        served = self._current()
        model = served.model_for(self._examples, True)
        self._read_by(served.readings)
        outcomes = self._decoders[0].initial_outcomes(messages)
        (unscored,) = (outcomes == Outcome.EXAMPLE).nonzero()
        probabilities = np.zeros(len(outcomes))
        has_unknown = np.zeros(len(outcomes), np.bool_)
        hints = []
        for decoder in self._decoders:  # a second one is for messages that lack the model's envelope
            rest = replace(
                messages, starts=messages.starts[unscored], ends=messages.ends[unscored], refused={}
            )
            for batch in batches(decoder, rest, lambda: self._examples):
                outcomes[unscored[batch.first :][: len(batch.outcomes)]] = batch.outcomes
                indices = unscored[batch.example_indices]
                probabilities[indices] = self._scorer.probabilities(model, batch.examples)
                has_known, has_unknown[indices] = recognise(model.names, batch.examples)
                if has_known.any() and served.watch:
                    served.watch.take(model, batch.examples, self._scorer)
                if not has_known.all():
                    outcomes[indices[~has_known]] = Outcome.NO_KNOWN_FIELD
                    hints.append(_hint(model, batch.examples, int(has_known.argmin())))
            (unscored,) = (outcomes == Outcome.NO_KNOWN_FIELD).nonzero()
        outcomes[np.isnan(probabilities)] = Outcome.NUMBER_TOO_LARGE
        messages = replace(messages, hints=dict.fromkeys(unscored.tolist(), max(hints, key=len, default="")))
        replies, kept = self._replies(messages, outcomes, probabilities, model)
        whole = Batch(messages, 0, outcomes, self._examples)
        return Scored(whole, replies, int(np.count_nonzero(has_unknown[replies.indices])), kept)

    def _read_by(self, readings: tuple[ModelSettings, ...]) -> None:
        if readings is not self._readings and readings != self._readings:
            self._decoders = [Decoder(each, each.textbook, labelled=False) for each in readings]
            self._kept_fields = KeptFields(self._keep, readings[0])
        self._readings = readings

    def _replies(
        self, messages: Messages, outcomes: Array, probabilities: Array, model: Model
    ) -> tuple[Replies, Array]:
        (indices,) = (outcomes == Outcome.EXAMPLE).nonzero()
        spans, is_broken = self._kept_fields.find(messages, indices)
        if is_broken.any():
            outcomes[indices[is_broken]] = Outcome.MALFORMED
            indices, spans = indices[~is_broken], spans[~is_broken]
        text, bounds = prediction_texts(
            probabilities[indices], self._keep, messages.data, spans, model.identity
        )
        return Replies(messages.raw, indices, text, bounds[:-1], bounds[1:]), np.any(spans["stop"], axis=0)


def _hint(model: Model, examples: Examples, row: int) -> str:
    unknown = unknown_fields(model.names, examples, row, row + 1)
    return f"{_NO_KNOWN_FIELD}: {unknown_text(model.names, unknown)}" if unknown else _NO_KNOWN_FIELD
