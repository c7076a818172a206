"""What the first rows of a CSV file show: its separator, its header and its decimal mark."""

import csv
import re
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from logitd.settings.model import Settings
from logitd.sources.files.cells import DecimalMark
from logitd.sources.files.streams import Unreadable
from logitd.sources.files.units import split_unit

SAMPLE_LINES = 100
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|"}
_WITH_POINT = re.compile(r"[-+]?(\d*|[1-9]\d{0,2}([,'\s]\d{3})+)(\.\d+)?([eE][-+]?\d+)?")
_WITH_COMMA = re.compile(r"[-+]?(\d*|[1-9]\d{0,2}([.'\s]\d{3})+)(,\d+)?([eE][-+]?\d+)?")


class _Row(NamedTuple):
    cells: list[str]
    last_line: int

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


class Dialect(NamedTuple):
    """How to read one file."""

    separator: str
    names: list[str]  # empty for a column that has none, such as a data frame's index
    header_rows: int  # with the titles above it
    header_lines: int
    decimal_mark: DecimalMark


def find_dialect(lines: list[str], settings: Settings, labelled: bool = True) -> Dialect | None:
    """None if there is no row at all."""
    label = settings.label_field.lower()
    choices = [settings.separator] if settings.separator else list(SEPARATORS)
    tables = {name: _split(lines, SEPARATORS[name], settings.literal_quotes) for name in choices}
    if not all(any(row.filled for row in rows) for rows in tables.values()):
        return None
    separator = _best_separator(tables, label)
    rows = tables[separator]
    index = _header_index(rows, label)
    _check_header(rows[index], label, labelled)
    names = _column_names(rows, index)
    mark = (
        DecimalMark[settings.decimal.upper()]
        if settings.decimal
        else _decimal_mark(rows[index + 1 :], separator)
    )
    return Dialect(SEPARATORS[separator], names, index + 1, rows[index].last_line, mark)


def _split(lines: list[str], separator: str, literal_quotes: bool) -> list[_Row]:
    reader = csv.reader(lines, delimiter=separator, quoting=csv.QUOTE_NONE if literal_quotes else 0)
    rows = []
    with suppress(csv.Error):  # a huge cell ends the sample
        for cells in reader:
            rows.append(_Row([cell.strip() for cell in cells], reader.line_num))
    return rows


def _has_label(row: _Row, label: str) -> bool:
    return label in map(str.lower, row.cells)


def _best_separator(tables: dict[str, list[_Row]], label: str) -> str:
    """The one that shows the label's column; failing that, the one that makes the most rows alike."""

    def merit(rows: list[_Row]) -> tuple[bool, int]:
        widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
        index = _header_index(rows, label)
        return _has_label(rows[index], label), widths[len(_column_names(rows, index))]

    merits = {name: merit(rows) for name, rows in tables.items()}
    best = [name for name in merits if merits[name] == max(merits.values())]
    if len(best) > 1 and merits[best[0]][1]:
        raise Unreadable(f"may have {best[0]}s or {best[1]}s between its cells; set --separator")
    return best[0]


def _header_index(rows: list[_Row], label: str) -> int:
    """The first row that names the label or is as full as most. What stands above it is a title."""
    fullness = sorted(row.filled for row in rows if row.filled)
    usual = max(fullness[len(fullness) // 2], min(2, fullness[-1]))
    for index, row in enumerate(rows):
        has_index_column = row.filled > 1 and not _column_names(rows, index)[0]
        if row.filled + has_index_column >= usual or (row.filled > 1 and _has_label(row, label)):
            # A title can be as full as a narrow table's rows, or as one with many empty cells.
            later = (n for n in range(index, min(index + 6, len(rows))) if _has_label(rows[n], label))
            return next((n for n in later if rows[n].filled > row.filled), index)
    raise AssertionError("some row is as full as usual")


def _check_header(header: _Row, label: str, labelled: bool) -> None:
    """Without the label's column, numbers may be the very names that were learned."""
    names = [name for name in header.cells if name]
    name, count = Counter(label if name.lower() == label else name for name in names).most_common(1)[0]
    numbers = sum(map(_is_number, names))
    could_be_names = count == 1 and (not labelled or 2 * numbers < len(names))
    if numbers and not (_has_label(header, label) or could_be_names):
        raise Unreadable("starts with numbers where its header should be; add a row that names the columns")
    if count > 1:
        raise Unreadable(f"has {count} columns named {name[:80]!r}; give each a name of its own")


def _column_names(rows: list[_Row], header: int) -> list[str]:
    """If every row has one more cell, that has no name: it follows a last separator, or is R's name for the row."""
    names = rows[header].cells
    below = [row.cells for row in rows[header + 1 :] if row.filled]
    if not below or any(len(cells) != len(names) + 1 for cells in below):
        return names
    if not any(cells[-1] for cells in below):
        return [*names, ""]
    return ["", *names] if _are_row_names([cells[0] for cells in below]) else names


def _are_row_names(cells: list[str]) -> bool:
    """They all differ. A few rows that are merely too wide could do that by chance, unless they are numbered."""
    is_numbered = all(cell.isdecimal() and int(cell) > 0 for cell in cells)
    return len(set(cells)) == len(cells) >= (2 if is_numbered else 10)


def _is_number(cell: str) -> bool:
    return bool(_WITH_POINT.fullmatch(cell) or _WITH_COMMA.fullmatch(cell))


def _decimal_mark(rows: list[_Row], separator: str) -> DecimalMark:
    cells = {split_unit(cell)[0] for row in rows for cell in row.cells if "." in cell or "," in cell}
    with_point, with_comma = (set(filter(form.fullmatch, cells)) for form in (_WITH_POINT, _WITH_COMMA))
    if with_point - with_comma and with_comma - with_point:
        raise Unreadable("has both decimal points and decimal commas; set --decimal point or --decimal comma")
    if with_point != with_comma:
        return DecimalMark.POINT if with_point - with_comma else DecimalMark.COMMA
    # Semicolons are what spreadsheets write where the decimal mark is a comma.
    in_doubt = separator == "semicolon" or any("," in cell for cell in with_comma)
    return DecimalMark.EITHER if in_doubt else DecimalMark.POINT
