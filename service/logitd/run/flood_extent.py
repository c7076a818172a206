"""How far a flood of rejections reaches, so that its halt can name a range to skip."""

import time
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from logitd.decode.batches import Batch
from logitd.faults import Halt, Refusal
from logitd.outcomes import Outcome
from logitd.run.streaks import FLOOD
from logitd.sources.skips import skip_flag

LONGEST_LOOK, LONGEST_WAIT = 10.0, 1.0  # seconds


class Flood(Halt):
    """`ranges` has the first and the last rejected offset, by the name that --skip takes."""

    def __init__(self, cause: str, ranges: dict[str, tuple[int, int]], names_files: bool) -> None:
        super().__init__("rejections", cause)
        self.cause = cause
        self._ranges = ranges
        self._names_files = names_files

    def __str__(self) -> str:
        return f"{self.cause}. A restart reads them again; to pass over them, add {skip_flag(self._ranges)}"

    def look_ahead(self, items: Iterable[object]) -> None:
        """Widen the ranges by reading on, until FLOOD messages in a row have passed, or none come."""
        started = heard_at = time.monotonic()
        in_a_row = 0
        with suppress(Halt, Refusal):
            for item in items:
                if isinstance(item, Batch):
                    heard_at = time.monotonic()
                    in_a_row = self.widen(item, in_a_row)
                now = time.monotonic()
                if in_a_row >= FLOOD or now - started > LONGEST_LOOK or now - heard_at > LONGEST_WAIT:
                    return

    def widen(self, batch: Batch, in_a_row: int = 0) -> int:
        """Take its rejections into the ranges. Returns how many messages have passed since the last of them."""
        (rejected,) = (batch.outcomes > Outcome.SKIPPED).nonzero()
        gaps = np.diff(rejected, prepend=-1 - in_a_row, append=len(batch.outcomes)) - 1
        count = int(np.append(gaps[:-1] >= FLOOD, True).argmax())
        owners, offsets = batch.owners[rejected[:count]], batch.offsets[rejected[:count]]
        for owner in np.unique(owners).tolist():
            partition = batch.messages.partitions[owner]
            name = partition.origin if self._names_files else partition.name
            own = [*offsets[owners == owner].tolist(), *self._ranges.get(name, ())]
            self._ranges[name] = min(own), max(own)
        return int(gaps[count])
