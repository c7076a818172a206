"""Decoding a stream of messages, batch by batch."""

from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import cycle
from typing import NamedTuple

from logitd.compiled.jit import Array
from logitd.decode.decoder import Decoder
from logitd.decode.examples import Examples
from logitd.messages import Cursor, Messages, Position
from logitd.read_ahead import read_ahead

BUFFERS = 3  # one being learned, one being decoded, and one waiting
IDLE_SECONDS = 0.1


class Batch(NamedTuple):
    """Decoded messages of a run, from `first` on. `examples` is valid until the next item is asked for."""

    messages: Messages
    first: int
    outcomes: Array  # of just these messages
    examples: Examples

    @property
    def offsets(self) -> Array:
        return self.messages.offsets[self.first : self.first + len(self.outcomes)]

    @property
    def cursor(self) -> Cursor:
        """The place after its last message."""
        messages = self.messages
        stop = self.first + len(self.outcomes)
        is_last = stop == len(messages.offsets)
        return messages.cursor if is_last else messages.cursor._replace(offset=int(messages.offsets[stop]))


def batches(decoder: Decoder, messages: Messages, take: Callable[[], Examples]) -> Iterator[Batch]:
    """Decode a run into the buffers that `take` gives. An empty run gives one empty batch, for its cursor."""
    outcomes = decoder.initial_outcomes(messages)
    first = 0
    while True:
        examples = take()
        stop = decoder.decode(messages, outcomes, first, examples)
        yield Batch(messages, first, outcomes[first:stop], examples)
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
