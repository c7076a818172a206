"""Taking a sample of files, or of a topic, through the worker's own sources."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing

from logitd.check.sample import MessageSample, PartitionSample, SampleSize
from logitd.decode.batches import Batch, batches, decode_ahead
from logitd.decode.decoder import Decoder
from logitd.decode.examples import Examples
from logitd.faults import Refusal
from logitd.messages import Messages, Position
from logitd.outcomes import Outcome
from logitd.settings.model import Settings
from logitd.sources.files.source import FileSource

SIZE = SampleSize(messages=100_000, bytes=64 * 2**20, features=2_000_000)
MOST_SKIPPED = 20  # times the sample's size
TIMEOUT_SECONDS = 15.0  # for the next thing from the brokers


def _has_enough(partition: PartitionSample, share: SampleSize) -> bool:
    return partition.is_full(share) or partition.outcomes[Outcome.SKIPPED] >= MOST_SKIPPED * share.messages


def sample_files(settings: Settings, paths: list[str]) -> MessageSample:
    """Sample an equal share from the start of each file."""
    sample = MessageSample(SIZE)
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
    return sample


def sample_topic(settings: Settings) -> MessageSample:
    """Sample an equal share from each partition that holds anything, from --start-from on."""
    from logitd.sources.kafka.source import KafkaSource

    source = KafkaSource(settings.model_copy(update={"stop_at_end": True, "dead_letter_topic": None}))
    sample = MessageSample(SIZE)
    stop = threading.Event()
    decoder = Decoder(settings)
    decoder.warm_up(settings.format)  # so that compiling is not taken for silence
    starts: dict[str, int] = {}
    done: set[str] = set()
    with closing(source):
        for item in _decode_with_timeout(source.read(Position(), stop), decoder):
            if isinstance(item, Position):
                starts = {name: cursor.offset for name, cursor in item.cursors.items()} | starts
                continue
            ends = source.end_offsets()
            partition = sample.partition_of(item.messages)
            name = item.messages.partition
            filled = {each for each, start in starts.items() if ends.get(each, start + 1) > start}
            if name not in done:
                partition.take(item, SIZE.share(len(filled)))
            if _has_enough(partition, SIZE.share(len(filled))) or item.cursor.offset >= ends[name]:
                done.add(name)
            if filled <= done:
                break
        stop.set()
    return sample


def _decode_with_timeout(
    items: Iterator[Messages | Position], decoder: Decoder
) -> Iterator[Batch | Position]:
    heard_at = time.monotonic()
    for item in decode_ahead(items, decoder):
        if item is not None:
            yield item
            heard_at = time.monotonic()
        elif time.monotonic() - heard_at > TIMEOUT_SECONDS:
            raise Refusal(f"nothing came for {TIMEOUT_SECONDS:.0f} s; check --bootstrap-servers and --topic")
