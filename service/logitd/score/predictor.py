"""From a run of messages to the predictions that answer them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import cycle
from typing import NamedTuple

import numpy as np

from logitd.compiled.jit import Array
from logitd.decode.batches import BUFFERS, Batch, batches
from logitd.decode.decoder import Decoder
from logitd.decode.examples import Examples
from logitd.http.answers import Served
from logitd.messages import Messages
from logitd.model.model import Model
from logitd.model.recognition import recognise, unknown_fields, unknown_text
from logitd.model.scorer import Scorer
from logitd.outcomes import Outcome
from logitd.read_ahead import read_ahead
from logitd.score.kept_fields import KeptFields
from logitd.score.output import prediction_texts
from logitd.sources.kafka.replies import Replies

_NO_KNOWN_FIELD = "it has no field that the model knows"


class Scored(NamedTuple):
    batch: Batch  # all of the run, with each message's outcome; its examples are not valid
    replies: Replies
    with_unknown_fields: int
    kept: Array  # for each field of --keep, whether a message had it


class _Tally:
    """What is known so far of each message of a run. One model answers them all."""

    def __init__(self, first: Batch, served: Served) -> None:
        self.messages = first.messages
        self.served = served
        with served.hold(True) as stored:  # so it is still valid afterwards
            self.model = stored
        count = len(self.messages.starts)
        self.outcomes = np.zeros(count, np.uint8)
        self.probabilities = np.zeros(count)
        self.has_unknown = np.zeros(count, np.bool_)
        self.hint = ""  # for those with no known field


class Predictor:
    """Scores each run with the model of that moment, which `current` gives. For one thread."""

    def __init__(self, current: Callable[[], Served], keep: tuple[str, ...]) -> None:
        self._current = current
        self._keep = keep
        self._scorer = Scorer()
        self._bare_examples = Examples()
        self._bare_decoder = lru_cache(1)(Decoder.for_predicting)
        self._kept_fields = lru_cache(1)(partial(KeptFields, keep))

    def scored(self, runs: Iterable[Messages]) -> Iterator[Scored]:
        """The runs are read and decoded on a thread of their own."""
        for batch, served in filter(None, read_ahead(self._decoded(runs), BUFFERS)):
            if batch.first == 0:
                tally = _Tally(batch, served)
            stop = batch.first + len(batch.outcomes)
            self._take(tally, batch, np.arange(batch.first, stop))
            if stop == len(tally.outcomes):
                self._try_without_envelope(tally)
                yield self._answered(tally)

    def _decoded(self, runs: Iterable[Messages]) -> Iterator[tuple[Batch, Served]]:
        buffers = cycle([Examples() for _ in range(BUFFERS)])
        decoder = lru_cache(1)(Decoder.for_predicting)
        for messages in runs:
            served = self._current()
            for batch in batches(decoder(served.readings[0]), messages, buffers.__next__):
                yield batch, served

    def _take(self, tally: _Tally, batch: Batch, places: Array) -> None:
        """`places` has each of the batch's messages' index in the run."""
        model, examples = tally.model, batch.examples
        tally.outcomes[places] = batch.outcomes
        indices = places[batch.outcomes == Outcome.EXAMPLE]
        tally.probabilities[indices] = self._scorer.probabilities(model, examples)
        found = recognise(model.names, examples)
        has_known, tally.has_unknown[indices] = found
        if has_known.any() and tally.served.watch:
            tally.served.watch.take(model, examples, self._scorer)
        if not found.all_have_known:
            tally.outcomes[indices[~has_known]] = Outcome.NO_KNOWN_FIELD
            tally.hint = max(tally.hint, _hint(model, examples, int(has_known.argmin())), key=len)

    def _try_without_envelope(self, tally: _Tally) -> None:
        (places,) = (tally.outcomes == Outcome.NO_KNOWN_FIELD).nonzero()
        whole = tally.messages
        for reading in tally.served.readings[1:]:
            rest = replace(whole, starts=whole.starts[places], ends=whole.ends[places], refused={})
            for batch in batches(self._bare_decoder(reading), rest, lambda: self._bare_examples):
                self._take(tally, batch, places[batch.first :][: len(batch.outcomes)])

    def _answered(self, tally: _Tally) -> Scored:
        messages, outcomes = tally.messages, tally.outcomes
        outcomes[np.isnan(tally.probabilities)] = Outcome.NUMBER_TOO_LARGE
        (indices,) = (outcomes == Outcome.EXAMPLE).nonzero()
        spans, is_broken = self._kept_fields(tally.model.settings).find(messages, indices)
        if is_broken.any():
            outcomes[indices[is_broken]] = Outcome.MALFORMED
            indices, spans = indices[~is_broken], spans[~is_broken]
        text, bounds = prediction_texts(
            tally.probabilities[indices], self._keep, messages.data, spans, tally.model.identity
        )
        hints = dict.fromkeys(np.flatnonzero(outcomes == Outcome.NO_KNOWN_FIELD).tolist(), tally.hint)
        return Scored(
            Batch(replace(messages, hints=hints), 0, outcomes, self._bare_examples),
            Replies(messages.raw, indices, text, bounds[:-1], bounds[1:]),
            with_unknown_fields=int(np.count_nonzero(tally.has_unknown[indices])),
            kept=np.any(spans["stop"], axis=0),
        )


def _hint(model: Model, examples: Examples, row: int) -> str:
    unknown = unknown_fields(model.names, examples, row, row + 1)
    return f"{_NO_KNOWN_FIELD}: {unknown_text(model.names, unknown)}" if unknown else _NO_KNOWN_FIELD
