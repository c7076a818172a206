"""Whether a scorer has shown that it was started rightly.

Until it has, it commits no offset. So after a wrong --format, topic or model, the corrected command scores it all.
"""

import logging

import numpy as np

from logitd.faults import Refusal
from logitd.observe.snapshot import Activity
from logitd.outcomes import commonest_cause
from logitd.run.flood_extent import Flood
from logitd.run.streaks import FLOOD
from logitd.score.predictor import Scored

log = logging.getLogger(__name__)


class Verdict:
    """A finite run must also have found each field of --keep. One that does not end only warns of that."""

    def __init__(self, activity: Activity, keep: tuple[str, ...], is_finite: bool) -> None:
        self._activity = activity
        self._keep = keep
        self._is_finite = is_finite
        self._is_kept = np.zeros(len(keep), np.bool_)
        self._has_warned = False
        self._flood = Flood("", {}, names_files=False)

    @property
    def may_commit(self) -> bool:
        if not self._activity.examples:
            return not self._rejected
        return not (self._is_finite and self.never_kept)

    @property
    def never_kept(self) -> list[str]:
        """The fields of --keep that no scored message has had."""
        found = self._is_kept.tolist()
        return [
            field
            for field, is_kept in zip(self._keep, found, strict=True)
            if self._activity.examples and not is_kept
        ]

    def take(self, scored: Scored) -> None:
        """After it was counted in the activity."""
        self._is_kept |= scored.kept
        if not self._activity.examples:
            self._flood.widen(scored.batch)

    def flood(self, is_at_end: bool) -> Flood | None:
        """The halt, if there has been no prediction in a great many messages, or in all that there are."""
        if self._activity.examples or self._rejected < (1 if is_at_end else FLOOD):
            return None
        cause = commonest_cause(self._activity.rejected, self._activity.hints)
        self._flood.cause = f"all {self._rejected:,} messages so far were rejected, {cause}"
        return self._flood

    def warn(self) -> None:
        if self.never_kept and not (self._has_warned or self._is_finite):
            self._has_warned = True
            log.warning("%s, so it is written as null", self._missing)

    def check_kept(self) -> None:
        if self.never_kept:
            raise Refusal(
                f"{self._missing}. No offset was committed, so the corrected command scores all again"
            )

    @property
    def _rejected(self) -> int:
        return sum(self._activity.rejected.values())

    @property
    def _missing(self) -> str:
        return f"no message has had the field {self.never_kept[0]!r} of --keep"
