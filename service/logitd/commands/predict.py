"""`logitd predict`: a line out for each example in."""

import logging
import sys
from collections import Counter

import numpy as np
import orjson

from logitd import process
from logitd.compiled.jit import Array
from logitd.faults import Refusal
from logitd.outcomes import HINTS, Outcome
from logitd.settings.model import Settings
from logitd.sources.files.source import FileSource
from logitd.sources.protocol import Position
from logitd.stream.read_ahead import Batch, read_ahead
from logitd.use.chosen import Chosen, choose, store_at
from logitd.use.predictor import Predictor

log = logging.getLogger(__name__)
NAMED_REJECTIONS = 10


def main(settings: Settings, files: list[str]) -> int:
    if settings.output:
        raise Refusal("--output is for export; predict writes to standard output")
    chosen = choose(store_at(settings.state_dir), settings.model).usable()
    predictor, tally = Predictor(chosen, settings.negative_rate), Tally()
    as_learned = settings.model_copy(update=dict(chosen.settings))
    sources = [FileSource(as_learned, [file]) for file in files]
    items = (messages for source in sources for messages in source.read(Position(), process.stop))
    for batch in read_ahead(items, predictor.decoder):
        if isinstance(batch, Batch):
            probabilities = predictor.score(batch.examples).probabilities
            tally.note(batch, chosen)
            _print(_in_line_with(batch.outcomes, probabilities))
    tally.conclude()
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


class Tally:
    """Says what went wrong, without a line for every example."""

    def __init__(self) -> None:
        self._scored, self._knew_a_feature = 0, False
        self._rejected: Counter[str] = Counter()

    def note(self, batch: Batch, chosen: Chosen) -> None:
        count = batch.examples.size
        self._scored += count
        self._knew_a_feature = self._knew_a_feature or bool(chosen.trainer.columns_of_rows(count).any())
        if count == len(batch.outcomes):
            return
        rejected = np.flatnonzero(batch.outcomes > Outcome.SKIPPED.value)
        for index in rejected[: max(0, NAMED_REJECTIONS - self._rejected.total())]:
            reason, line = Outcome(batch.outcomes[index]).reason, batch.offsets[index]
            log.warning("%s, line %d, gets nan (%s): %s", batch.messages.origin, line, reason, HINTS[reason])
        for outcome, times in zip(*np.unique(batch.outcomes[rejected], return_counts=True), strict=True):
            self._rejected[Outcome(outcome).reason] += int(times)

    def conclude(self) -> None:
        reasons = ", ".join(f"{reason} {count:,}" for reason, count in self._rejected.most_common())
        if reasons and not self._scored:
            raise Refusal(f"every example was rejected ({reasons}); check --format")
        if reasons:
            log.warning("Examples that got nan: %s", reasons)
        if self._scored and not self._knew_a_feature:
            log.warning("The model knows no feature of any example, so all got the same probability")
