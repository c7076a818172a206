"""Where checkpoint files are kept: what any store must do, and a folder that does it."""

import errno
import fcntl
import io
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, BinaryIO, Protocol

from logitd.faults import Refusal


class Store(Protocol):
    """Files by name, which never change once they have one. `str` names the store.

    A failure is an OSError. It is `Unavailable` if it says nothing about the file.
    """

    poll_seconds: float = 0.5  # between a replica's looks at it

    def lock(self) -> AbstractContextManager[object]:
        """Become the only writer: of two, one gets a Refusal here or a Halt from `create`. Readers need no lock."""

    def sizes(self) -> dict[str, int]:
        """The bytes of each file."""

    def open(self, name: str) -> BinaryIO:
        """To be read once, from start to end."""

    def create(self, name: str, write: Callable[[BinaryIO], None]) -> None:
        """After a crash at any step, the store holds all of the new file or none of it."""

    def touch(self, name: str) -> None:
        """Make an empty file. That needs no lock."""

    def delete(self, name: str) -> None:
        """It may be gone already."""


class Folder(Store):
    """A store in a file system."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __str__(self) -> str:
        return str(self._path)

    def lock(self) -> BinaryIO:
        """The folder is ours until the returned file is closed, or the process ends."""
        try:
            self._path.mkdir(parents=True, exist_ok=True)
            file = (self._path / "lock").open("ab")
        except OSError as error:
            raise Refusal(f"--state-dir {self} cannot be written: {error.strerror}") from None
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            file.close()
            held = "is in use by another worker: stop it, or give this one its own"
            cause = held if isinstance(error, BlockingIOError) else f"cannot be locked: {error.strerror}"
            raise Refusal(f"--state-dir {self} {cause}") from None
        return file

    def sizes(self) -> dict[str, int]:
        if not self._path.is_dir():
            raise FileNotFoundError(errno.ENOENT, "it is not a folder")
        sizes = {}
        for path in self._path.iterdir():
            with suppress(FileNotFoundError):  # the worker has just deleted it
                sizes[path.name] = path.stat().st_size
        return sizes

    def open(self, name: str) -> BinaryIO:
        return (self._path / name).open("rb")

    def create(self, name: str, write: Callable[[BinaryIO], None]) -> None:
        partial = self._path / "partial.tmp"
        try:
            with _Uncached(partial.open("wb", buffering=0)) as file:
                write(file)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self._path / name)
        finally:
            partial.unlink(missing_ok=True)
        _sync(self._path)

    def touch(self, name: str) -> None:
        (self._path / name).touch()
        _sync(self._path)

    def delete(self, name: str) -> None:
        (self._path / name).unlink(missing_ok=True)


class _Uncached(io.BufferedWriter):
    """Sends what is written on its way at once, and frees its pages, which would count as the worker's memory."""

    def write(self, data: Any) -> int:
        written = super().write(data)
        with suppress(AttributeError, OSError):
            os.posix_fadvise(self.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return written


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
