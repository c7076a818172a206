"""What the worker asks of a source."""

import time
from collections.abc import Callable, Iterator, Sequence
from threading import Event
from typing import NamedTuple

from logitd.join_counts import JoinCounts
from logitd.messages import Cursor, Messages, Position  # Learners pickled by 0.2.0 name Cursor here

Task = Callable[[], None]  # for the learning thread, once it has learned all that came before
Item = Messages | Position | Task


class Rejection(NamedTuple):
    """A rejected message: its index in its `Messages`, and why."""

    index_in_run: int
    reason: str


class Source:
    """A stream of messages. `read` runs on the reading thread, and the other methods on any thread."""

    kind: str  # the key of this source's position in a checkpoint
    join_on: str | None = None  # the field of the id by which it finds labels, if they come apart
    topic: str | None = None
    is_atomic = False  # no position tells how far it is, so there can be no checkpoint before its end
    delay = 0.0  # the seconds for which it holds each message back on purpose

    def read(self, position: Position, stop: Event) -> Iterator[Messages | Position]:
        """Yield what follows `position` (the source's own copy), until the end or soon after `stop` is set.

        A `Position` replaces the worker's: yield one on first finding out the stream's identity or start.
        Raise `Halt` or `Refusal` for what needs a person; wait out, and log, everything else.
        """
        raise NotImplementedError

    def can_read_again(self, partition: str | None = None) -> bool:
        """Whether a later run can come back to this partition, or to all of them."""
        return True

    def ready(self) -> bool:
        """Whether the stream can be read just now."""
        return True

    def trouble(self) -> str | None:
        """Why it cannot be read, if that is known."""
        return None

    def end_offsets(self) -> dict[str, int]:
        """The last known end of each partition, for lag. Never blocks."""
        return {}

    def lags(self, cursors: dict[str, Cursor]) -> tuple[dict[str, int], dict[str, float]]:
        """How far these are behind, in records and in seconds."""
        due = time.time() - self.delay
        ends = self.end_offsets().items()
        records = {name: max(0, end - cursors[name].offset) for name, end in ends if name in cursors}
        seconds = {
            name: max(0.0, due - cursors[name].time / 1000) if lag else 0.0
            for name, lag in records.items()
            if not lag or cursors[name].time >= 0
        }
        return records, seconds

    def compacted(self) -> int | None:
        """How many messages compaction had removed before they were read, if the stream is of such a kind."""
        return None

    def join_counts(self) -> JoinCounts | None:
        """What has become of the labels, if it joins them."""
        return None

    def progress(self) -> float | None:
        """The share of a finite stream that has been read, where that is known."""
        return None

    def set_aside(self, messages: Messages, rejections: Sequence[Rejection]) -> None:
        """Start keeping rejected messages somewhere safe."""

    def before_checkpoint(self) -> None:
        """Wait until all that was set aside is safe; else raise `OSError` or `Halt`."""

    def after_checkpoint(self, position: Position) -> None:
        """Tell others how far we are. Never blocks or raises."""

    def close(self) -> None:
        """Let go of everything, within two seconds."""
