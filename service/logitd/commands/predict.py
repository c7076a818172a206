"""`logitd predict`: a line out for each example in."""

import logging
import sys
from collections import Counter
from itertools import chain, islice

import numpy as np
import orjson

from logitd import process
from logitd.checkpoint.models import load_model, ready_to_predict
from logitd.checkpoint.series import checkpoints_at
from logitd.compiled.jit import Array
from logitd.decode.batches import Batch, batches, decode_ahead
from logitd.decode.decoder import Decoder
from logitd.decode.examples import Examples
from logitd.faults import Refusal
from logitd.messages import Messages, Position
from logitd.model.model import Model
from logitd.model.recognition import FieldTally, recognise, without_envelope
from logitd.model.scorer import Scorer
from logitd.outcomes import Outcome
from logitd.run.rejections import reasons_of
from logitd.settings.model import Settings
from logitd.sources.files.folders import files_in
from logitd.sources.files.source import FileSource

log = logging.getLogger(__name__)
NAMED_REJECTIONS = 10


def main(settings: Settings, files: list[str]) -> int:
    if settings.output:
        raise Refusal("--output is for export; predict writes to standard output")
    model = load_model(checkpoints_at(settings.state_dir), settings.model).model
    model = ready_to_predict(model, settings.given("negative_rate"))
    as_learned = settings.model_copy(update=dict(model.settings))
    sources = [FileSource(as_learned, [file], labelled=False) for file in files_in(files)]
    runs = (messages for source in sources for messages in source.read(Position(), process.stop))
    first = list(islice(runs, 1))
    scorer = Scorer()
    problems = _Problems(model)
    for batch in decode_ahead(chain(first, runs), _decoder(model, first)):
        if isinstance(batch, Batch):
            probabilities = scorer.probabilities(model, batch.examples)
            probabilities[problems.note(batch)] = np.nan
            _print(_in_line_with(batch.outcomes, probabilities))
    problems.report()
    return 0


def _decoder(model: Model, first: list[Messages]) -> Decoder:
    """One for the model's settings, or for bare examples if the first messages lack the envelope."""
    decoder = Decoder.for_predicting(model.settings)
    if model.settings.root_field and first:
        batch = next(batches(decoder, first[0], Examples))
        if batch.examples.size and not recognise(model.names, batch.examples).has_known.any():
            return Decoder.for_predicting(without_envelope(model.settings))
    return decoder


def _in_line_with(outcomes: Array, probabilities: Array) -> Array:
    """NaN where an example was rejected. A comment is no example, and gets no line."""
    outcomes = outcomes[outcomes != Outcome.SKIPPED.value]
    lines = np.full(len(outcomes), np.nan)
    lines[outcomes == Outcome.EXAMPLE.value] = probabilities
    return lines


def _print(probabilities: Array) -> None:
    if not len(probabilities):
        return
    listed = orjson.dumps(probabilities, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]
    try:
        sys.stdout.buffer.write(listed.replace(b",", b"\n").replace(b"null", b"nan") + b"\n")
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Refusal(f"standard output cannot be written: {error.strerror}") from None


class _Problems:
    """Says what went wrong, without a line for every example."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._scored = 0
        self._fields = FieldTally(model.names)
        self._rejected: Counter[str] = Counter()

    def note(self, batch: Batch) -> Array:
        """Returns a mask of the examples whose fields are all unknown."""
        unknown_before = len(self._fields.unknown)
        is_strange = self._fields.take(batch.examples).has_only_unknown
        if len(self._fields.unknown) > unknown_before:
            self._check_letter_case()
        self._rejected += Counter(no_known_field=int(np.count_nonzero(is_strange)))
        self._note_rejections(batch)
        return is_strange

    def _check_letter_case(self) -> None:
        known = {field.lower(): field for field in self._model.names.field_names()}
        for field in self._fields.unknown:
            if own := known.get(field.lower()):
                raise Refusal(
                    f"the field {field[:100]!r} was learned as {own[:100]!r}; spell it in that letter case"
                )

    def _note_rejections(self, batch: Batch) -> None:
        count = batch.examples.size
        self._scored += count
        if count == len(batch.outcomes):
            return
        rejected = np.flatnonzero(batch.outcomes > Outcome.SKIPPED.value)
        for index in rejected[: max(0, NAMED_REJECTIONS - self._rejected.total())]:
            reason = Outcome(batch.outcomes[index]).reason
            line = batch.offsets[index]
            origin = batch.messages.partitions[0].origin
            log.warning(
                "%s, line %d, gets nan (%s): %s",
                origin,
                line,
                reason,
                batch.messages.hint(batch.first + index, reason),
            )
        self._rejected += reasons_of(batch.outcomes)

    def report(self) -> None:
        reasons = ", ".join(f"{reason} {count:,}" for reason, count in self._rejected.most_common())
        if reasons and not self._scored:
            raise Refusal(f"every example was rejected ({reasons}); check --format")
        if self._scored:
            self._fields.check("the model")
        if reasons:
            log.warning("Examples that got nan: %s", reasons)
