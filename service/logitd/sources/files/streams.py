"""The bytes of a file, a gzipped file or a pipe."""

import codecs
import io
import os
import select
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event
from typing import Any

from isal import igzip, isal_zlib

from logitd.faults import Refusal, Stopped

STANDARD_INPUT = "-"
HEAD_BYTES = 2**16
Stream = io.RawIOBase | io.BufferedIOBase


class Unreadable(Exception):
    """What is wrong with a file, and what to do, as a sentence that the file's name will start."""


class Input:
    """One path from the command line. Making it checks that it can be read."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.name = "standard input" if path == STANDARD_INPUT else path
        self.is_gzipped = path.lower().endswith(".gz")
        self.suffix = os.path.splitext(path.lower().removesuffix(".gz"))[1]
        self.bytes_read = 0
        self.size: int | None = None  # a pipe has none, and can be read only once
        with self._refusing():
            if path != STANDARD_INPUT and not stat.S_ISFIFO(os.stat(path).st_mode):
                with open(path, "rb") as file:
                    self.size = os.fstat(file.fileno()).st_size if file.seekable() else None

    @contextmanager
    def open(self, stop: Event) -> Iterator[Stream]:
        """Its bytes from the start, unzipped. Any fault while it is open becomes a Refusal that names it."""
        with self._refusing(), _File(self, stop) as file:
            yield igzip.open(file) if self.is_gzipped else file  # type: ignore[no-untyped-call]

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except Unreadable as fault:
            raise Refusal(f"{self.name} {fault}") from None
        except EOFError:
            raise Refusal(f"{self.name} is cut off; run again with the whole file to go on") from None
        except (igzip.BadGzipFile, isal_zlib.error):  # type: ignore[misc]
            raise Refusal(f"{self.name} is damaged, or is not the gzip file that its name says") from None
        except OSError as error:
            raise Refusal(f"{self.name} cannot be read: {error.strerror or error}") from None


class _File(io.FileIO):
    """Gives what has arrived, and never waits past `stop`."""

    def __init__(self, origin: Input, stop: Event) -> None:
        if origin.path == STANDARD_INPUT:
            super().__init__(0, closefd=False)
        else:  # else opening a named pipe would wait for its writer
            super().__init__(os.open(origin.path, os.O_RDONLY | os.O_NONBLOCK))
        self._origin = origin
        self._stop = stop
        self._arrivals = select.poll()
        self._arrivals.register(self, select.POLLIN)
        origin.bytes_read = 0

    read = io.RawIOBase.read  # type: ignore[assignment]  # goes through `readinto`

    def readinto(self, buffer: Any) -> int:
        while not self._stop.is_set():
            if self._arrivals.poll(100):
                return self._drain(memoryview(buffer))
        raise Stopped

    def _drain(self, room: memoryview) -> int:
        filled = 0
        while count := super().readinto(room[filled:]):
            filled += count
            if filled == len(room) or not self._arrivals.poll(0):
                break
        self._origin.bytes_read += filled
        return filled


class Rewritten(io.RawIOBase):
    """A stream whose bytes are changed in place on their way through."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    def rewrite(self, data: memoryview) -> int:
        """Return how many bytes are left."""
        raise NotImplementedError

    def check_end(self) -> None:
        """Raise if the stream may not end here."""

    def readinto(self, buffer: Any) -> int:
        while count := self._stream.readinto(buffer):
            if kept := self.rewrite(memoryview(buffer)[:count]):
                return kept
        self.check_end()
        return 0


class AsUtf8(io.RawIOBase):
    """Text of any encoding as UTF-8, with every kind of line end as a newline."""

    def __init__(self, stream: Stream, encoding: str) -> None:
        self._pieces = filter(None, _transcoded(stream, encoding))
        self._piece = b""

    def readinto(self, buffer: Any) -> int:
        piece = self._piece or next(self._pieces, b"")
        count = min(len(buffer), len(piece))
        memoryview(buffer)[:count] = piece[:count]
        self._piece = piece[count:]
        return count


def _transcoded(stream: Stream, encoding: str) -> Iterator[bytes]:
    """It gives what has arrived, where io.TextIOWrapper would wait for a pipe to fill a whole read."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    while data := stream.read(16 * HEAD_BYTES):
        yield decoder.decode(data).encode()
    yield decoder.decode(b"", final=True).encode()


class Peeked(io.RawIOBase):
    """A stream whose `head` can be looked at, and changed, before it is read."""

    def __init__(self, stream: Stream, is_enough: Callable[[bytes], object]) -> None:
        self._stream = stream
        self.head = b""
        while len(self.head) < 16 * HEAD_BYTES and (more := stream.read(HEAD_BYTES)):
            self.head += more
            if is_enough(self.head):
                break

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self.head:
            return self._stream.readinto(buffer) or 0
        count = min(len(buffer), len(self.head))
        memoryview(buffer)[:count] = self.head[:count]
        self.head = self.head[count:]
        return count
