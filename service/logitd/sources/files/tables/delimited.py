"""CSV and TSV with a header. A message's offset is its row's number, as a spreadsheet shows it."""

import codecs
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from logitd import limits
from logitd.compiled.jit import Array
from logitd.decode.outcomes import Outcome
from logitd.settings.model import Settings
from logitd.sources.files.lines import NEWLINE, too_large, whole_lines
from logitd.sources.files.run import Run
from logitd.sources.files.streams import Peeked, Stream, Unreadable
from logitd.sources.files.tables.dialect import SAMPLE_LINES, Dialect, find_dialect
from logitd.sources.files.tables.objects import Column, Template, Texts
from logitd.sources.files.tables.rows import OneRowALine


def delimited_runs(stream: Stream, settings: Settings) -> Iterator[Run]:
    try:
        if settings.encoding != "utf-8":
            stream = pa.transcoding_input_stream(pa.PythonFile(stream, "r"), settings.encoding, "utf-8")
        text = Peeked(stream, lambda head: len(head.splitlines()) > SAMPLE_LINES)
        lines = text.head.removeprefix(codecs.BOM_UTF8).splitlines(keepends=True)
        sample = list(codecs.iterdecode(lines[:SAMPLE_LINES], "utf-8"))
        if dialect := find_dialect(sample, settings):
            text.head = b"".join(lines[dialect.header_lines :])
            parser = _Parser(dialect, settings.literal_quotes)
            for block in whole_lines(OneRowALine(text, dialect.separator, settings.literal_quotes)):
                yield from parser.runs(block)
    except UnicodeError:
        advice = "name its encoding, as in --encoding cp1252 or --encoding utf-16"
        raise Unreadable(f"is not {settings.encoding} text; {advice}") from None


class _Parser:
    def __init__(self, dialect: Dialect, literal_quotes: bool) -> None:
        self._dialect, self._next_row = dialect, dialect.header_rows + 1
        self._template = Template.of_object([name for name in dialect.names if name])
        self._left_out: dict[int, str | None] = {}  # row -> the reason, or None for an empty row
        places = [str(place) for place in range(len(dialect.names))]
        self._options = (
            pa.csv.ReadOptions(column_names=places, use_threads=False, block_size=4 * limits.MESSAGE_BYTES),
            pa.csv.ParseOptions(
                delimiter=dialect.separator,
                quote_char=not literal_quotes and '"',
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=self._leave_out,
            ),
            pa.csv.ConvertOptions(
                column_types=dict.fromkeys(places, pa.large_string()),
                include_columns=[place for place, name in zip(places, dialect.names, strict=True) if name],
                check_utf8=False,
            ),
        )

    def runs(self, block: Array) -> Iterator[Run]:
        if len(block) > limits.MESSAGE_BYTES and NEWLINE not in block[: limits.MESSAGE_BYTES + 1]:
            yield _run(
                Texts(block[:0], np.zeros(1, np.int64)),
                np.arange(0),
                {self._next_row: Outcome.TOO_LARGE.name},
            )
            self._next_row += 1
            block = np.frombuffer(block.tobytes().partition(b"\n")[2], np.uint8)
        if len(block):
            yield from self._parse(block)

    def _parse(self, block: Array) -> Iterator[Run]:
        if block.max() > 127:
            codecs.decode(block.data, "utf-8")
        table = pa.csv.read_csv(pa.py_buffer(block), *self._options)
        left_out, self._left_out = self._left_out, {}
        first, self._next_row = self._next_row, self._next_row + len(table) + len(left_out)
        numbers = np.setdiff1d(np.arange(first, self._next_row), list(left_out), assume_unique=True)
        refused = {number: reason for number, reason in left_out.items() if reason}
        step = self._template.rows_a_run
        for start in range(0, max(1, len(table)), step):
            chunks = [
                column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
                for column in table.slice(start, step).columns
            ]
            texts = self._template.fill([Column(chunk, self._dialect.kind) for chunk in chunks])
            end = numbers[start + step] if start + step < len(table) else self._next_row
            due = {number: refused.pop(number) for number in list(refused) if number < end}
            yield _run(texts, numbers[start : start + step], due)

    def _leave_out(self, row: Any) -> str:
        is_empty = not row.text.replace(self._dialect.separator, "").strip()
        self._left_out[self._next_row + row.number - 1] = None if is_empty else Outcome.MALFORMED.name
        return "skip"


def _run(texts: Texts, numbers: Array, refused: dict[int, str]) -> Run:
    """Drop the empty rows, and put the refused ones in their places."""
    is_filled, holes = texts.bounds[:-1] < texts.bounds[1:], np.array(list(refused), np.int64)
    starts, ends, offsets = texts.bounds[:-1][is_filled], texts.bounds[1:][is_filled], numbers[is_filled]
    if refused:
        places = offsets.searchsorted(holes)
        starts, ends = np.insert(starts, places, 0), np.insert(ends, places, 0)
        offsets = np.insert(offsets, places, holes)
    reasons = dict(zip(offsets.searchsorted(holes).tolist(), refused.values(), strict=True))
    return Run(texts.data, starts, ends, offsets, reasons | too_large(texts.data, starts, ends))
