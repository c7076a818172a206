"""`logitd predict`: a line out for each example in."""

import logging
import sys
from collections import Counter

import numpy as np
import orjson

from logitd import process
from logitd.checkpoint.models import load_model, ready_to_predict
from logitd.checkpoint.series import checkpoints_at
from logitd.compiled.jit import Array
from logitd.decode.batches import Batch, decode_ahead
from logitd.decode.decoder import Decoder
from logitd.faults import Refusal
from logitd.messages import Position
from logitd.model.scorer import Scorer, knows_any
from logitd.outcomes import HINTS, Outcome
from logitd.settings.model import Settings
from logitd.sources.files.source import FileSource

log = logging.getLogger(__name__)
NAMED_REJECTIONS = 10


def main(settings: Settings, files: list[str]) -> int:
    if settings.output:
        raise Refusal("--output is for export; predict writes to standard output")
    model = load_model(checkpoints_at(settings.state_dir), settings.model).model
    model = ready_to_predict(model, settings.negative_rate)
    as_learned = settings.model_copy(update=dict(model.settings))
    sources = [FileSource(as_learned, [file]) for file in files]
    items = (messages for source in sources for messages in source.read(Position(), process.stop))
    scorer = Scorer()
    problems = _Problems()
    for batch in decode_ahead(items, Decoder(model.settings, model.settings.textbook, labelled=False)):
        if isinstance(batch, Batch):
            problems.note(batch)
            if not problems.knew_a_feature:
                problems.knew_a_feature = knows_any(model, batch.examples)
            _print(_in_line_with(batch.outcomes, scorer.probabilities(model, batch.examples)))
    problems.report()
    return 0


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

    def __init__(self) -> None:
        self._scored = 0
        self.knew_a_feature = False
        self._rejected: Counter[str] = Counter()

    def note(self, batch: Batch) -> None:
        count = batch.examples.size
        self._scored += count
        if count == len(batch.outcomes):
            return
        rejected = np.flatnonzero(batch.outcomes > Outcome.SKIPPED.value)
        for index in rejected[: max(0, NAMED_REJECTIONS - self._rejected.total())]:
            reason = Outcome(batch.outcomes[index]).reason
            line = batch.offsets[index]
            origin = batch.messages.partitions[0].origin
            log.warning("%s, line %d, gets nan (%s): %s", origin, line, reason, HINTS[reason])
        for outcome, times in zip(*np.unique(batch.outcomes[rejected], return_counts=True), strict=True):
            self._rejected[Outcome(outcome).reason] += int(times)

    def report(self) -> None:
        reasons = ", ".join(f"{reason} {count:,}" for reason, count in self._rejected.most_common())
        if reasons and not self._scored:
            raise Refusal(f"every example was rejected ({reasons}); check --format")
        if reasons:
            log.warning("Examples that got nan: %s", reasons)
        if self._scored and not self.knew_a_feature:
            log.warning("The model knows no feature of any example, so all got the same probability")
