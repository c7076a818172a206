"""Taking a sample of files, or of a topic, through the worker's own sources."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from logitd.check.finding import Finding
from logitd.check.sample import MessageSample, PartitionSample, SampleSize
from logitd.decode.batches import batches
from logitd.decode.decoder import Decoder
from logitd.decode.examples import Examples
from logitd.faults import Refusal
from logitd.join_counts import JoinCounts
from logitd.messages import Messages, Position
from logitd.outcomes import Outcome
from logitd.settings.model import Settings
from logitd.sources.files.folders import files_in
from logitd.sources.files.source import FileSource
from logitd.sources.protocol import Source

SIZE = SampleSize(messages=100_000, bytes=64 * 2**20, features=2_000_000)
MOST_SKIPPED = 20  # times the sample's size
TIMEOUT_SECONDS = 15.0  # for brokers and topics to become readable


def _has_enough(partition: PartitionSample, share: SampleSize) -> bool:
    return partition.is_full(share) or partition.outcomes[Outcome.SKIPPED] >= MOST_SKIPPED * share.messages


def sample_files(settings: Settings, paths: list[str]) -> MessageSample:
    """Sample an equal share from the start of each file."""
    sample = MessageSample(SIZE)
    paths = files_in(paths)
    share = SIZE.share(len(paths))
    decoder = Decoder(settings)
    out = Examples()
    for source in [FileSource(settings, [path]) for path in dict.fromkeys(paths)]:
        runs = source.read(Position(), threading.Event())
        for batch in (batch for run in runs for batch in batches(decoder, run.as_text(), lambda: out)):
            partition = sample.partition_of(batch.messages)
            partition.take(batch, share)
            if _has_enough(partition, share):
                break
    sample.note_fields(decoder)
    return sample


class TopicSample(NamedTuple):
    messages: MessageSample
    findings: list[Finding]  # of the topics themselves
    join: JoinCounts | None


def sample_topic(settings: Settings) -> TopicSample:
    """Sample the first messages from --start-from on, in the order in which a worker would learn them."""
    from logitd.sources.kafka.source import KafkaSource

    source = KafkaSource.read_only(settings)
    sample = MessageSample(SIZE, source.join_on)
    decoder = Decoder(settings, join_on=source.join_on)
    decoder.warm_up(settings.format)
    out = Examples()
    with (
        closing(source),
        stop_when_unreadable(source) as stop,
        closing(source.read(Position(), stop)) as items,
    ):
        runs = (item for item in items if isinstance(item, Messages))
        for batch in (batch for run in runs for batch in batches(decoder, run, lambda: out)):
            partition = sample.partition_of(batch.messages)
            partition.take(batch, SIZE)
            if _has_enough(partition, SIZE):
                if source.join:
                    source.join.look_ahead(stop)
                break
    sample.note_fields(decoder)
    findings = [Finding(*problem) for problem in source.config_problems()]
    if (gone := source.compacted()) and "compacted" not in {finding.kind for finding in findings}:
        findings.append(
            Finding("compacted", f"Compaction has removed {gone:,} of these messages, unlearned.")
        )
    return TopicSample(sample, findings, source.join_counts())


@contextmanager
def stop_when_unreadable(source: Source) -> Iterator[threading.Event]:
    """A stop that is set, and then raised as a refusal, once the source has not been readable for too long."""
    stop = threading.Event()

    def watch() -> None:
        ready_at = time.monotonic()
        while not stop.wait(0.1):
            if source.ready():
                ready_at = time.monotonic()
            elif time.monotonic() - ready_at > TIMEOUT_SECONDS:
                stop.set()

    threading.Thread(target=watch, name="timeout", daemon=True).start()
    try:
        yield stop
        if stop.is_set():
            names = "--topic and --label-topic" if source.join_on else "--topic"
            raise Refusal(f"nothing came for {TIMEOUT_SECONDS:.0f} s; check --bootstrap-servers and {names}")
    finally:
        stop.set()
