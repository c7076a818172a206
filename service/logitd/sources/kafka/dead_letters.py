"""Sending rejected messages, whole, to another topic."""

import itertools
import threading
import time
from collections import deque
from collections.abc import Sequence

from logitd.faults import Halt, Refusal, Unavailable
from logitd.messages import Messages
from logitd.settings.model import Settings
from logitd.sources.kafka.errors import Backoff
from logitd.sources.kafka.producer import Producer, ProducerRecord, RecordTooLarge
from logitd.sources.kafka.records.runs import BATCH_BYTES
from logitd.sources.protocol import Rejection

_BACKLOG_BYTES = 16 * 2**20
_FLUSH_SECONDS = 3.0  # of waiting while writes fail; one that is merely slow is waited for


class DeadLetterQueue(threading.Thread):
    """Holds rejected messages, and produces them to the dead-letter topic in the background."""

    def __init__(self, settings: Settings, topic: str) -> None:
        super().__init__(name="dead letters", daemon=True)
        self._source = settings.topic or ""
        self._topic = topic
        self._producer = Producer(settings, topic, {"max.message.bytes": str(BATCH_BYTES + 2**20)})
        self._backoff = Backoff("rejected messages are held, and no offset after them is saved")
        self._changed = threading.Condition()
        self._backlog: deque[tuple[ProducerRecord, int]] = deque()  # each with its size
        self._backlog_bytes = 0
        self._added = 0
        self._failing = False
        self._halt: Halt | None = None
        self._closed = False

    def add(self, messages: Messages, rejections: Sequence[Rejection]) -> None:
        letters = [self._letter(messages, rejection) for rejection in rejections]
        with self._changed:
            if self.ident is None:
                self.start()
            self._backlog.extend(letters)
            self._backlog_bytes += sum(size for _, size in letters)
            self._added += len(letters)
            self._changed.notify_all()

    def wait_for_room(self, stop: threading.Event) -> None:
        """Block while the backlog is full, which holds reading to the pace of the dead-letter topic."""
        with self._changed:
            while self._backlog_bytes > _BACKLOG_BYTES and not (self._halt or self._closed or stop.is_set()):
                self._changed.wait(0.2)
            if self._halt:
                raise self._halt

    def flush(self) -> None:
        """Wait for the messages added so far. Not for later ones, or a trickle could hold up a checkpoint."""
        with self._changed:
            goal = self._added
            deadline = time.monotonic() + _FLUSH_SECONDS
            while not self._halt and self._added - len(self._backlog) < goal:
                if self._closed or (self._failing and time.monotonic() > deadline):
                    raise Unavailable(
                        f"{len(self._backlog)} rejected messages have not reached topic {self._topic} yet"
                    )
                self._changed.wait(0.1)
            if self._halt:
                raise self._halt

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def run(self) -> None:
        try:
            while letters := self._next():
                self._send(letters)
        except RecordTooLarge:
            size = self._backlog[0][1]
            self._fail(
                f"a rejected message of about {size} bytes is above max.message.bytes of topic {self._topic}"
            )
        except (Halt, Refusal) as error:
            self._fail(str(error))
        except Exception as error:  # its own words could quote a message
            self._fail(f"an unexpected {type(error).__name__} was raised")
        finally:
            self._producer.close()

    def _letter(self, messages: Messages, rejection: Rejection) -> tuple[ProducerRecord, int]:
        index = rejection.index_in_run
        key, value, headers = messages.raw.record(index)
        origin = {
            "topic": self._source,
            "partition": messages.partition_of(index).name,
            "offset": messages.offsets[index],
            "exception.message": rejection.reason,
        }
        headers += [(f"__connect.errors.{name}", str(fact).encode()) for name, fact in origin.items()]
        parts = [key, value, *(part for header in headers for part in header)]
        size = sum(len(part) for part in parts if part) + 1024  # with Python's own share
        return (key, value, headers, None), size

    def _next(self) -> list[ProducerRecord]:
        with self._changed:
            self._changed.wait_for(lambda: self._backlog or self._closed)
            return [] if self._closed else [letter for letter, _ in itertools.islice(self._backlog, 2000)]

    def _send(self, letters: list[ProducerRecord]) -> None:
        try:
            count = self._producer.write(letters)
        except Unavailable as cause:
            with self._changed:
                self._failing = True
                self._changed.wait_for(lambda: self._closed, self._backoff.record_failure(cause))
            return
        self._backoff.reset()
        with self._changed:
            self._failing = False
            self._backlog_bytes -= sum(self._backlog.popleft()[1] for _ in range(count))
            self._changed.notify_all()

    def _fail(self, cause: str) -> None:
        with self._changed:
            self._halt = Halt("dead_letters", f"--dead-letter-topic cannot be written: {cause}")
            self._changed.notify_all()
