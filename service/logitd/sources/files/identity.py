"""Knowing a file by what it holds.

A file's partition is named after its first message. Its cursor's mark holds the length and checksum of all
that was read, which tells apart files that start alike. For a table that is its rows as JSON, so a change to
how those are spelled changes the checkpoint's format.
"""

import hashlib
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from crc32c import crc32c

from logitd.sources.files.run import Run
from logitd.sources.protocol import Cursor


class Mark(NamedTuple):
    length: int = 0
    checksum: int = 0
    last_offset: int = 0  # of the last message within that length
    finished: int = 0  # 1 if the file ended here

    @classmethod
    def parse(cls, text: str) -> "Mark":
        return cls(*map(int, text.split(":")))

    def __str__(self) -> str:
        return ":".join(map(str, self))

    def after(self, run: Run, start: int = 0, end: int | None = None) -> "Mark":
        data = run.data[start:end]
        within = run.offsets[run.starts < run.ends.clip(max=start + len(data))]
        last_offset = int(within[-1]) if len(within) else self.last_offset
        return Mark(self.length + len(data), crc32c(data.data, self.checksum), last_offset)


class Start(NamedTuple):
    partition: str
    offset: int = 0


def find_start(runs: Iterable[Run], first: Run, cursors: Mapping[str, Cursor]) -> Start:
    """Where to go on in the file whose first message is in `first`. `runs` reads it again, if need be."""
    family = hashlib.sha256(first.data[first.starts[0] : first.ends[0]].data).hexdigest()[:12]
    alike = {name: cursor for name, cursor in cursors.items() if name.startswith(family)}
    new_name = f"{family}-{len(alike)}"
    if not alike or not (matches := _matches(runs, alike)):
        return Start(new_name)
    best = max(matches, key=lambda start: (start.offset, Mark.parse(alike[start.partition].mark).finished))
    # A finished file keeps its cursor when a longer one goes on from it, so that both stay known.
    return Start(new_name, best.offset) if Mark.parse(alike[best.partition].mark).finished else best


def _matches(runs: Iterable[Run], cursors: Mapping[str, Cursor]) -> list[Start]:
    """The cursors whose marks are true of this file."""
    waiting = sorted(((Mark.parse(cursor.mark), name) for name, cursor in cursors.items()), reverse=True)
    seen, matches = Mark(), []
    for run in runs:
        base = seen.length
        while waiting and waiting[-1][0].length <= base + len(run.data):
            mark, name = waiting.pop()
            seen = seen.after(run, seen.length - base, mark.length - base)
            if seen.checksum == mark.checksum:
                # The same rows of a table have other numbers once it is saved with a title.
                offset = cursors[name].offset + seen.last_offset - mark.last_offset
                # A last line that was still being written has grown since, and is read again.
                grown = (run.starts < mark.length - base) & (mark.length - base < run.ends)
                matches.append(Start(name, int(run.offsets[grown].min(initial=offset))))
        if not waiting:
            break
        seen = seen.after(run, seen.length - base)
    return matches
