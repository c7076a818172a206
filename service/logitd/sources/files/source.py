"""Files, one after another, as a source."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from threading import Event

from logitd.faults import Stopped
from logitd.messages import Cursor, Messages, Partition, Position
from logitd.settings.model import Settings
from logitd.sources.files.folders import files_in, with_values
from logitd.sources.files.formats import FileReader
from logitd.sources.files.identity import Mark, Start, counted, find_start, from_offset
from logitd.sources.protocol import Source

log = logging.getLogger(__name__)
PIPE = "pipe"  # the partition of all that cannot be read twice, and so is always new


class FileSource(Source):
    """Each file is a partition, and one that was learned before is passed over."""

    kind = "files"

    def __init__(self, settings: Settings, paths: list[str], labelled: bool = True) -> None:
        self._readers = [FileReader(settings, path, labelled) for path in files_in(paths)]

    def can_read_again(self, partition: str | None = None) -> bool:
        return partition != PIPE if partition else all(each.input.size is not None for each in self._readers)

    def read(self, position: Position, stop: Event) -> Iterator[Messages]:
        cursors = dict(position.cursors)
        with suppress(Stopped):
            for reader in self._readers:
                for messages in _unread(reader, cursors, stop):
                    cursors |= {each.name: each.cursor for each in messages.partitions}
                    yield messages

    def progress(self) -> float | None:
        inputs = [reader.input for reader in self._readers]
        if any(file.size is None for file in inputs):
            return None
        total = sum(file.size or 0 for file in inputs)
        return min(1.0, sum(file.bytes_read for file in inputs) / total) if total else 1.0


def _unread(reader: FileReader, cursors: dict[str, Cursor], stop: Event) -> Iterator[Messages]:
    name = reader.input.name
    mark = Mark()
    start: Start | None = None
    last: Messages | None = None
    for run in reader.runs(stop):
        mark = mark.after(counted(run))._replace(of_digests=int(run.table is not None))
        mark = mark if run.may_be_cut else mark._replace(before_last=0)
        if not len(run.offsets):
            continue
        if start is None:
            is_pipe = reader.input.size is None
            start = (
                Start(PIPE)
                if is_pipe
                else find_start(lambda: reader.runs(stop), run, cursors, reader.folder_values)
            )
            if start.doubt:
                log.warning("%s %s", name, start.doubt)
        if run.offsets[-1] >= start.offset:
            if last is None and start.offset > 0:
                log.info("%s was learned in part before; going on from line %d", name, start.offset)
            partition = Partition(start.partition, name, Cursor(int(run.offsets[-1]) + 1, str(mark)))
            run = replace(run, partitions=(partition,), syntax=reader.syntax)
            yield (last := with_values(from_offset(run, start.offset), reader.folder_values))
    if start is None:
        log.warning("%s holds no examples", name)
    elif last is None:
        log.warning("%s was learned before, and is not learned again", name)
    else:
        (partition,) = last.partitions
        end = partition.cursor._replace(mark=str(Mark.parse(partition.cursor.mark)._replace(finished=1)))
        yield replace(from_offset(last, end.offset), partitions=(partition._replace(cursor=end),))
