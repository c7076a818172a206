"""Knowing a file by what it holds.

A file's partition is named after its first message. Its cursor's mark holds the length and checksum of all
that was read, which tells apart files that start alike. Of a table, a digest of each row's cells is counted, so
it stays known when it is saved in another dialect. Changing that digest changes the checkpoint's format.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import dropwhile, islice
from typing import NamedTuple

import numpy as np
import orjson
from crc32c import crc32c

from logitd.compiled.jit import Array, at, inline, kernel
from logitd.decode.keys import NO_KEY, joined, key_of
from logitd.messages import Cursor, Messages
from logitd.tables.columns import Cell, Columns

_DIGEST_BYTES = 8


class Mark(NamedTuple):
    """What was read of a file."""

    length: int = 0
    checksum: int = 0
    last_offset: int = 0  # of the last message within that length
    finished: int = 0  # 1 if the file ended here
    of_digests: int = 0  # 1 for a table, except that format 1 counted its rows as JSON
    before_last: int = 0  # the checksum without a table's last row, if that may have been half written

    @classmethod
    def parse(cls, text: str) -> "Mark":
        return cls(*map(int, text.split(":")))

    def __str__(self) -> str:
        return ":".join(map(str, self))

    def after(self, run: Messages, start: int = 0, end: int | None = None) -> "Mark":
        """With these bytes of the run read too."""
        data = run.data[start:end]
        within = run.offsets[run.starts < run.ends.clip(max=start + len(data))]
        last_offset = int(within[-1]) if len(within) else self.last_offset
        before_last = crc32c(data[:-_DIGEST_BYTES].data, self.checksum)
        return self._replace(
            length=self.length + len(data),
            checksum=crc32c(data[-_DIGEST_BYTES:].data, before_last),
            last_offset=last_offset,
            before_last=before_last if len(data) else self.before_last,
        )


class Start(NamedTuple):
    """Where to go on in a file, and the partition that it is known as."""

    partition: str
    offset: int = 0
    follows_whole_file: bool = False  # so another known one may come next
    doubt: str = ""  # what the user should know of how it differs


def counted(run: Messages) -> Messages:
    """The bytes that a mark counts. Joined, those of a file's runs are the same wherever they were cut."""
    if run.table is None:
        return run
    digests = np.zeros(len(run.table.kinds), np.uint64)
    _digest(run.table, digests)
    has_row = run.ends > run.starts
    ends = _DIGEST_BYTES * np.cumsum(has_row)
    return replace(
        run,
        data=digests[run.starts[has_row]].view(np.uint8),
        starts=ends - _DIGEST_BYTES * has_row,
        ends=ends,
    )


def find_start(
    read_again: Callable[[], Iterable[Messages]],
    first: Messages,
    cursors: Mapping[str, Cursor],
    folder_values: Mapping[str, str | None],
) -> Start:
    """Where to go on in the file whose first message is in `first`. It may be several known files, joined.

    The same rows in folders with other values are other entries, so a partition's name ends with a hash of those.
    """
    ending = f"@{_short_hash(orjson.dumps(folder_values))}" if folder_values else ""
    cursors = {name: cursor for name, cursor in cursors.items() if name.partition("@")[2] in ("", ending[1:])}
    start = last = _after_known(read_again, first, cursors)
    while last.follows_whole_file:
        rest = partial(_from_offset_on, read_again, last.offset)
        if (following := next(rest(), None)) is None:
            break
        last = _after_known(rest, following, cursors)
        start = start._replace(offset=max(start.offset, last.offset))
    return start if start.partition in cursors else start._replace(partition=start.partition + ending)


def family_of(first: Messages) -> str:
    """A hash of the run's first message. Only files that begin alike can be versions of each other."""
    text = replace(first, starts=first.starts[:1], ends=first.ends[:1]).as_text()
    return _short_hash(text.data[text.starts[0] : text.ends[0]].tobytes())


def _short_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


def from_offset(run: Messages, offset: int) -> Messages:
    """The run's messages from this offset on."""
    first = int(run.offsets.searchsorted(offset))
    rest = {name: getattr(run, name)[first:] for name in ("starts", "ends", "offsets", "owners")}
    for name in ("refused", "hints"):
        rest[name] = {index - first: text for index, text in getattr(run, name).items() if index >= first}
    return replace(run, **rest)


def _from_offset_on(read_again: Callable[[], Iterable[Messages]], offset: int) -> Iterator[Messages]:
    """The runs as they would be if the file began there."""
    runs = dropwhile(lambda run: not len(run.offsets) or run.offsets[-1] < offset, read_again())
    for run in islice(runs, 1):
        run = from_offset(run, offset)
        cut = int(run.starts[0]) if run.table is None else 0
        yield replace(run, data=run.data[cut:], starts=run.starts - cut, ends=run.ends - cut)
    yield from runs


def _after_known(
    read_again: Callable[[], Iterable[Messages]], first: Messages, cursors: Mapping[str, Cursor]
) -> Start:
    family = family_of(first)
    alike = {name: cursor for name, cursor in cursors.items() if name.startswith(family)}
    marks = {name: Mark.parse(cursor.mark) for name, cursor in alike.items()}
    matches = []
    for of_digests, bytes_of in enumerate((Messages.as_text, counted)):
        if chosen := {name: alike[name] for name, mark in marks.items() if mark.of_digests == of_digests}:
            matches += _matches(map(bytes_of, read_again()), chosen)
    new_name = f"{family}-{len(alike)}"
    if not matches:
        return Start(
            new_name,
            doubt="starts like a file that was learned, but differs; all of it is learned" * bool(alike),
        )
    best = max(matches, key=lambda start: (start.offset, marks[start.partition].finished))
    mark = marks[best.partition]
    # A finished file keeps its cursor when a longer one goes on from it, so that both stay known.
    if mark.finished and alike[best.partition].offset > mark.last_offset:
        return best._replace(partition=new_name, follows_whole_file=True)
    return best


def _matches(runs: Iterable[Messages], cursors: Mapping[str, Cursor]) -> list[Start]:
    """The cursors whose marks are true of this file."""
    waiting = sorted(((Mark.parse(cursor.mark), name) for name, cursor in cursors.items()), reverse=True)
    seen = Mark()
    matches = []
    for run in runs:
        base = seen.length
        while waiting and waiting[-1][0].length <= base + len(run.data):
            mark, name = waiting.pop()
            seen = seen.after(run, seen.length - base, mark.length - base)
            # The same rows of a table have other numbers once it is saved with a title.
            offset = cursors[name].offset + seen.last_offset - mark.last_offset
            # A last line that was still being written has grown since, and is read again.
            grown = run.offsets[(run.starts < mark.length - base) & (mark.length - base < run.ends)]
            if seen.checksum == mark.checksum:
                doubt = "was read before up to the middle of a line, which is read again" * len(grown)
                matches.append(Start(name, int(grown.min(initial=offset)), doubt=doubt))
            elif mark.before_last and seen.before_last == mark.before_last:
                matches.append(
                    Start(name, offset, doubt="has changed in the last row that was learned of it")
                )
        if not waiting:
            break
        seen = seen.after(run, seen.length - base)
    return matches


@kernel
def _digest(table: Columns, digests: Array) -> None:
    """A digest of each cell. Later nodes come first, so that a container finds those of its children."""
    stop = len(table.kinds)
    for number in range(len(table.nodes) - 1, -1, -1):
        node = table.nodes[number]
        name = key_of(NO_KEY, table.text, node.name_start, node.name_stop)
        for cell in range(node.first, stop):
            kind = table.kinds[at(cell)]
            value = table.values[at(cell)]
            digests[at(cell)] = name + kind
            if Cell.NUMERAL <= kind <= Cell.BYTES:
                digests[at(cell)] = key_of(name + kind, table.text, value, table.values[at(cell + 1)])
            elif Cell.FLOAT <= kind <= Cell.INTEGER:
                digests[at(cell)] = joined(name + kind, value)
        for child in range(node.first_child, node.first_child + node.children):
            _add_child(table, node.first, stop, table.nodes[child].first, digests)
        stop = node.first


@inline
def _add_child(table: Columns, first: int, stop: int, child_first: int, digests: Array) -> None:
    for cell in range(first, stop):
        if table.kinds[at(cell)] == Cell.OBJECT:
            digests[at(cell)] = joined(digests[at(cell)], digests[at(child_first + cell - first)])
        elif table.kinds[at(cell)] != Cell.NULL:
            for item in range(table.values[at(cell)], table.values[at(cell + 1)]):
                digests[at(cell)] = joined(digests[at(cell)], digests[at(child_first + item)])
