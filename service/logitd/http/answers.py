"""From a request's body to the JSON that answers it."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import NamedTuple, Self

import numpy as np
import orjson

from logitd.compiled.jit import Array
from logitd.decode.batches import Batch, batches
from logitd.decode.decoder import Decoder
from logitd.decode.examples import Examples
from logitd.faults import Busy
from logitd.http.access import Declined
from logitd.http.bodies import messages_in
from logitd.messages import Messages, Syntax
from logitd.model.explain import Evidence, evidence_for, explanations
from logitd.model.model import Model
from logitd.model.recognition import (
    recognise,
    unknown_fields,
    unknown_text,
    with_all_fields,
    without_envelope,
)
from logitd.model.scorer import Scorer
from logitd.outcomes import HINTS, Outcome
from logitd.settings.model import ModelSettings
from logitd.watch.requests import RequestWatch

MOST_EXPLAINED = 100_000  # features in one request
_CAUSES = HINTS | {
    "skipped": "it is empty",
    "malformed": "it is not valid JSON; for vw or LIBSVM text, add ?format=vw or ?format=libsvm",
    "not_an_object": "an example is a JSON object",
    "number_too_large": "a number's size is above 1e150",
    "too_many_features": "it has over 250,000 features, or megabytes of names",
}


# Keeps a model unchanged for a block. The flag says whether it may wait for that; otherwise it raises `Busy`.
Hold = Callable[[bool], AbstractContextManager[Model]]


class Served(NamedTuple):
    """What a request is answered by: the ways to read its examples, and the model to score them with."""

    readings: tuple[ModelSettings, ...]  # the model's own, and then any to try if that shows no known field
    hold: Hold
    watch: RequestWatch | None = None

    @classmethod
    def by(cls, settings: ModelSettings, hold: Hold) -> Self:
        return cls((settings, without_envelope(settings)) if settings.root_field else (settings,), hold)

    @classmethod
    def of(cls, model: Model) -> Self:
        """A model that does not change."""
        return cls.by(model.settings, lambda _: nullcontext(model))


class Answer(NamedTuple):
    body: bytes
    predictions: int
    with_unknown_fields: int


class _Workspace(threading.local):
    """A thread's own scratch space."""

    def __init__(self) -> None:
        self.examples = Examples()
        self.unfiltered = Examples()
        self.scorer = Scorer()
        self._decoders: dict[int, tuple[ModelSettings, Decoder, Decoder | None]] = {}

    def decoders(self, settings: ModelSettings) -> tuple[Decoder, Decoder | None]:
        """The one for these settings and, under --fields, one that sees all fields."""
        if id(settings) not in self._decoders:
            kept = list(self._decoders.items())[-1:]  # the other reading of the same model
            own = Decoder.for_predicting(settings)
            wide = Decoder.for_predicting(with_all_fields(settings)) if settings.fields else None
            self._decoders = dict([*kept, (id(settings), (settings, own, wide))])
        return self._decoders[id(settings)][1:]


_workspace = _Workspace()


def answer(served: Served, body: bytes, syntax: Syntax, explain: bool, may_wait: bool = True) -> Answer:
    """Any thread may call this. Unless it `may_wait`, it raises `Busy` rather than wait for the model."""
    messages, is_list = messages_in(body, syntax)
    failures = []
    for settings in served.readings:
        try:
            return _answer(_Request(served, messages, is_list, explain, may_wait), settings)
        except _NoKnownField as failure:
            failures.append(failure)
    raise max(failures, key=lambda failure: failure.index)


def warm_up(served: Served) -> None:
    """Compile or load what plain JSON requests need, since they are answered on the server's own thread."""
    with suppress(Declined):
        answer(served, b"[{}]", "json", explain=False)


class _Request(NamedTuple):
    served: Served
    messages: Messages
    is_list: bool
    explain: bool
    may_wait: bool


class _NoKnownField(Declined):
    def __init__(self, request: _Request, index: int, cause: str) -> None:
        self.index = index
        subject = f"the example at index {index}" if request.is_list else "the body"
        details = {"index": index} if request.is_list else {}
        super().__init__(
            400, "no_known_field", f"{subject} has no field that the model knows{cause}", **details
        )


def _answer(request: _Request, settings: ModelSettings) -> Answer:
    decoder, wide_decoder = _workspace.decoders(settings)
    results: list[bytes] = []
    explained = with_unknown_fields = 0
    for batch in batches(decoder, request.messages, lambda: _workspace.examples):
        examples = batch.examples
        if np.count_nonzero(batch.outcomes):
            raise _rejection(batch, request.is_list)
        explained += sum(examples.entries) if request.explain else 0
        if explained > MOST_EXPLAINED:
            raise Declined(413, "too_many_features", f"up to {MOST_EXPLAINED:,} features are explained")
        if not len(batch.outcomes):
            continue
        with request.served.hold(request.may_wait) as model:
            if not (request.may_wait or model.names.are_fields_at_hand):
                raise Busy
            probabilities = _workspace.scorer.probabilities(model, examples)
            evidence = evidence_for(_workspace.scorer, model, examples) if request.explain else None
        found = recognise(model.names, examples)
        has_unknown = found.has_unknown
        unknown = None
        if wide_decoder:
            unknown = _unknown_fields(model, wide_decoder, batch, request.explain or not found.all_have_known)
            has_unknown = np.array(list(map(bool, unknown)))
        if not found.all_have_known:
            row = int(found.has_known.argmin())
            fields = unknown[row] if unknown else unknown_fields(model.names, examples, row, row + 1)
            raise _NoKnownField(
                request, batch.first + row, f": {unknown_text(model.names, fields)}" * bool(fields)
            )
        if request.served.watch:
            request.served.watch.take(model, examples, _workspace.scorer)
        with_unknown_fields += int(np.count_nonzero(has_unknown))
        results.append(_results(model, examples, probabilities, evidence, unknown))
    joined = b",".join(results)
    body = b"[%b]\n" % joined if request.is_list else joined + b"\n"
    return Answer(body, len(request.messages.starts), with_unknown_fields)


def _unknown_fields(model: Model, decoder: Decoder, batch: Batch, by_name: bool) -> list[list[str]]:
    """Those of each example, in all of its fields. Unless `by_name`, an empty name stands for them."""
    found: list[list[str]] = [[] for _ in batch.outcomes]
    for part in batches(decoder, batch.example_messages(), lambda: _workspace.unfiltered):
        indices = part.example_indices
        for row in recognise(model.names, part.examples).has_unknown.nonzero()[0].tolist():
            found[indices[row]] = (
                unknown_fields(model.names, part.examples, row, row + 1) if by_name else [""]
            )
    return found


def _results(
    model: Model,
    examples: Examples,
    probabilities: Array,
    evidence: Evidence | None,
    unknown: list[list[str]] | None,
) -> bytes:
    """Objects with commas between."""
    numbers = orjson.dumps(probabilities, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]
    if b"null" in numbers:
        raise Declined(422, "overflow", "an example's numbers are too large for this model's weights")
    identity = model.identity._asdict()
    if not evidence:
        opening, closing = b'{"probability":', b',"model":%b}' % orjson.dumps(identity)
        return opening + numbers.replace(b",", closing + b"," + opening) + closing
    reasons = explanations(evidence, model.names, examples)
    for why, fields in zip(reasons, unknown or (), strict=False):
        why["unseen_fields"] = fields
    pairs = zip(probabilities.tolist(), reasons, strict=True)
    return orjson.dumps([{"probability": each, "model": identity, **why} for each, why in pairs])[1:-1]


def _rejection(batch: Batch, is_list: bool) -> Declined:
    place = int(np.flatnonzero(batch.outcomes)[0])
    outcome = Outcome(batch.outcomes[place])
    index = batch.first + place
    syntax = batch.messages.syntax
    is_bad_text = outcome is Outcome.MALFORMED and syntax != "json"
    cause = f"it is not a line of {syntax} text" if is_bad_text else _CAUSES[outcome.reason]
    reason = "empty" if outcome is Outcome.SKIPPED else outcome.reason
    if is_list:
        return Declined(400, reason, f"the example at index {index} is rejected: {cause}", index=index)
    return Declined(400, reason, f"the body is rejected: {cause}")
