"""Decoding a stream of messages, batch by batch."""

from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import Any, NamedTuple, TypeVar

import numpy as np

from logitd import threads
from logitd.compiled.jit import Array
from logitd.decode.decoder import Decoder
from logitd.decode.examples import FULL_EXAMPLES, Examples
from logitd.messages import Cursor, Messages
from logitd.outcomes import Outcome
from logitd.read_ahead import Barrier, work_ahead

BUFFERS = 3  # one being learned, one being decoded, and one waiting
IDLE_SECONDS = 0.1
_AIMED_FULLNESS = 0.95
Other = TypeVar("Other")  # what a stream has beside its messages, such as a position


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

    def example_messages(self, chosen: Array | slice = slice(None)) -> Messages:
        """The messages of these of its examples, to be read in another way."""
        whole, indices = self.messages, self.example_indices[chosen]
        return replace(
            whole, starts=whole.starts[indices], ends=whole.ends[indices], refused={}, labeller=None
        )


class _Part(NamedTuple):
    """Some messages of a run that are still to be decoded."""

    messages: Messages
    outcomes: Array  # of the whole run
    first: int
    stop: int


def batches(decoder: Decoder, messages: Messages, take: Callable[[], Examples]) -> Iterator[Batch]:
    """Decode a run into the buffers that `take` gives. An empty run gives one empty batch, for its cursor."""
    part: _Part | None = _Part(messages, decoder.initial_outcomes(messages), 0, len(messages.starts))
    while part:
        batch, part = _first_batch(decoder, part, take())
        _label(batch)
        yield batch


def decode_ahead(
    items: Iterable[Messages | Other], decoder: Decoder
) -> Generator[Batch | Other | None, None, None]:
    """The items, read and decoded on the helper threads; None at short intervals while there are none."""
    cutter = _Cutter(decoder)
    decoders = [decoder, *(decoder.twin() for _ in range(threads.helpers() - 1))]
    workers = [partial(cutter.decode, each, cycle([Examples() for _ in range(BUFFERS)])) for each in decoders]
    return work_ahead(cutter.parts(items), workers, _label, BUFFERS, IDLE_SECONDS)


class _Cutter:
    """Cuts runs into parts that are likely to fill one buffer each, for threads to decode side by side."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder
        self._length = FULL_EXAMPLES

    def parts(self, items: Iterable[Messages | Other]) -> Iterator[_Part | Other | Barrier]:
        for item in items:
            if not isinstance(item, Messages):
                yield item
                continue
            outcomes = self._decoder.initial_outcomes(item)
            stop = 0
            while True:
                first, stop = stop, min(stop + self._length, len(outcomes))
                yield _Part(item, outcomes, first, stop)
                if stop == len(outcomes):
                    break
            if item.labeller:  # it is valid only until the next run is asked for
                yield Barrier()

    def decode(self, decoder: Decoder, buffers: Iterator[Examples], job: Any) -> tuple[Any, _Part | None]:
        if not isinstance(job, _Part):
            return job, None
        batch, rest = _first_batch(decoder, job, next(buffers))
        if fullness := batch.examples.fullness:
            self._length = int(
                max(1, min(_AIMED_FULLNESS * len(batch.outcomes) / fullness, 4 * FULL_EXAMPLES))
            )
        return batch, rest


def _first_batch(decoder: Decoder, part: _Part, examples: Examples) -> tuple[Batch, _Part | None]:
    """As many as fit the buffer, and the part that is left."""
    stop = decoder.decode(part.messages, part.outcomes[: part.stop], part.first, examples)
    batch = Batch(part.messages, part.first, part.outcomes[part.first : stop], examples)
    return batch, part._replace(first=stop) if stop < part.stop else None


def _label(batch: object) -> None:
    if isinstance(batch, Batch) and batch.messages.labeller:
        batch.examples.labels[:] = batch.messages.labeller(batch.example_indices, batch.examples.ids)
