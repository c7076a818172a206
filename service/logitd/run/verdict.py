"""Whether a run has gone wrong. Such a run is not saved, so that the corrected command finds its data unused."""

import logging

import numpy as np

from logitd.decode.batches import Batch
from logitd.faults import Halt, Refusal
from logitd.observe.snapshot import Activity
from logitd.outcomes import commonest_cause
from logitd.run.name_watch import NameWatch

log = logging.getLogger(__name__)
_MANY_SKIPPED = 1000
_UNUSED = "Nothing of this run was saved, so the corrected command learns it all"
_FEW_BAD_LABELS = 0.01  # for each example


class Verdict:
    """A worker that runs for ever is judged only until its first example, since it cannot start over."""

    def __init__(self, activity: Activity, names: NameWatch, is_finite: bool) -> None:
        self._activity = activity
        self._names = names
        self._is_finite = is_finite
        self._filtered = 0
        self._positives = 0
        self._has_warned = False

    @property
    def messages(self) -> int:
        """How many the settings have been tried on."""
        return self._activity.examples + self._filtered + self._rejected

    @property
    def is_mostly_rejected(self) -> bool:
        return self._rejected > self._activity.examples

    def take(self, batch: Batch, learned: int) -> None:
        self._positives += int(np.count_nonzero(batch.examples.labels[:learned]))
        if learned < len(batch.outcomes):
            self._filtered += batch.filtered

    def take_counts(self, has_positives: bool, filtered: int) -> None:
        """Of messages that a shard has dealt with."""
        self._positives += has_positives
        self._filtered += filtered

    def is_bad(self, can_part_rejections: bool) -> bool:
        """`can_part_rejections` says that the rejections can be put back with no example among them."""
        if not self._activity.examples:
            return self.messages > 0
        is_mixed_up = self.is_mostly_rejected and not can_part_rejections
        return self._is_finite and (is_mixed_up or self._lacks_a_label() or bool(self._names.mistakes()))

    def fault(self) -> Halt | Refusal:
        """What is wrong with a bad run."""
        rejected = self._activity.rejected
        if self._rejected and (self.is_mostly_rejected or self._lacks_a_label()):
            counts = f"{self._rejected:,} of {self.messages:,} messages were rejected"
            return Halt(
                "rejections", f"{counts}, {commonest_cause(rejected, self._activity.hints)}. {_UNUSED}"
            )
        if mistakes := self._names.mistakes():
            return Refusal(f"{'. '.join(map(self._names.describe, mistakes[:5]))}. {_UNUSED}")
        return Halt("all_skipped", f"{self._all_skipped}. {_UNUSED}")

    def warn(self) -> None:
        """Say once what looks wrong so far."""
        self._names.warn()
        if self._filtered == self.messages >= _MANY_SKIPPED and not (self._is_finite or self._has_warned):
            self._has_warned = True
            log.warning("%s. Until an example is learned, a restart reads them again", self._all_skipped)

    @property
    def _all_skipped(self) -> str:
        advice = "check --where, --skip-unlabelled, --label-field and the weights"
        return f"All {self._filtered:,} messages were skipped; {advice}"

    @property
    def _rejected(self) -> int:
        return sum(self._activity.rejected.values())

    def _lacks_a_label(self) -> bool:
        """Whether one label was read and the other, it seems, was not."""
        examples = self._activity.examples
        return (
            self._positives in (0, examples)
            and self._activity.rejected["bad_label"] > _FEW_BAD_LABELS * examples
        )
