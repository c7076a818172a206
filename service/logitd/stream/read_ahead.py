"""Reading and decoding hold no model state, so they run ahead of learning on a thread of their own."""

import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from logitd.compiled.jit import Array
from logitd.decode.decoder import Decoder
from logitd.decode.examples import Examples
from logitd.settings.state import STRETCH
from logitd.sources.protocol import Cursor, Messages, Position

BATCHES = 3  # one being learned, one being decoded, and one waiting
IDLE_SECONDS = 0.1


class Batch(NamedTuple):
    """Messages first..stop of a run, decoded. `examples` is valid until the next item is asked for."""

    messages: Messages
    first: int
    outcomes: Array  # of just these messages
    examples: Examples

    @property
    def offsets(self) -> Array:
        return self.messages.offsets[self.first : self.first + len(self.outcomes)]

    @property
    def cursor(self) -> Cursor:
        messages, stop = self.messages, self.first + len(self.outcomes)
        is_last = stop == len(messages.offsets)
        return messages.cursor if is_last else messages.cursor._replace(offset=int(messages.offsets[stop]))


def batches(decoder: Decoder, messages: Messages, take: Callable[[], Examples]) -> Iterator[Batch]:
    """An empty run gives one empty batch, which moves the cursor."""
    outcomes, first = decoder.verdicts(messages), 0
    while True:
        examples = take()
        stop = decoder.decode(messages, outcomes, first, examples)
        yield Batch(messages, first, outcomes[first:stop], examples)
        if stop == len(outcomes):
            return
        first = stop


def without(stretches: tuple[str, ...], messages: Messages) -> Messages:
    """With the messages that --skip names emptied, which makes them skipped."""
    for match in filter(None, map(STRETCH.fullmatch, stretches)):
        if match[1] in (messages.partition, messages.origin):
            named = (int(match[2]) <= messages.offsets) & (messages.offsets <= int(match[3]))
            ends = messages.ends.copy()
            ends[named] = messages.starts[named]
            refused = {index: reason for index, reason in messages.refused.items() if not named[index]}
            messages = replace(messages, ends=ends, refused=refused)
    return messages


def read_ahead(
    items: Iterable[Messages | Position], decoder: Decoder, skip: tuple[str, ...] = ()
) -> Iterator[Batch | Position | None]:
    """The items, decoded; None at short intervals while there are none. An error arrives in its turn."""
    ready: queue.SimpleQueue[Batch | Position | BaseException] = queue.SimpleQueue()
    free: queue.SimpleQueue[Examples | None] = queue.SimpleQueue()
    for _ in range(BATCHES):
        free.put(Examples())

    def take() -> Examples:
        examples = free.get()
        if examples is None:
            raise GeneratorExit
        return examples

    def read() -> None:
        try:
            for item in items:
                for part in (
                    [item] if isinstance(item, Position) else batches(decoder, without(skip, item), take)
                ):
                    ready.put(part)
            ready.put(StopIteration())
        except BaseException as error:
            ready.put(error)

    threading.Thread(target=read, name="read", daemon=True).start()
    try:
        while True:
            try:
                item = ready.get(timeout=IDLE_SECONDS)
            except queue.Empty:
                yield None
                continue
            if isinstance(item, StopIteration):
                return
            if isinstance(item, BaseException):
                raise item
            yield item
            if isinstance(item, Batch):
                free.put(item.examples)
    finally:
        free.put(None)
