"""Files, one after another, as a source."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from threading import Event

from logitd.settings.model import Settings
from logitd.sources.files.formats import Reader
from logitd.sources.files.identity import Mark, Start, find_start
from logitd.sources.files.run import Run
from logitd.sources.files.streams import Stopped
from logitd.sources.protocol import Cursor, Messages, Position, Source

log = logging.getLogger(__name__)
PIPE = "pipe"  # the partition of all that cannot be read twice, and so is always new


class FileSource(Source):
    kind = "files"

    def __init__(self, settings: Settings, paths: list[str]) -> None:
        self._readers = [Reader(settings, path) for path in paths]

    def read(self, position: Position, stop: Event) -> Iterator[Messages]:
        cursors = dict(position.cursors)
        with suppress(Stopped):
            for reader in self._readers:
                for messages in _unread(reader, cursors, stop):
                    cursors[messages.partition] = messages.cursor
                    yield messages

    def progress(self) -> float | None:
        inputs = [reader.input for reader in self._readers]
        if any(file.size is None for file in inputs):
            return None
        total = sum(file.size or 0 for file in inputs)
        return min(1.0, sum(file.bytes_read for file in inputs) / total) if total else 1.0


def _unread(reader: Reader, cursors: dict[str, Cursor], stop: Event) -> Iterator[Messages]:
    name, mark, start, last = reader.input.name, Mark(), None, None
    for run in reader.runs(stop):
        mark = mark.after(run)
        if not len(run.offsets):
            continue
        if start is None:
            start = Start(PIPE) if reader.input.size is None else find_start(reader.runs(stop), run, cursors)
        if run.offsets[-1] >= start.offset:
            if last is None and start.offset > 0:
                log.info("%s was learned in part before; going on from line %d", name, start.offset)
            last, last_mark = run.from_offset(start.offset), mark
            yield _messages(reader, start.partition, last, Cursor(int(run.offsets[-1]) + 1, str(mark)))
    if start is None:
        log.warning("%s holds no examples", name)
    elif last is None:
        log.warning("%s was learned before, and is not learned again", name)
    else:
        end = Cursor(int(last.offsets[-1]) + 1, str(last_mark._replace(finished=1)))
        yield _messages(reader, start.partition, last.from_offset(end.offset), end)


def _messages(reader: Reader, partition: str, run: Run, cursor: Cursor) -> Messages:
    return Messages(partition, cursor=cursor, syntax=reader.syntax, origin=reader.input.name, **run._asdict())
