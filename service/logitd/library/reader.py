"""Decoding for a caller who must hear at once of a bad row."""

from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np

from logitd.decode.decoder import Decoder
from logitd.decode.examples import Examples
from logitd.library.arguments import in_python_terms
from logitd.library.rows import messages_in
from logitd.library.spelling import spelled
from logitd.outcomes import HINTS, Outcome
from logitd.settings.model import ModelSettings
from logitd.sources.protocol import Messages
from logitd.stream.read_ahead import batches

_ROOM = 2**16  # bytes, for one row; a longer one gets a buffer of its own
_HINTS = HINTS | {
    "missing_label": "its label is None, NaN or empty",
    "bad_features": "a row is a dict, a list or an array",
}


class Reader(Decoder):
    """It decodes one row, or the first batch of many, into `examples`."""

    def __init__(self, settings: ModelSettings, labelled: bool, examples: Examples) -> None:
        super().__init__(settings, settings.textbook, labelled)
        self.examples = examples
        # One message's arrays are made once, and reached through memoryviews, which are quicker than numpy.
        self._one = messages_in(np.zeros(_ROOM, np.uint8), np.zeros(1, np.int64))
        self._outcomes = np.zeros(1, np.uint8)
        self._text, self._end, self._outcome = self._one.data.data, self._one.ends.data, self._outcomes.data

    def read_one(self, message: dict[str, Any]) -> bytes | None:
        """Its text, or None if it is skipped."""
        text, self._outcome[0] = spelled(message, "the row"), 0
        if len(text) <= _ROOM:
            run, self._text[: len(text)], self._end[0] = self._one, text, len(text)
        else:
            run = messages_in(np.frombuffer(text, np.uint8), np.array([len(text)]))
        self.decode(run, self._outcomes, 0, self.examples)
        if not self._outcome[0]:
            return text
        if self._outcome[0] != Outcome.SKIPPED:
            raise _rejection("the row", self._outcome[0])
        return None

    def read(self, runs: Iterable[Messages]) -> Iterator[Examples]:
        """The last two batches are valid at any time."""
        rows, buffers = 0, self._buffers()
        for run in runs:
            for batch in batches(self, run, buffers.__next__):
                if batch.examples.size < len(batch.outcomes) and batch.outcomes.max() > Outcome.SKIPPED:
                    index = int(np.argmax(batch.outcomes > Outcome.SKIPPED))
                    raise _rejection(f"row {rows + index}", batch.outcomes[index])
                rows += len(batch.outcomes)
                yield batch.examples

    def read_ahead(self, runs: Iterable[Messages]) -> Generator[Examples, None, None]:
        """The same, while another thread decodes the next batch."""
        remaining = self.read(runs)
        with ThreadPoolExecutor(1, "decode") as thread:
            coming = thread.submit(next, remaining, None)
            while examples := coming.result():
                coming = thread.submit(next, remaining, None)
                yield examples

    def _buffers(self) -> Iterator[Examples]:
        while True:
            yield self.examples
            yield self._spare

    @cached_property
    def _spare(self) -> Examples:
        return Examples()


def _rejection(row: str, outcome: int) -> ValueError:
    reason = Outcome(outcome).reason
    return ValueError(f"{row} is rejected as {reason}: {in_python_terms(_HINTS[reason])}")
