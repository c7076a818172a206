"""The numbered checkpoints in a store: finding, loading, saving and thinning them."""

import logging
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from logitd.checkpoint import format
from logitd.checkpoint.contents import Checkpoint, Header
from logitd.checkpoint.retention import Stored, expendable
from logitd.checkpoint.store import Folder, Store
from logitd.checkpoint.tags import Tag, tags_in
from logitd.faults import Refusal, Unavailable
from logitd.settings.state import folder_or_bucket

log = logging.getLogger(__name__)
_NAME = re.compile(r"checkpoint-(\d+)-(\d{8}T\d{6}Z)\.logitd")
_TIME = "%Y%m%dT%H%M%SZ"


class Checkpoints:
    """Only the holder of the store's lock may save or thin. Anyone may read."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def stored(self) -> list[Stored]:
        """Oldest first. A store that does not exist has none."""
        return _checkpoints_in(self._sizes())

    def tags(self) -> dict[str, Tag]:
        return tags_in(self._sizes())

    def untagged(self) -> list[Stored]:
        """Those that may be deleted."""
        sizes = self._sizes()
        tagged = {tag.number for tag in tags_in(sizes).values()}
        return [one for one in _checkpoints_in(sizes) if one.number not in tagged]

    def tag(self, name: str) -> Tag:
        tags = self.tags()
        if name.lower() not in tags:
            raise Refusal(f"{self.store} has no tag {name}; it has {', '.join(sorted(tags)) or 'none'}")
        return tags[name.lower()]

    def find(self, number: int) -> Stored:
        stored = self.stored()
        for one in stored:
            if one.number == number:
                return one
        kept = ", ".join(str(one.number) for one in stored) or "none"
        raise Refusal(f"{self.store} has no checkpoint {number}; it has {kept}")

    def load(self, stored: Stored, wanted: format.Wanted = format.EVERYTHING) -> Checkpoint:
        """The checkpoint, with the wanted arrays. It is refused if it is damaged."""
        try:
            return self._read(stored, wanted)
        except format.Damaged as damage:
            raise Refusal(f"{self.describe(stored)} is damaged: {damage}") from None

    def header(self, stored: Stored) -> Header | None:
        """None if it cannot be read."""
        with suppress(format.Damaged), self._opened(stored) as file:
            return format.read_header(file)
        return None

    def latest(
        self, fits: Callable[[Stored], bool] = lambda _: True, wanted: format.Wanted = format.EVERYTHING
    ) -> tuple[Stored, Checkpoint] | None:
        """The newest sound checkpoint of those that fit; None only if none fits."""
        candidates = [one for one in self.stored() if fits(one)]
        for one in reversed(candidates):
            try:
                return one, self._read(one, wanted)
            except format.Damaged as damage:
                log.warning(
                    "%s is damaged (%s); falling back to the checkpoint before it", self.describe(one), damage
                )
        if candidates:
            raise Refusal(
                f"every checkpoint in {self.store} is damaged: restore one from a backup, "
                "or give an empty --state-dir to learn from the start"
            )
        return None

    def save(self, checkpoint: Checkpoint) -> Stored:
        """Write it under the next number."""
        number = max((one.number for one in self.stored()), default=0) + 1
        now = time.time()
        name = f"checkpoint-{number:06d}-{time.strftime(_TIME, time.gmtime(now))}.logitd"
        self.store.create(name, lambda file: format.write(checkpoint, file))
        return Stored(number, now, self.store.sizes().get(name, 0), name)

    def thin(self, budget: int) -> None:
        """Delete those that are expendable now, given so many bytes for all that have no tag."""
        for one in expendable(self.untagged(), time.time(), budget):
            self.store.delete(one.name)

    def describe(self, stored: Stored) -> str:
        """How a message names it."""
        return f"{self.store}/{stored.name}"

    def _sizes(self) -> dict[str, int]:
        with suppress(FileNotFoundError):
            return self.store.sizes()
        return {}

    def _read(self, stored: Stored, wanted: format.Wanted) -> Checkpoint:
        with self._opened(stored) as file:
            return format.read(file, wanted)

    @contextmanager
    def _opened(self, stored: Stored) -> Iterator[BinaryIO]:
        try:
            with self.store.open(stored.name) as file:
                yield file
        except Unavailable:
            raise
        except PermissionError:
            raise Refusal(f"{self.describe(stored)} may not be read by this user") from None
        except OSError as error:
            raise format.Damaged(error.strerror) from None


def checkpoints_at(state_dir: Path | str | None) -> Checkpoints:
    """Those that --state-dir names."""
    if state_dir is None:
        raise Refusal("--state-dir is needed: the folder that `logitd run` or `logitd train` was given")
    try:
        place = folder_or_bucket(state_dir)
    except ValueError as error:
        raise Refusal(f"a state folder {error}") from None
    return Checkpoints(Folder(place) if isinstance(place, Path) else _bucket(place))


def _bucket(url: str) -> Store:
    try:
        from logitd.checkpoint.bucket import Bucket
    except ImportError:
        raise Refusal('object storage needs obstore: pip install ".[cloud]"') from None
    return Bucket(url)


def number_in(name: str) -> int | None:
    """The checkpoint's number that a user means, by a number or by a file's name."""
    match = re.fullmatch(r"(\d+)", name) or _NAME.fullmatch(name.rpartition("/")[2])
    return int(match[1]) if match else None


def _checkpoints_in(sizes: dict[str, int]) -> list[Stored]:
    found = []
    for name, size in sizes.items():
        if match := _NAME.fullmatch(name):
            written = datetime.strptime(match[2], _TIME).replace(tzinfo=UTC).timestamp()
            found.append(Stored(int(match[1]), written, size, name))
    return sorted(found)
