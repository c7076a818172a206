"""Planning rounds: how far each shard learns, and how much it holds back. Nothing here waits or reads."""

import math
from typing import NamedTuple

HELD = 4096  # messages of a round that the driver learns itself
FORWARDED = 2**15  # the same, in a round in which the shards learn nothing
# Long rounds follow a change less well. A round is no longer than the model's age over the first of these. Nor has
# it over LONG messages, unless they all lie within a minute.
PARTS_OF_AGE = 4
LONG, LONGEST, MINUTE = 2**19, 2**22, 60_000
_SLACK = 1.5  # so that times, and not counts, usually end a stretch


class Stretch(NamedTuple):
    """A shard takes the messages that are dated before `until`, but no more than `most`."""

    until: float
    most: int


class Order(NamedTuple):
    """What one shard is to do in a round."""

    learn: Stretch
    hold: Stretch
    share: float = 1.0  # of the round


class Standing(NamedTuple):
    """Where a shard is after a round."""

    taken: int  # messages
    clock: int | None  # the time of its next message; None if it has none for now, or they have no times
    lag: int | None  # the messages that are left for it, where that is known


class Planner:
    """A round is a stretch of record time, so that no shard runs ahead of the others."""

    def __init__(self, shards: int) -> None:
        self._standings = [Standing(0, -1, None)] * shards  # the first round finds their real times
        self._pace = 0.0  # milliseconds for each message

    def orders(self, age: int, may_learn: bool) -> list[Order]:
        """Unless there is a backlog that is worth a merge, the shards only read for the driver."""
        backlog = self.backlog
        longest = min(max(LONG, MINUTE / self._pace), LONGEST) if self._pace else LONG
        learned = min(age // PARTS_OF_AGE, longest, backlog) - HELD
        if not may_learn or learned < HELD:
            learned = 0
        held = HELD if learned else min(max(HELD, age // PARTS_OF_AGE), FORWARDED)
        learn_until = self._start + math.ceil(learned * self._pace) + bool(learned)
        hold_until = learn_until + math.ceil(held * self._pace) + 1
        if backlog <= held:
            return [Order(Stretch(0, 0), Stretch(math.inf, held))] * len(self._standings)
        return [
            Order(Stretch(learn_until, _most(learned, share)), Stretch(hold_until, _most(held, share)), share)
            for share in self._shares()
        ]

    def note(self, standings: list[Standing]) -> None:
        start = self._start
        self._standings = standings
        if (taken := sum(each.taken for each in standings)) and -1 < start <= self._start < math.inf:
            self._pace = (self._start - start) / taken

    @property
    def backlog(self) -> float:
        """How many messages are left for all the shards. It is infinite while one of them cannot tell."""
        lags = [each.lag for each in self._standings]
        return math.inf if None in lags else sum(filter(None, lags))

    @property
    def _start(self) -> float:
        return min((each.clock for each in self._standings if each.clock is not None), default=math.inf)

    def _shares(self) -> list[float]:
        """Records of equal time are spread by how many each shard has left, as within one worker."""
        lags = [each.lag for each in self._standings]
        sizes = [int(lag != 0) for lag in lags] if None in lags else [lag or 0 for lag in lags]
        return [size / sum(sizes) for size in sizes]


def _most(total: float, share: float) -> int:
    return math.ceil(_SLACK * total * share) if total else 0
