"""Currency signs and units beside the numbers of a CSV file, as in $1,234.50, 5% and 12 kg."""

import re
from typing import Any

import pyarrow as pa

from logitd.sources.files.streams import Unreadable

_CURRENCY = "[A-Z]{0,2}[$]|[€£¥₹₩₽₺₪₫฿]|USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK"
# A single letter needs a space before it, since 4G and 12m may be codes.
_UNITS = (
    "%|°[CF]?|kg|mg|lbs?|oz|km|cm|mm|mi|ft|ml|km/h|mph|m²|m2|sq ?ft|kWh|kW|[kKMGT]i?B|ms|secs?|mins?|hrs?|kr|zł|Kč|"
    "(?:second|minute|hour|day|week|month|year|mile)s?"
)
_SPACE = "[ \u00a0\u202f]"
_AMOUNT = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+]?)(?:(?P<before>{_CURRENCY}){_SPACE}?)?"
    r"(?P<number>[-+]?[.,]?[0-9](?:[0-9.,' \u00a0\u202f]*[0-9])?)"
    rf"(?:{_SPACE}?(?P<after>{_CURRENCY}|{_UNITS}|(?<={_SPACE})[gmlLshtWV]))?(?(open)\))"
)
_ANY_UNIT = f"{_CURRENCY}|{_UNITS}|{_SPACE}"  # found in every cell that has one


def split_unit(cell: str) -> tuple[str, str | None]:
    """The cell's number and its unit; or the cell itself, and None. Accountants put a loss in brackets."""
    match = _AMOUNT.fullmatch(cell.strip())
    if not match or not (unit := match["before"] or match["after"]):
        return cell, None
    return ("-" if match["open"] else match["sign"]) + match["number"], unit


class UnitRemover:
    """Remembers each column's unit, since numbers in two units cannot be compared."""

    def __init__(self) -> None:
        self._units: dict[str, str] = {}

    def numbers_of(self, name: str, column: Any) -> Any:
        """An Arrow column of cells, without their units. None if no cell has one."""
        from pyarrow import compute  # kept out of start-up

        column = column.combine_chunks()
        # Arrow sifts the cells first, since Python is too slow for a column of ids.
        is_suspect = compute.match_substring_regex(column, _ANY_UNIT)
        encoded = column.filter(is_suspect).dictionary_encode()
        cells = [split_unit(cell.decode(errors="surrogateescape")) for cell in encoded.dictionary.to_pylist()]
        units = dict.fromkeys(unit for _, unit in cells if unit)
        if not units:
            return None
        for unit in units:
            known = self._units.setdefault(name, unit)
            if known.removesuffix("s") != unit.removesuffix("s"):
                raise Unreadable(
                    f"has both {known} and {unit} in its column {name[:80]!r}; convert them to one unit, "
                    "or name the column in --categorical-fields"
                )
        numbers = [number.encode(errors="surrogateescape") for number, _ in cells]
        replacements = pa.array(numbers, column.type).take(encoded.indices)
        return compute.replace_with_mask(column, is_suspect, replacements)
