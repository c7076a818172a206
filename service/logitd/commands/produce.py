"""`logitd produce`: feed a topic from files, or from the built-in stream."""

import logging
import signal
import time
from collections.abc import Callable
from threading import Event

from logitd.faults import Refusal, Unavailable
from logitd.messages import Messages, Position
from logitd.settings.model import Settings
from logitd.sources.demo import DemoSource
from logitd.sources.files.folders import files_in
from logitd.sources.files.source import FileSource
from logitd.sources.kafka.errors import Backoff
from logitd.sources.kafka.producer import Producer, ProducerRecord, RecordTooLarge
from logitd.sources.kafka.wire.cluster import required_topic
from logitd.sources.protocol import Source

log = logging.getLogger(__name__)
GIVE_UP_SECONDS = 60
STOP_SECONDS = 3
NAMED_FAILURES = 10


def main(settings: Settings, files: list[str]) -> int:
    topic = required_topic(settings)
    stop = Event()
    _stop_on_signals(stop)
    if settings.label_topic:
        return _produce_events(settings, files, stop)
    sources: list[Source] = [FileSource(settings, [path]) for path in files_in(files)] or [
        DemoSource(settings)
    ]
    sender = MessageSender(Producer(settings, topic, {}))
    try:
        for source in sources:
            for messages in source.read(Position(), stop):
                if isinstance(messages, Messages):
                    sender.send(messages.as_text())
    finally:
        signal.alarm(0)
        log.info("%d messages were written to topic %s", sender.written, topic)
    if sender.failed:
        log.error("%d messages were left out", sender.failed)
    cut_short = stop.is_set() and sources[-1].progress() is not None
    if cut_short:
        log.error("stopped before the end of the input")
    return int(sender.failed > 0 or cut_short)


def _produce_events(settings: Settings, files: list[str], stop: Event) -> int:
    """The built-in stream, as impressions on one topic and clicks on another."""
    from logitd.sources.demo_events import demo_events

    if files:
        raise Refusal("a file goes to --topic alone; --label-topic is for the built-in stream")
    topics = settings.label_topic or "", settings.topic or ""
    senders = [MessageSender(Producer(settings, topic, {})) for topic in topics]
    try:
        for events in demo_events(settings, stop):
            for sender, timed in zip(senders, events, strict=True):
                sender.send_records([(None, value, (), moment) for moment, value in timed], "Event {}".format)
    finally:
        signal.alarm(0)
        for sender, topic in zip(senders, topics, strict=True):
            log.info("%d messages were written to topic %s", sender.written, topic)
    return int(any(sender.failed for sender in senders) or (stop.is_set() and settings.examples is not None))


class MessageSender:
    """Produces messages with retries, and counts those written and those left out."""

    def __init__(self, producer: Producer) -> None:
        self.written = 0
        self.failed = 0
        self._producer = producer
        self._backoff = Backoff("waiting")

    def send(self, messages: Messages) -> None:
        """Write the messages, and return once the brokers have acknowledged all that can be sent."""

        def place(index: int) -> str:
            return f"{messages.partition_of(index).origin}, line {messages.offsets[index]}"

        for index, reason in messages.refused.items():
            self._leave_out(place(index), reason.lower().replace("_", " "))
        data = messages.data.data
        starts = messages.starts.tolist()
        ends = messages.ends.tolist()
        rows = [i for i in range(len(starts)) if starts[i] < ends[i] and i not in messages.refused]
        self.send_records(
            [(None, data[starts[i] : ends[i]], (), None) for i in rows], lambda n: place(rows[n])
        )

    def send_records(self, records: list[ProducerRecord], place: Callable[[int], str]) -> None:
        """The same for records. `place` names the one of an index."""
        done = 0
        while done < len(records):
            try:
                count = self._write(records, done)
                self.written += count
            except RecordTooLarge:
                count = 1
                self._leave_out(place(done), "above the topic's max.message.bytes")
            done += count

    def _write(self, records: list[ProducerRecord], first: int) -> int:
        deadline = time.monotonic() + GIVE_UP_SECONDS
        while True:
            try:
                count = self._producer.write(records[i] for i in range(first, len(records)))
            except Unavailable as cause:
                if time.monotonic() > deadline:
                    raise Refusal(f"{cause}; gave up after {GIVE_UP_SECONDS} s") from None
                time.sleep(self._backoff.record_failure(cause))
            else:
                self._backoff.reset()
                return count

    def _leave_out(self, place: str, cause: str) -> None:
        self.failed += 1
        if self.failed <= NAMED_FAILURES:
            log.warning("%s, is left out: %s", place, cause)


def _stop_on_signals(stop: Event) -> None:
    """On a signal, stop reading, and give what has been read a few seconds to be acknowledged."""

    def request_stop(*_: object) -> None:
        stop.set()
        signal.alarm(STOP_SECONDS)

    def force_stop(*_: object) -> None:
        raise Refusal("stopped before the brokers had acknowledged the last messages")

    signal.signal(signal.SIGALRM, force_stop)
    signal.signal(signal.SIGTERM, request_stop)
    signal.signal(signal.SIGINT, request_stop)
