"""The state folder: numbered checkpoints, and a lock for the one process that writes them."""

import fcntl
import io
import logging
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from logitd.checkpoint import format
from logitd.checkpoint.contents import Checkpoint, Header
from logitd.checkpoint.retention import Stored, expendable
from logitd.faults import Refusal

log = logging.getLogger(__name__)
Contents = TypeVar("Contents")
_NAME = re.compile(r"checkpoint-(\d+)-(\d{8}T\d{6}Z)\.logitd")
_TIME = "%Y%m%dT%H%M%SZ"


class Store:
    """Reading needs no lock: a checkpoint never changes once it has its name."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def lock(self) -> BinaryIO:
        """The folder is ours until the returned file is closed, or the process ends."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            file = (self.folder / "lock").open("ab")
        except OSError as error:
            raise Refusal(f"--state-dir {self.folder} cannot be written: {error.strerror}") from None
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            file.close()
            held = isinstance(error, BlockingIOError)
            cause = (
                "is in use by another worker: stop it, or give this one its own" if held else error.strerror
            )
            raise Refusal(
                f"--state-dir {self.folder} {'' if held else 'cannot be locked: '}{cause}"
            ) from None
        return file

    def stored(self) -> list[Stored]:
        """Oldest first."""
        found = []
        for path in self.folder.iterdir() if self.folder.is_dir() else ():
            if name := _NAME.fullmatch(path.name):
                written = datetime.strptime(name[2], _TIME).replace(tzinfo=UTC).timestamp()
                with suppress(FileNotFoundError):  # the worker has just thinned it out
                    found.append(Stored(int(name[1]), written, path.stat().st_size, path))
        return sorted(found)

    def find(self, name: str) -> Stored:
        """A kept checkpoint, by its number or its file's name."""
        stored = self.stored()
        for one in stored:
            if one.number == number_in(name):
                return one
        kept = ", ".join(str(one.number) for one in stored) or "none"
        raise Refusal(f"{self.folder} has no checkpoint {name}; it has {kept}")

    def load(self, stored: Stored) -> Checkpoint:
        try:
            return _open(stored, format.read)
        except format.Damaged as damage:
            raise Refusal(f"{stored.path} is damaged: {damage}") from None

    def header(self, stored: Stored) -> Header | None:
        """None if it cannot be read."""
        with suppress(format.Damaged):
            return _open(stored, format.read_header)
        return None

    def latest(self, fit: Callable[[Stored], bool] = lambda _: True) -> tuple[Stored, Checkpoint] | None:
        """The newest sound checkpoint of those that fit; None only if none fits."""
        candidates = [one for one in self.stored() if fit(one)]
        for one in reversed(candidates):
            try:
                return one, _open(one, format.read)
            except format.Damaged as damage:
                log.warning("%s is damaged (%s); falling back to the checkpoint before it", one.path, damage)
        if candidates:
            raise Refusal(
                f"every checkpoint in {self.folder} is damaged: restore one from a backup, "
                "or give an empty --state-dir to learn from the start"
            )
        return None

    def save(self, checkpoint: Checkpoint) -> Stored:
        """After a crash at any step, the folder holds all of the new checkpoint or none of it."""
        number, now = max((one.number for one in self.stored()), default=0) + 1, time.time()
        path = self.folder / f"checkpoint-{number:06d}-{time.strftime(_TIME, time.gmtime(now))}.logitd"
        partial = self.folder / "partial.tmp"
        try:
            with _Uncached(partial.open("wb", buffering=0)) as file:
                format.write(checkpoint, file)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        _sync(self.folder)
        return Stored(number, now, path.stat().st_size, path)

    def thin(self, budget: int) -> None:
        for one in expendable(self.stored(), time.time(), budget):
            one.path.unlink(missing_ok=True)


class _Uncached(io.BufferedWriter):
    """Sends what is written on its way at once, and frees its pages, which would count as the worker's memory."""

    def write(self, data: Any) -> int:
        written = super().write(data)
        with suppress(AttributeError, OSError):
            os.posix_fadvise(self.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return written


def number_in(name: str) -> int | None:
    match = re.fullmatch(r"(\d+)", name) or _NAME.fullmatch(Path(name).name)
    return int(match[1]) if match else None


def _open(stored: Stored, read: Callable[[BinaryIO], Contents]) -> Contents:
    try:
        with stored.path.open("rb") as file:
            return read(file)
    except PermissionError:
        raise Refusal(f"{stored.path} may not be read by this user") from None
    except OSError as error:
        raise format.Damaged(error.strerror) from None


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
