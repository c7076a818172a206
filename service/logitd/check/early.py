"""The findings of `logitd check`, logged once by a worker from its first examples."""

import logging

from logitd.check.finding import as_flags
from logitd.check.report import examine
from logitd.check.sample import MessageSample, SampleSize
from logitd.decode.batches import Batch
from logitd.settings.fields import FieldSettings

log = logging.getLogger(__name__)
SIZE = SampleSize(messages=3000, bytes=2 * 2**20, features=60_000)
MOST_SEEN = 100_000  # skipped messages too


class EarlyFindings:
    """Samples the first messages, and logs their problems once it has enough."""

    def __init__(self, settings: FieldSettings, join_on: str | None = None) -> None:
        self._settings = settings
        self._sample: MessageSample | None = MessageSample(SIZE, join_on)
        self._room = SIZE

    def take(self, batch: Batch) -> None:
        """Add a batch to the sample, and finish if that fills it."""
        if self._sample is None:
            return
        partition = self._sample.partition_of(batch.messages)
        room = self._room
        size = room._replace(
            messages=room.messages + len(partition.texts), bytes=room.bytes + partition.bytes
        )
        partition.take(batch, size)
        self._room = room._replace(
            messages=size.messages - len(partition.texts), bytes=size.bytes - partition.bytes
        )
        if partition.is_full(size) or partition.outcomes.total() > MOST_SEEN:
            self.finish()

    def finish(self) -> None:
        """Log the findings, unless that has been done."""
        sample = self._sample
        self._sample = None
        try:
            findings = examine(sample, self._settings).findings if sample and any(sample) else []
        except Exception as error:  # advice must never stop learning; its message could quote the data
            log.warning("The first examples could not be checked (%s)", type(error).__name__)
            return
        for finding in findings:
            fix = "`logitd check` prints the settings." if finding.quotes_labels else as_flags([finding.fix])
            log.warning(
                "%s%s", finding.text, f" To mend: {fix}" if fix else "", extra={"finding": finding.kind}
            )
