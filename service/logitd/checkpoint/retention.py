"""Which checkpoints to keep. Bad labels are often noticed late, so old ones are thinned and not dropped."""

from collections.abc import Sequence
from typing import NamedTuple

MINUTE, HOUR, DAY, WEEK = 60, 3600, 86_400, 7 * 86_400
ALWAYS_KEPT = 3
# The first of each period is kept up to an age. Over the budget, they are given up in this order.
TIERS = [
    (MINUTE, 10 * MINUTE),
    (5 * MINUTE, HOUR),
    (HOUR, DAY + HOUR),
    (DAY, WEEK),
    (20 * MINUTE, HOUR),  # last, since most rollbacks need these
]


class Stored(NamedTuple):
    """One checkpoint's file, as a listing shows it."""

    number: int
    time: float
    size: int
    name: str


def expendable(stored: Sequence[Stored], now: float, budget: int) -> list[Stored]:
    """All but the last three, and those of the tiers that fit the budget. Of a tier, the oldest goes first."""
    older, latest = stored[:-ALWAYS_KEPT], stored[-ALWAYS_KEPT:]
    kept: list[Stored] = []
    for period, age in TIERS:
        tier = _first_of_each(period, [one for one in older if now - one.time <= age])
        kept = [one for one in kept if one not in tier] + tier
    while kept and sum(one.size for one in [*kept, *latest]) > budget:
        del kept[0]
    return [one for one in older if one not in kept]


def _first_of_each(period: int, stored: list[Stored]) -> list[Stored]:
    return sorted({one.time // period: one for one in reversed(stored)}.values())
