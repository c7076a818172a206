"""From a request's body to the JSON that answers it."""

import threading
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
import orjson

from logitd.decode.batches import Batch, batches
from logitd.decode.decoder import Decoder
from logitd.decode.examples import Examples
from logitd.http.access import Declined
from logitd.http.bodies import messages_in
from logitd.messages import Syntax
from logitd.model.explain import explanations
from logitd.model.model import Model
from logitd.model.scorer import Scorer
from logitd.outcomes import HINTS, Outcome
from logitd.settings.model import ModelSettings

MOST_EXPLAINED = 100_000  # features in one request
_CAUSES = HINTS | {
    "skipped": "it is empty",
    "malformed": "it is not valid JSON; for vw or LIBSVM text, add ?format=vw or ?format=libsvm",
    "not_an_object": "an example is a JSON object",
    "number_too_large": "a number's size is above 1e150",
    "too_many_features": "it has over 250,000 features, or megabytes of names",
}


class Served(NamedTuple):
    """What a request is answered by: how to read its examples, and the model to score them with."""

    settings: ModelSettings
    model_for: Callable[[Examples], Model]

    @classmethod
    def of(cls, model: Model) -> Self:
        """One model for all examples."""
        return cls(model.settings, lambda _: model)


class _Workspace(threading.local):
    """A thread's own scratch space."""

    def __init__(self) -> None:
        self.examples = Examples()
        self.scorer = Scorer()
        self._settings: ModelSettings | None = None

    def decoder(self, settings: ModelSettings) -> Decoder:
        if settings is not self._settings:
            self._decoder = Decoder(settings, settings.textbook, labelled=False)
            self._settings = settings
        return self._decoder


_workspace = _Workspace()


def answer(served: Served, body: bytes, syntax: Syntax, explain: bool) -> tuple[bytes, int]:
    """The answer, and how many predictions it holds. Any thread may call this, but only one may explain."""
    messages, is_list = messages_in(body, syntax)
    pieces = []
    explained = 0
    for batch in batches(_workspace.decoder(served.settings), messages, lambda: _workspace.examples):
        if np.count_nonzero(batch.outcomes):
            raise _rejection(batch, is_list)
        if explain:
            explained += int(batch.examples.counts["numbers"] + batch.examples.counts["categories"])
            if explained > MOST_EXPLAINED:
                raise Declined(413, "too_many_features", f"up to {MOST_EXPLAINED:,} features are explained")
        if len(batch.outcomes):
            pieces.append(_results(served.model_for(batch.examples), batch.examples, explain))
    results = b",".join(pieces)
    return b"[%b]\n" % results if is_list else results + b"\n", len(messages.starts)


def warm_up(served: Served) -> None:
    """Compile or load what plain JSON requests need, since they are answered on the server's own thread."""
    answer(served, b"[{}]", "json", explain=False)


def _results(model: Model, examples: Examples, explain: bool) -> bytes:
    """Objects with commas between."""
    probabilities = _workspace.scorer.probabilities(model, examples)
    numbers = orjson.dumps(probabilities, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]
    if b"null" in numbers:
        raise Declined(422, "overflow", "an example's numbers are too large for this model's weights")
    identity = model.identity._asdict()
    if not explain:
        opening, closing = b'{"probability":', b',"model":%b}' % orjson.dumps(identity)
        return opening + numbers.replace(b",", closing + b"," + opening) + closing
    pairs = zip(probabilities.tolist(), explanations(_workspace.scorer, model, examples), strict=True)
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
