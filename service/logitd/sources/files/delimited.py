"""CSV and TSV with a header, split by pyarrow. An offset is a row's number, as a spreadsheet shows it."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv

from logitd import limits
from logitd.compiled.jit import Array
from logitd.decode.names import matched_by
from logitd.messages import Messages, run_of
from logitd.outcomes import Outcome
from logitd.settings.model import Settings
from logitd.sources.files import lines
from logitd.sources.files.cells import find_units, read_cells
from logitd.sources.files.dialect import SAMPLE_LINES, Dialect, find_dialect
from logitd.sources.files.streams import AsUtf8, Peeked, Stream, Unreadable
from logitd.sources.files.units import UnitRemover
from logitd.tables.arrow import offsets_and_bytes
from logitd.tables.columns import NODE, PADDING, Cell, Columns, joined_columns

BYTES_PER_COLUMN = 2048  # in a block, at least, since pyarrow spends some time on each column of each block
_BLANK_LINE = re.compile(rb"(?<![^\n])\n")
_TWO_READINGS = (
    "has a number such as 1,234 or 1.234, which can be read in two ways; "
    "set --decimal point or --decimal comma"
)
_STRAY_QUOTE = "has a stray quote that would swallow the rows after it; mend it, or set --literal-quotes"


def delimited_runs(stream: Stream, settings: Settings, labelled: bool = True) -> Iterator[Messages]:
    """The rows below the header, a block at a time. Unless they are `labelled`, one of empty cells counts too."""
    try:
        text = Peeked(AsUtf8(stream, settings.encoding), lambda head: head.count(b"\n") > SAMPLE_LINES)
        head = text.head.removeprefix(codecs.BOM_UTF8).splitlines(keepends=True)
        # The head may end within a character.
        sample = [line.decode(errors="ignore") for line in head[:SAMPLE_LINES]]
        if dialect := find_dialect(sample, settings, labelled):
            text.head = b"".join(head[dialect.header_lines :])
            yield from _runs(
                text, _Reader(dialect, settings, labelled), _Splitter(dialect, settings.literal_quotes)
            )
    except UnicodeError:
        advice = "name its encoding, as in --encoding cp1252 or --encoding utf-16"
        raise Unreadable(f"is not {settings.encoding} text; {advice}") from None


class _Split(NamedTuple):
    table: Any  # the rows that have a cell for each column, in Arrow
    irregular: dict[int, str]  # the text of the others, by their place among all
    unfinished: bytes  # a last row that is still within quotes


class _Splitter:
    """Splits a block of whole lines. A line may end within a quoted cell, and so may the block."""

    def __init__(self, dialect: Dialect, literal_quotes: bool) -> None:
        self._columns = [str(number) for number in range(len(dialect.names))]
        self._syntax = {"delimiter": dialect.separator, "quote_char": False if literal_quotes else '"'}
        self._types = pa.csv.ConvertOptions(
            column_types=dict.fromkeys(self._columns, pa.large_binary()),
            include_columns=[
                column for column, name in zip(self._columns, dialect.names, strict=True) if name
            ],
        )
        # This goes after each block. Whether its quote opens a cell or closes one, it ends a row that is too
        # wide. pyarrow hands that row back, and whatever stands before the probe in it was unfinished.
        separators = (dialect.separator * len(self._columns)).encode()
        self._probe = separators + b'"' + separators
        within_cell = b"[^%b\\n]" % re.escape(dialect.separator).encode()
        self._quoted_cell = re.compile(rb'(?<!%b)"((?:[^"]++|"")*+)"(%b?)' % (within_cell, within_cell))

    def split(self, block: bytes) -> _Split:
        irregular: dict[int, str] = {}

        def set_aside(row: Any) -> str:
            irregular[row.number - 2] = row.text  # counted from 1, with the empty row
            return "skip"

        # An empty row comes first, since at the very start pyarrow would drop a byte-order mark.
        text = b"".join([b"\n", block, self._probe])
        table = pa.csv.read_csv(
            pa.py_buffer(text),
            pa.csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=self._columns),
            pa.csv.ParseOptions(
                **self._syntax,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            self._types,
        )[1:]
        unfinished = irregular.popitem()[1].encode().removesuffix(self._probe)
        if b'"' in block and block.count(b"\n") > len(table) + len(irregular):
            self._check_quotes(block[: len(block) - len(unfinished)])
        return _Split(table, irregular, unfinished)

    def _check_quotes(self, rows: bytes) -> None:
        """A cell of several lines that goes on after its closing quote was never meant to be quoted."""
        if any(cell[2] and b"\n" in cell[1] for cell in self._quoted_cell.finditer(rows)):
            raise Unreadable(_STRAY_QUOTE)


def _runs(stream: Stream, reader: "_Reader", splitter: _Splitter) -> Iterator[Messages]:
    dialect = reader.dialect
    row = dialect.header_rows + 1
    held = bytearray()  # a row that is still within quotes
    is_too_large = False  # that row
    size = min(max(lines.BLOCK_BYTES, BYTES_PER_COLUMN * len(dialect.names)), limits.MESSAGE_BYTES)
    for whole_lines in lines.whole_lines(stream, size):
        may_be_cut = bool(whole_lines[-1] != lines.NEWLINE)
        block = whole_lines.tobytes() + b"\n" * may_be_cut
        first_line = block.index(b"\n")
        if first_line > limits.MESSAGE_BYTES:  # its end is lost, so the row is taken to end with it
            block = block[first_line:]
            held.clear()
            is_too_large = True
        if not reader.labelled and len(dialect.names) > 1 and not held:
            block = _BLANK_LINE.sub(b"", block)  # pyarrow would make it a row of empty cells
        if held and b'"' not in block:
            held += block
        else:
            split = splitter.split(bytes(held) + block)
            held[:] = split.unfinished
            if count := len(split.table) + len(split.irregular):
                yield replace(reader.run(split, row, is_too_large), may_be_cut=may_be_cut)
                row += count
                is_too_large = False
        if len(held) > limits.MESSAGE_BYTES:  # all that matters of it is that it is within quotes
            held[:] = b'"\n'
            is_too_large = True
    if held:
        raise Unreadable(f"is cut off, or {_STRAY_QUOTE}")


class _Reader:
    """Makes messages of split rows."""

    def __init__(self, dialect: Dialect, settings: Settings, labelled: bool) -> None:
        self.dialect = dialect
        self.labelled = labelled
        self._settings = settings
        self._names = list(filter(None, dialect.names))
        self._units = UnitRemover()
        self._inferred: dict[str, bool] = {}

    def run(self, split: _Split, first_row: int, first_is_too_large: bool) -> Messages:
        """A repeat of the header is left out, as when files were joined. So is an empty row, if `labelled`."""
        table, filled = self._columns(split.table)
        is_example = (filled | (not self.labelled)) & ~self._is_header(split.table)
        is_regular = np.ones(table.rows + len(split.irregular), np.bool_)
        is_regular[list(split.irregular)] = False
        outcomes = np.empty(len(is_regular), np.uint8)
        outcomes[is_regular] = np.where(is_example, Outcome.EXAMPLE, Outcome.SKIPPED)
        for place, text in split.irregular.items():
            is_empty = not text.strip(" \t\n" + self.dialect.separator * self.labelled)
            outcomes[place] = Outcome.SKIPPED if is_empty else Outcome.MALFORMED
        if first_is_too_large:
            outcomes[0] = Outcome.TOO_LARGE
        kept = np.flatnonzero(outcomes != Outcome.SKIPPED.value)
        starts: Array = (np.cumsum(is_regular) - is_regular)[kept]
        outcomes = outcomes[kept]
        refused = {int(index): Outcome(outcomes[index]).name for index in np.flatnonzero(outcomes)}
        hint = (
            f"it does not have the header's {len(self.dialect.names)} cells; check --separator and the quotes"
        )
        hints = {index: hint for index, reason in refused.items() if reason == Outcome.MALFORMED.name}
        ends = starts + (outcomes == Outcome.EXAMPLE.value)
        return run_of(
            np.zeros(0, np.uint8), starts, ends, first_row + kept, refused=refused, hints=hints, table=table
        )

    def _columns(self, table: Any) -> tuple[Columns, Array]:
        columns, filled, with_units = _columns(table, self.dialect)
        is_changed = False
        for index in np.flatnonzero(with_units).tolist():
            name = self._names[index]
            if self._is_inferred(name) and (numbers := self._units.numbers_of(name, table[index])):
                table = table.set_column(index, str(index), numbers)
                is_changed = True
        return _columns(table, self.dialect)[:2] if is_changed else (columns, filled)

    def _is_inferred(self, name: str) -> bool:
        """Whether the column's type is left to its values. Else they stay as they are written."""
        if name not in self._inferred:
            named = {each.setting for each in matched_by([name], self._settings)}
            is_left_out = "ignore_fields" in named or (self._settings.fields and "fields" not in named)
            self._inferred[name] = not (is_left_out or named & {"categorical_fields", "text_fields"})
        return self._inferred[name]

    def _is_header(self, table: Any) -> Array:
        """A header of numbers could well be a row too."""
        found = np.full(
            len(table), not any(name[0].isdigit() for name in self._names) and len(self._names) > 1
        )
        for name, column in zip(self._names, table.columns, strict=True):
            if found.any():
                found &= pa.compute.equal(column, pa.scalar(name.encode(), pa.large_binary())).to_numpy()
        return found


def _columns(table: Any, dialect: Dialect) -> tuple[Columns, Array, Array]:
    """What the cells mean, which rows have any that is not blank, and which columns may have units."""
    rows, width = table.shape
    slack = pa.array([bytes(PADDING)], pa.large_binary())
    bounds, data = offsets_and_bytes(
        pa.concat_arrays([*(part for column in table.columns for part in column.chunks), slack])
    )
    # The rows' own cells come first, and one more cell ends the last text.
    kinds = np.zeros(rows * (1 + width) + 1, np.uint8)
    kinds[:rows] = Cell.OBJECT
    values = np.zeros(len(kinds), np.int64)
    text = np.empty(2 * (len(data) + rows * width), np.uint8)  # a number may gain a zero, and be tried twice
    filled = np.zeros(rows, np.bool_)
    if rows and not read_cells(
        data, bounds, dialect.decimal_mark.value, kinds[rows:-1], values[rows + 1 :], text, filled
    ):
        raise Unreadable(_TWO_READINGS)
    with_units = np.zeros(width, np.bool_)
    find_units(data, bounds, kinds[rows:-1], with_units)
    nodes = np.zeros(1 + width, NODE)
    nodes["first"] = rows * np.arange(1 + width)
    nodes[0]["first_child"], nodes[0]["children"] = 1, width
    names = ["", *filter(None, dialect.names)]
    return joined_columns(nodes, names, kinds, values, [text[: values[-1]]], rows), filled, with_units
