"""Decoding for a caller who must hear at once of a bad row."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from logitd.decode.decoder import Decoder
from logitd.decode.examples import Examples, new_examples
from logitd.decode.outcomes import HINTS, Outcome
from logitd.library.arguments import in_python_terms
from logitd.library.rows import messages_in, spelled_row
from logitd.settings.model import ModelSettings
from logitd.sources.protocol import Messages
from logitd.stream.read_ahead import batches

_ROOM = 2**16  # bytes, for one row; a longer one gets a buffer of its own
_HINTS = HINTS | {
    "missing_label": "its label is None, NaN or empty",
    "bad_features": "a row is a dict, a list or an array",
    "malformed": "its text is not valid Unicode",
}


class Reader:
    """`examples` holds what was decoded last."""

    def __init__(self, settings: ModelSettings, labelled: bool) -> None:
        self.examples = new_examples()
        self._decoder = Decoder(settings, settings.textbook, labelled)
        # One message's arrays are made once, and reached through memoryviews, which are quicker than numpy.
        self._one = messages_in(np.zeros(_ROOM, np.uint8), np.zeros(1, np.int64))
        self._outcomes = np.zeros(1, np.uint8)
        self._text, self._end, self._outcome = self._one.data.data, self._one.ends.data, self._outcomes.data

    def read_one(self, message: dict[str, Any]) -> bytes | None:
        """Its text, or None if it is skipped."""
        text, run = spelled_row(message, "the row"), self._one
        if len(text) <= _ROOM:
            self._text[: len(text)], self._end[0] = text, len(text)
        else:
            run = messages_in(np.frombuffer(text, np.uint8), np.array([len(text)]))
        self._outcome[0] = 0
        self._decoder.decode(run, self._outcomes, 0, self.examples)
        if not self._outcome[0]:
            return text
        if self._outcome[0] != Outcome.SKIPPED:
            raise _rejection("the row", self._outcome[0])
        return None

    def read(self, runs: Iterable[Messages]) -> Iterator[Examples]:
        rows = 0
        for run in runs:
            for batch in batches(self._decoder, run, lambda: self.examples):
                if batch.examples.size < len(batch.outcomes) and batch.outcomes.max() > Outcome.SKIPPED:
                    index = int(np.argmax(batch.outcomes > Outcome.SKIPPED))
                    raise _rejection(f"row {rows + index}", batch.outcomes[index])
                rows += len(batch.outcomes)
                yield batch.examples


def _rejection(row: str, outcome: int) -> ValueError:
    reason = Outcome(outcome).reason
    return ValueError(f"{row} is rejected as {reason}: {in_python_terms(_HINTS[reason])}")
