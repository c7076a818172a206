"""Writing to a topic, a batch at a time, so that a retry neither repeats nor reorders anything."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from kafka import errors
from kafka.protocol.producer import InitProducerIdRequest, ProduceRequest
from kafka.record.default_records import DefaultRecordBatchBuilder

from logitd.faults import Refusal, Unavailable
from logitd.settings.model import Settings
from logitd.sources.kafka.records.walk import Header
from logitd.sources.kafka.trouble import check, log
from logitd.sources.kafka.wire.cluster import Cluster, Layout
from logitd.sources.kafka.wire.connection import PATIENCE

Outgoing = tuple[bytes | None, bytes | memoryview | None, Sequence[Header]]  # key, value and headers
_ALL_REPLICAS = -1
_TOO_LARGE = (errors.MessageSizeTooLargeError.errno, errors.RecordListTooLargeError.errno)
_FORGOTTEN = (errors.OutOfOrderSequenceNumberError.errno, errors.UnknownProducerIdError.errno)


class TooLarge(Exception):
    """One message alone is above the topic's max.message.bytes."""


class Writer:
    """Batches go to the partitions in turn. A missing topic is made, with `config`."""

    def __init__(self, settings: Settings, topic: str, config: dict[str, str]) -> None:
        self._topic = topic
        self._config = config
        self._cluster = Cluster(settings)
        self._layout: Layout | None = None
        self._producer: Any = None
        self._sequences: Counter[int] = Counter()
        self._partition = 0
        self._batch_bytes = 2**18
        self._unanswered: tuple[bytes, int] | None = None

    def write(self, messages: Iterable[Outgoing]) -> int:
        """Write the first few `messages`, and say how many. After `Unavailable`, offer the same ones again."""
        try:
            layout = self._layout = self._layout or self._find()
            self._partition %= len(layout.leaders)
            batch, count = self._unanswered = self._unanswered or self._build(messages)
            return self._settle(self._send(layout, batch), count)
        except Unavailable:
            self._layout = None
            raise

    def close(self) -> None:
        self._cluster.close()

    def _find(self) -> Layout:
        if not (layout := self._cluster.layout(self._topic)).leaders:
            self._cluster.create(layout, self._config)
            log.info("made topic %s", self._topic)
            time.sleep(0.2)  # spares a warning, since brokers hear of it a moment after the controller
            if not (layout := self._cluster.layout(self._topic)).leaders:
                raise Unavailable(f"topic {self._topic} does not exist yet")
        return layout

    def _build(self, messages: Iterable[Outgoing]) -> tuple[bytes, int]:
        if self._producer is None:
            reply = self._cluster.ask_any(InitProducerIdRequest(transactional_id=None), 1)
            check(reply.error_code, f"write to topic {self._topic}")
            self._producer = reply
            self._sequences.clear()
        producer = self._producer
        sequence = self._sequences[self._partition] % 2**31
        builder = DefaultRecordBatchBuilder(
            2, 0, False, producer.producer_id, producer.producer_epoch, sequence, self._batch_bytes
        )
        now = int(time.time() * 1000)
        count = 0
        for key, value, headers in messages:
            if not builder.append(count, now, key, value, headers):
                break
            count += 1
        return bytes(builder.build()), count

    def _send(self, layout: Layout, batch: bytes) -> int:
        kind = ProduceRequest.TopicProduceData
        data = kind(
            name=self._topic, partition_data=[kind.PartitionProduceData(index=self._partition, records=batch)]
        )
        request = ProduceRequest(acks=_ALL_REPLICAS, timeout_ms=int(PATIENCE * 500), topic_data=[data])
        reply = self._cluster.at(layout.leader(self._partition).address).ask(request, 8)
        time.sleep(reply.throttle_time_ms / 1000)
        return int(reply.responses[0].partition_responses[0].error_code)

    def _settle(self, code: int, count: int) -> int:
        error = errors.for_code(code)
        if code and (error.retriable or issubclass(error, errors.AuthorizationError)):
            check(code, f"write to topic {self._topic}")
        assert self._unanswered
        size = len(self._unanswered[0])
        self._unanswered = None
        if code in (0, errors.DuplicateSequenceNumberError.errno):
            self._sequences[self._partition] += count
            self._partition += 1
            return count
        if code in _FORGOTTEN:
            self._producer = None
            raise Unavailable(f"topic {self._topic} has forgotten this producer")
        if code not in _TOO_LARGE:
            hint = (
                " (a compacted topic takes only messages with keys)"
                if error is errors.InvalidRecordError
                else ""
            )
            raise Refusal(f"topic {self._topic} refuses our messages: {error.message}{hint}")
        if count == 1:
            raise TooLarge
        self._batch_bytes = size // 2
        return 0
