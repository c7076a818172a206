"""CSV and TSV with a header. A message's offset is its row's number, as a spreadsheet shows it."""

import codecs
from collections.abc import Iterator

import numpy as np

from logitd.compiled.jit import Array
from logitd.compiled.primitives import BLOCK
from logitd.outcomes import Outcome
from logitd.settings.model import Settings
from logitd.sources.files.lines import NEWLINE, too_large, whole_lines
from logitd.sources.files.run import Run
from logitd.sources.files.streams import AsUtf8, Peeked, Stream, Unreadable
from logitd.sources.files.tables.cells import AMBIGUOUS, QUOTE
from logitd.sources.files.tables.dialect import SAMPLE_LINES, find_dialect
from logitd.sources.files.tables.rows import NO_QUOTE, OneRowALine
from logitd.sources.files.tables.splitting import Layout, write_rows
from logitd.sources.files.tables.template import Template, room_for

RUN_BYTES, RUN_ROWS = 2**22, 2**16
_TWO_READINGS = (
    "has a number such as 1,234 or 1.234, which can be read in two ways; "
    "set --decimal point or --decimal comma"
)


def delimited_runs(stream: Stream, settings: Settings) -> Iterator[Run]:
    try:
        if settings.encoding != "utf-8":
            stream = AsUtf8(stream, settings.encoding)
        text = Peeked(stream, lambda head: len(head.splitlines()) > SAMPLE_LINES)
        lines = text.head.removeprefix(codecs.BOM_UTF8).splitlines(keepends=True)
        sample = list(codecs.iterdecode(lines[:SAMPLE_LINES], "utf-8"))
        if dialect := find_dialect(sample, settings):
            text.head = b"".join(lines[dialect.header_lines :])
            layout = Layout(
                separator=ord(dialect.separator),
                quote=NO_QUOTE if settings.literal_quotes else QUOTE,
                kind=dialect.kind.value,
                is_named=np.array([bool(name) for name in dialect.names]),
                template=Template.of_object([name for name in dialect.names if name]),
            )
            blocks = whole_lines(OneRowALine(text, layout.separator, layout.quote))
            yield from _runs(layout, blocks, dialect.header_rows + 1)
    except UnicodeError:
        advice = "name its encoding, as in --encoding cp1252 or --encoding utf-16"
        raise Unreadable(f"is not {settings.encoding} text; {advice}") from None


def _runs(layout: Layout, blocks: Iterator[Array], row: int) -> Iterator[Run]:
    ends, outcomes = np.empty(RUN_ROWS, np.int64), np.empty(RUN_ROWS, np.uint8)
    for block in blocks:
        lines = block[:-1] if block[-1] == NEWLINE else block
        data = np.append(lines, np.full(1 + BLOCK, NEWLINE, np.uint8))
        start, room = 0, RUN_BYTES
        while start < len(data) - BLOCK:
            out, first = np.empty(room, np.uint8), start
            count, start = write_rows(layout, data, start, out, ends, outcomes)
            if count == AMBIGUOUS:
                raise Unreadable(_TWO_READINGS)
            if count:
                _check_encoding(block[first:start], outcomes[0])
                yield _run(out[: ends[count - 1]], ends[:count], outcomes[:count], row)
            row, room = row + count, RUN_BYTES if count else room_for(layout.template, 1, len(data))


def _check_encoding(lines: Array, first_outcome: int) -> None:
    """Only a block's first row can be too large, and it may have been cut within a character."""
    if lines.max(initial=0) > 127:
        text = lines.tobytes()
        (text.partition(b"\n")[2] if first_outcome == Outcome.TOO_LARGE else text).decode()


def _run(text: Array, ends: Array, outcomes: Array, first_row: int) -> Run:
    (kept,) = (outcomes != Outcome.SKIPPED.value).nonzero()
    starts, ends, outcomes = np.append(0, ends[:-1])[kept], ends[kept], outcomes[kept]
    refused = {int(index): Outcome(outcomes[index]).name for index in np.flatnonzero(outcomes)}
    return Run(text, starts, ends, first_row + kept, refused | too_large(text, starts, ends))
