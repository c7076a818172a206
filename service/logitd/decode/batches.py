"""Decoding a stream of messages, batch by batch."""

from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import cycle
from typing import NamedTuple

import numpy as np

from logitd.compiled.jit import Array
from logitd.decode.decoder import Decoder
from logitd.decode.examples import Examples
from logitd.messages import Cursor, Messages, Position
from logitd.outcomes import Outcome
from logitd.read_ahead import read_ahead

BUFFERS = 3  # one being learned, one being decoded, and one waiting
IDLE_SECONDS = 0.1


class Batch(NamedTuple):
    """Decoded messages of a run, from `first` on. `examples` is valid until the next item is asked for."""

    messages: Messages
    first: int
    outcomes: Array  # of just these messages
    examples: Examples

    def part(self, start: int, stop: int) -> "Batch":
        """Some of its messages. The examples are still those of the whole."""
        return self._replace(first=self.first + start, outcomes=self.outcomes[start:stop])

    @property
    def new_outcomes(self) -> Array:
        """Less those of the messages that an earlier run has dealt with."""
        done = self.messages.read_before
        return self.outcomes if done is None else self.outcomes[~done[self.first :][: len(self.outcomes)]]

    @property
    def filtered(self) -> int:
        """How many messages had something in them, and were skipped for what it was."""
        (skipped,) = (self.outcomes == Outcome.SKIPPED).nonzero()
        indices = self.first + skipped
        return int(np.count_nonzero(self.messages.ends[indices] > self.messages.starts[indices]))

    def hints(self) -> dict[str, str]:
        """For each reason of its rejections, what to check for the first of them."""
        (rejected,) = (self.outcomes > Outcome.SKIPPED).nonzero()
        outcomes, firsts = np.unique(self.outcomes[rejected], return_index=True)
        reasons = [Outcome(outcome).reason for outcome in outcomes]
        indices = (self.first + rejected[firsts]).tolist()
        return {
            reason: self.messages.hint(index, reason) for reason, index in zip(reasons, indices, strict=True)
        }

    @property
    def offsets(self) -> Array:
        return self.messages.offsets[self.first : self.first + len(self.outcomes)]

    @property
    def owners(self) -> Array:
        return self.messages.owners[self.first : self.first + len(self.outcomes)]

    @property
    def cursors(self) -> dict[str, Cursor]:
        """The place after it, in each partition that it moves."""
        return self.messages.cursors_after(self.first, self.first + len(self.outcomes))

    @property
    def example_indices(self) -> Array:
        """Each example's index in the run."""
        return self.first + np.flatnonzero(self.outcomes == Outcome.EXAMPLE)


def batches(decoder: Decoder, messages: Messages, take: Callable[[], Examples]) -> Iterator[Batch]:
    """Decode a run into the buffers that `take` gives. An empty run gives one empty batch, for its cursor."""
    outcomes = decoder.initial_outcomes(messages)
    first = 0
    while True:
        examples = take()
        stop = decoder.decode(messages, outcomes, first, examples)
        batch = Batch(messages, first, outcomes[first:stop], examples)
        if messages.labeller:
            examples.labels[:] = messages.labeller(batch.example_indices, examples.ids)
        yield batch
        if stop == len(outcomes):
            return
        first = stop


def decode_ahead(
    items: Iterable[Messages | Position], decoder: Decoder
) -> Generator[Batch | Position | None, None, None]:
    """The items, read and decoded on a thread of their own; None at short intervals while there are none."""
    buffers = cycle([Examples() for _ in range(BUFFERS)])

    def decoded() -> Iterator[Batch | Position]:
        for item in items:
            yield from [item] if isinstance(item, Position) else batches(decoder, item, buffers.__next__)

    return read_ahead(decoded(), BUFFERS, IDLE_SECONDS)
