"""Which checkpoints to keep. Bad labels are often noticed late, so old ones are thinned, not dropped."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

HOUR, DAY, WEEK = 3600, 86_400, 7 * 86_400
ALWAYS_KEPT = 3


class Stored(NamedTuple):
    number: int
    time: float
    size: int
    path: Path


def expendable(stored: Sequence[Stored], now: float, budget: int) -> list[Stored]:
    """All but the last three, the first of each hour for a day, and the first of each day for a week.

    Over the budget of bytes, the hourly ones go before the daily ones, and the oldest of each first.
    """
    older, latest = stored[:-ALWAYS_KEPT], stored[-ALWAYS_KEPT:]
    daily = _first_of_each(DAY, [one for one in older if now - one.time <= WEEK])
    hourly = _first_of_each(HOUR, [one for one in older if now - one.time <= DAY + HOUR])
    kept = [one for one in hourly if one not in daily] + daily
    while kept and sum(one.size for one in [*kept, *latest]) > budget:
        del kept[0]
    return [one for one in older if one not in kept]


def _first_of_each(period: int, stored: list[Stored]) -> list[Stored]:
    return sorted({one.time // period: one for one in reversed(stored)}.values())
