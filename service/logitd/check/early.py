"""The findings of `logitd check`, logged once by a worker from its first examples."""

import logging

from logitd.check.finding import as_flags
from logitd.check.report import examine
from logitd.check.sample import Sample, Size
from logitd.decode.batches import Batch
from logitd.settings.fields import FieldSettings

log = logging.getLogger(__name__)
SIZE = Size(messages=3000, bytes=2 * 2**20, features=60_000)
MOST_SEEN = 100_000  # skipped messages too


class EarlyFindings:
    def __init__(self, settings: FieldSettings) -> None:
        self._settings = settings
        self._sample: Sample | None = Sample(SIZE)
        self._room = SIZE

    def take(self, batch: Batch) -> None:
        if self._sample is None:
            return
        strand = self._sample.strand(batch.messages)
        room = self._room
        size = room._replace(messages=room.messages + len(strand.texts), bytes=room.bytes + strand.bytes)
        strand.take(batch, size)
        self._room = room._replace(
            messages=size.messages - len(strand.texts), bytes=size.bytes - strand.bytes
        )
        if strand.is_full(size) or strand.outcomes.total() > MOST_SEEN:
            self.finish()

    def finish(self) -> None:
        """Log what there is to say, if that has not been done."""
        sample = self._sample
        self._sample = None
        try:
            findings = examine(sample, self._settings).findings if sample and any(sample) else []
        except Exception as error:  # advice must never stop learning; its message could quote the data
            log.warning("The first examples could not be checked (%s)", type(error).__name__)
            return
        for finding in findings:
            mend = (
                "`logitd check` prints the settings." if finding.quotes_labels else as_flags([finding.mend])
            )
            log.warning(
                "%s%s", finding.text, f" To mend: {mend}" if mend else "", extra={"finding": finding.kind}
            )
