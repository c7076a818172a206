"""Times, ranges of time and lengths of time, as settings spell them."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BeforeValidator

_UNITS = {"d": 86_400.0, "h": 3600.0, "m": 60.0, "s": 1.0, "ms": 0.001}
_PART = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(ms|[dhms]) ?")
_LONGEST = 366 * _UNITS["d"]


def parse_duration(text: Any) -> float:
    """Seconds, from such as 90s or 1h30m. A bare number is refused, since it may be in any unit."""
    spelled = str(text).lower()
    seconds = sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(spelled))
    if _PART.sub("", spelled) or not _UNITS["ms"] <= seconds <= _LONGEST:
        raise ValueError("takes a length of time with its unit, such as 90s, 30m, 2h or 7d, of up to a year")
    return seconds


def format_duration(seconds: float) -> str:
    """In the largest unit that it is a whole number of."""
    unit = next((unit for unit, size in _UNITS.items() if seconds >= size and seconds % size == 0), "s")
    return f"{seconds / _UNITS[unit]:.10g}{unit}"


def _checked_duration(text: Any) -> str:
    parse_duration(text)
    return str(text)


Duration = Annotated[str, BeforeValidator(_checked_duration)]


def parse_time(text: str) -> datetime:
    """An ISO time, in UTC unless it says otherwise."""
    time = datetime.fromisoformat(text)
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def time_in(text: str) -> float | None:
    """Seconds since 1970, if the text is an ISO time. Digits alone are taken for a number."""
    with suppress(ValueError):
        return None if text.isdecimal() else parse_time(text).timestamp()
    return None


def time_range_in(text: str) -> tuple[float, float] | None:
    """The same for both ends of FROM/UNTIL."""
    start, _, end = text.partition("/")
    first, last = time_in(start), time_in(end)
    return None if first is None or last is None else (first, last)
