"""From a request's body to the JSON that answers it."""

import numpy as np
import orjson

from logitd.learn.logistic import to_probabilities
from logitd.outcomes import HINTS, Outcome
from logitd.sources.protocol import Syntax
from logitd.stream.read_ahead import Batch, batches
from logitd.use.http.access import Declined
from logitd.use.http.bodies import messages_in
from logitd.use.predictor import Predictor, Scored

MOST_EXPLAINED = 100_000  # features in one request
_CAUSES = HINTS | {
    "skipped": "it is empty",
    "malformed": "it is not valid JSON; for vw or LIBSVM text, add ?format=vw or ?format=libsvm",
    "not_an_object": "an example is a JSON object",
    "number_too_large": "a number's size is above 1e150",
    "too_many_features": "it has over 250,000 features, or megabytes of names",
}


def answer(predictor: Predictor, body: bytes, syntax: Syntax, explain: bool) -> tuple[bytes, int]:
    """The answer, and how many predictions it holds."""
    messages, is_list = messages_in(body, syntax)
    pieces, explained = [], 0
    for batch in batches(predictor.decoder, messages, predictor.buffer):
        if np.count_nonzero(batch.outcomes):
            raise _rejection(batch, is_list)
        if explain:
            explained += int(batch.examples.tally["numbers"] + batch.examples.tally["categories"])
            if explained > MOST_EXPLAINED:
                raise Declined(413, "too_many_features", f"up to {MOST_EXPLAINED:,} features are explained")
        if len(batch.outcomes):
            pieces.append(_results(predictor.score(batch.examples, explain)))
    results = b",".join(pieces)
    return b"[%b]\n" % results if is_list else results + b"\n", len(messages.starts)


def warm_up(predictor: Predictor) -> None:
    """Compile or load what plain JSON requests need, since they are answered on the server's own thread."""
    predictor.decoder.warm_up("json")
    messages_in(b"[]", "json")
    to_probabilities(np.zeros(0), 0.0)


def _results(scored: Scored) -> bytes:
    """Objects with commas between."""
    numbers = orjson.dumps(scored.probabilities, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]
    if b"null" in numbers:
        raise Declined(422, "overflow", "an example's numbers are too large for this model's weights")
    if scored.explanations is None:
        opening, closing = b'{"probability":', b',"model":%b}' % orjson.dumps(scored.identity)
        return opening + numbers.replace(b",", closing + b"," + opening) + closing
    results = [
        {"probability": probability, "model": scored.identity, **explanation}
        for probability, explanation in zip(scored.probabilities.tolist(), scored.explanations, strict=True)
    ]
    return orjson.dumps(results)[1:-1]


def _rejection(batch: Batch, is_list: bool) -> Declined:
    place = int(np.flatnonzero(batch.outcomes)[0])
    outcome, index, syntax = Outcome(batch.outcomes[place]), batch.first + place, batch.messages.syntax
    is_bad_text = outcome is Outcome.MALFORMED and syntax != "json"
    cause = f"it is not a line of {syntax} text" if is_bad_text else _CAUSES[outcome.reason]
    reason = "empty" if outcome is Outcome.SKIPPED else outcome.reason
    if is_list:
        return Declined(400, reason, f"the example at index {index} is rejected: {cause}", index=index)
    return Declined(400, reason, f"the body is rejected: {cause}")
