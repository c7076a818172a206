"""What the worker asks of a source."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from threading import Event
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

Syntax = Literal["json", "vw", "libsvm"]


class Cursor(NamedTuple):
    """A place in one partition or file. It stays valid if `offset` is moved back to an earlier message."""

    offset: int  # of the next message to read
    mark: str = ""  # the source's own proof that this is still the same log: an epoch, a checksum


@dataclass
class Position:
    """A place in a whole stream. A checkpoint keeps one for each kind of source."""

    identity: dict[str, str] = field(default_factory=dict)  # such as the cluster and topic ids
    cursors: dict[str, Cursor] = field(default_factory=dict)  # by partition
    losses: list[str] = field(default_factory=list)  # ranges that were gone, and that the user gave up


@dataclass(frozen=True)
class Messages:
    """A run of one partition's messages, in order; it may be empty, and only move the cursor.

    Message i is `data[starts[i]:ends[i]]`. The arrays stay unchanged for as long as this object lives.
    """

    partition: str
    data: NDArray[Any]  # uint8, contiguous
    starts: NDArray[Any]  # int64
    ends: NDArray[Any]  # int64; equal to the start where there is nothing to read (a tombstone): skipped
    offsets: NDArray[Any]  # int64, rising; in a file, line numbers
    cursor: Cursor  # the place after the last of them
    syntax: Syntax = "json"
    # Messages that the source itself could not read: index -> the name of an `Outcome`.
    refused: dict[int, str] = field(default_factory=dict)
    timestamp: float | None = None  # of the last message, in seconds since 1970
    origin: str = ""  # how a log line names the partition, such as "partition 3" or a file's path
    raw: Any = None  # whatever the source needs to set one of these messages aside whole


class Rejection(NamedTuple):
    index_in_run: int
    reason: str


class Source:
    """`read` runs on the reading thread, and the other methods on any thread."""

    kind: str  # the key of this source's position in a checkpoint

    def read(self, position: Position, stop: Event) -> Iterator[Messages | Position]:
        """Yield what follows `position` (the source's own copy), until the end or soon after `stop` is set.

        A `Position` replaces the worker's: yield one on first finding out the stream's identity or start.
        Raise `Halt` or `Refusal` for what needs a person; wait out, and log, everything else.
        """
        raise NotImplementedError

    def ready(self) -> bool:
        """Whether the stream can be read just now."""
        return True

    def end_offsets(self) -> dict[str, int]:
        """The last known end of each partition, for lag. Never blocks."""
        return {}

    def progress(self) -> float | None:
        """The share of a finite stream that has been read, where that is known."""
        return None

    def set_aside(self, messages: Messages, rejections: Sequence[Rejection]) -> None:
        """Start keeping rejected messages somewhere safe."""

    def before_checkpoint(self) -> None:
        """Wait a few seconds at most until all that was set aside is safe; else raise `OSError` or `Halt`."""

    def after_checkpoint(self, position: Position) -> None:
        """Tell others how far we are. Never blocks or raises."""

    def close(self) -> None:
        """Let go of everything, within two seconds."""
