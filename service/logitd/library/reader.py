"""Decoding for a caller who must hear at once of a bad row."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np

from logitd.decode.batches import batches
from logitd.decode.decoder import Decoder
from logitd.decode.examples import Examples
from logitd.library.arguments import in_python_terms
from logitd.library.json_values import as_json
from logitd.messages import Messages, run_of_texts
from logitd.outcomes import HINTS, Outcome
from logitd.settings.model import ModelSettings

BUFFERS = 2
_ROOM = 2**16  # bytes, for one row; a longer one gets a buffer of its own
_HINTS = HINTS | {
    "missing_label": "its label is None, NaN or empty",
    "bad_features": "a row is a dict, a list or an array",
}


class RowReader:
    """Decodes rows, and raises ValueError at the first that is rejected."""

    def __init__(self, settings: ModelSettings, labelled: bool) -> None:
        self._decoder = Decoder(settings, settings.textbook, labelled)
        self._buffers = [Examples() for _ in range(BUFFERS)]
        self.last_one = self._buffers[0]  # the row that `read_one` last read, until the next call of either
        # One message's arrays are made once, and reached through memoryviews, which are quicker than numpy.
        self._one = replace(run_of_texts([b""]), data=np.zeros(_ROOM, np.uint8))
        self._outcomes = np.zeros(1, np.uint8)
        self._text = self._one.data.data
        self._end = self._one.ends.data
        self._outcome = self._outcomes.data

    def read_one(self, message: dict[str, Any]) -> bytes | None:
        """Its text, or None if it is skipped."""
        text = as_json(message, "the row")
        if len(text) <= _ROOM:
            run = self._one
            self._text[: len(text)] = text
            self._end[0] = len(text)
        else:
            run = run_of_texts([text])
        self._outcome[0] = 0
        self._decoder.decode(run, self._outcomes, 0, self.last_one)
        if not self._outcome[0]:
            return text
        if self._outcome[0] != Outcome.SKIPPED:
            raise _rejection("the row", self._outcome[0])
        return None

    def read(self, runs: Iterable[Messages]) -> Iterator[Examples]:
        """Batch after batch. The last BUFFERS of them are valid at any time."""
        rows = 0
        buffers = cycle(self._buffers)
        for run in runs:
            for batch in batches(self._decoder, run, buffers.__next__):
                if batch.examples.size < len(batch.outcomes) and batch.outcomes.max() > Outcome.SKIPPED:
                    index = int(np.argmax(batch.outcomes > Outcome.SKIPPED))
                    raise _rejection(f"row {rows + index}", batch.outcomes[index])
                rows += len(batch.outcomes)
                yield batch.examples


def _rejection(row: str, outcome: int) -> ValueError:
    reason = Outcome(outcome).reason
    return ValueError(f"{row} is rejected as {reason}: {in_python_terms(_HINTS[reason])}")
