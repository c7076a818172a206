"""A store in object storage: Amazon S3 and its likes, Google Cloud Storage, or Azure Blob Storage.

These have no locks. So before each checkpoint a writer creates the next of a series of numbered claims, with a
put that fails if the object exists. Of two writers, the one that comes second to a number stops for good.
"""

import errno
import io
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from datetime import timedelta
from typing import Any, BinaryIO, cast

import obstore
from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import from_url

from logitd.checkpoint.store import Store
from logitd.faults import Halt, Unavailable

_CLAIM = re.compile(r"claim-(\d+)")
# Of an error's text: a URL's query may hold a signature, and timings would make each failure look new.
_LEFT_OUT = re.compile(r"\?\S+| in [\d.]+\S?s\b|, after \d+ retries.*?(?= - )")
_READ_BYTES = 2**21
# A checkpoint that fails is tried again at the next interval, so there is no need to insist.
_RETRIES: Any = {"max_retries": 3, "retry_timeout": timedelta(seconds=10)}
_CLIENT: Any = {"allow_http": True}  # for an endpoint that the user has given so


class Bucket(Store):
    """Credentials, the region and the endpoint come from each cloud's usual variables."""

    poll_seconds = 2.0  # each look is a request that is paid for

    def __init__(self, url: str) -> None:
        self._url = url
        self._writer = uuid.uuid4().hex.encode()
        self._claim = 0
        with self._errors():
            self._objects = from_url(url, retry_config=_RETRIES, client_options=_CLIENT)

    def __str__(self) -> str:
        return self._url

    def lock(self) -> AbstractContextManager[object]:
        self._claim = max(self._claims(), default=0)
        return nullcontext()

    def sizes(self) -> dict[str, int]:
        with self._errors():
            found = obstore.list_with_delimiter(self._objects)["objects"]
        return {each["path"]: each["size"] for each in found}

    def open(self, name: str) -> BinaryIO:
        with self._errors():
            size = obstore.head(self._objects, name)["size"]

        def read(start: int, count: int) -> Any:
            with self._errors():
                return obstore.get_range(self._objects, name, start=start, length=count)

        return io.BufferedReader(_Ranges(read, size), _READ_BYTES)

    def create(self, name: str, write: Callable[[BinaryIO], None]) -> None:
        self._make_next_claim()
        with self._errors():
            upload = obstore.open_writer(self._objects, name, max_concurrency=2)
            write(cast(BinaryIO, upload))
            upload.close()  # only this makes the object exist, so a failure must not lead to it

    def touch(self, name: str) -> None:
        with self._errors():
            obstore.put(self._objects, name, b"")

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError), self._errors():
            obstore.delete(self._objects, name)

    def _make_next_claim(self) -> None:
        """Old claims are deleted, so a writer that was away could make one again. A higher one shows that."""
        number = self._claim + 1
        with self._errors():
            try:
                obstore.put(self._objects, _claim_name(number), self._writer, mode="create")
                is_ours = True
            except AlreadyExistsError:  # as it is after a try of ours whose answer was lost
                is_ours = obstore.get(self._objects, _claim_name(number)).bytes() == self._writer
        claims = self._claims()
        if not is_ours or max(claims, default=0) > number:
            raise Halt(
                "superseded",
                f"--state-dir {self} is in use by another worker, so this one writes no more: "
                "stop one of them, or give this one its own",
            )
        self._claim = number
        for old in claims:
            if old < number:
                self.delete(_claim_name(old))

    def _claims(self) -> list[int]:
        return [int(match[1]) for match in map(_CLAIM.fullmatch, self.sizes()) if match]

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise FileNotFoundError(errno.ENOENT, "it does not exist") from None
        except (BaseError, OSError, ValueError) as error:
            cause = " ".join(str(error).partition("\n\nDebug source")[0].split())
            raise Unavailable(f"{self} cannot be used: {_LEFT_OUT.sub('', cause)[:400]}") from None


def _claim_name(number: int) -> str:
    return f"claim-{number:09d}"


class _Ranges(io.RawIOBase):
    """An object, read by ranges, so that no request lasts long enough to time out."""

    def __init__(self, read: Callable[[int, int], Any], size: int) -> None:
        self._read = read
        self._size = size
        self._place = 0

    def readable(self) -> bool:
        return True

    def readinto(self, room: Any) -> int:
        if count := min(len(room), self._size - self._place):
            room[:count] = memoryview(self._read(self._place, count)).cast("B")
            self._place += count
        return count
