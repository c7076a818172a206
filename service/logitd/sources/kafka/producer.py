"""An idempotent producer with one batch in flight, so that a retry neither repeats nor reorders anything."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from kafka import errors
from kafka.protocol.producer import InitProducerIdRequest, ProduceRequest
from kafka.record.default_records import DefaultRecordBatchBuilder

from logitd.faults import Refusal, Unavailable
from logitd.settings.model import Settings
from logitd.sources.kafka.errors import log, raise_for_code
from logitd.sources.kafka.records.records import RecordHeader
from logitd.sources.kafka.wire.admin import create_topic
from logitd.sources.kafka.wire.cluster import Cluster, TopicMetadata
from logitd.sources.kafka.wire.connection import REQUEST_TIMEOUT

# A key, a value, headers, and the time in milliseconds since 1970 if it is not now.
ProducerRecord = tuple[bytes | None, bytes | memoryview | None, Sequence[RecordHeader], int | None]
_ALL_REPLICAS = -1
_TOO_LARGE = (errors.MessageSizeTooLargeError.errno, errors.RecordListTooLargeError.errno)
_PRODUCER_EXPIRED = (errors.OutOfOrderSequenceNumberError.errno, errors.UnknownProducerIdError.errno)


class RecordTooLarge(Exception):
    """One message alone is above the topic's max.message.bytes."""


class Producer:
    """Writes batches to a topic's partitions in turn. A missing topic is created, with `config`."""

    def __init__(self, settings: Settings, topic: str, config: dict[str, str]) -> None:
        self._topic = topic
        self._config = config
        self._cluster = Cluster(settings, topic)
        self._metadata: TopicMetadata | None = None
        self._init_reply: Any = None
        self._sequences: Counter[int] = Counter()
        self._partition = 0
        self._batch_bytes = 2**18
        self._in_flight: tuple[bytes, int] | None = None

    def write(self, messages: Iterable[ProducerRecord]) -> int:
        """Write the first few `messages`, and say how many. After `Unavailable`, offer the same ones again."""
        try:
            metadata = self._metadata = self._metadata or self._find_or_create_topic()
            self._partition %= len(metadata.leaders)
            batch, count = self._in_flight = self._in_flight or self._build(messages)
            return self._handle_response(self._send(metadata, batch), count)
        except Unavailable:
            self._metadata = None
            raise

    def close(self) -> None:
        self._cluster.close()

    def _find_or_create_topic(self) -> TopicMetadata:
        if not (metadata := self._cluster.metadata()).leaders:
            create_topic(self._cluster, metadata, self._config)
            log.info("made topic %s", self._topic)
            time.sleep(0.2)  # spares a warning, since brokers hear of it a moment after the controller
            if not (metadata := self._cluster.metadata()).leaders:
                raise Unavailable(f"topic {self._topic} does not exist yet")
        return metadata

    def _build(self, messages: Iterable[ProducerRecord]) -> tuple[bytes, int]:
        if self._init_reply is None:
            reply = self._cluster.ask_any(InitProducerIdRequest(transactional_id=None), 1)
            raise_for_code(reply.error_code, f"write to topic {self._topic}")
            self._init_reply = reply
            self._sequences.clear()
        ids = self._init_reply
        sequence = self._sequences[self._partition] % 2**31
        builder = DefaultRecordBatchBuilder(
            2, 0, False, ids.producer_id, ids.producer_epoch, sequence, self._batch_bytes
        )
        now = int(time.time() * 1000)
        count = 0
        for key, value, headers, timestamp in messages:
            if not builder.append(count, timestamp or now, key, value, headers):
                break
            count += 1
        return bytes(builder.build()), count

    def _send(self, metadata: TopicMetadata, batch: bytes) -> int:
        kind = ProduceRequest.TopicProduceData
        data = kind(
            name=self._topic, partition_data=[kind.PartitionProduceData(index=self._partition, records=batch)]
        )
        request = ProduceRequest(acks=_ALL_REPLICAS, timeout_ms=int(REQUEST_TIMEOUT * 800), topic_data=[data])
        reply = self._cluster.at(metadata.leader(self._partition).address).ask(request, 8)
        time.sleep(reply.throttle_time_ms / 1000)
        return int(reply.responses[0].partition_responses[0].error_code)

    def _handle_response(self, code: int, count: int) -> int:
        error = errors.for_code(code)
        may_pass = error.retriable or error is errors.CorruptRecordError  # as in the Java client
        if code and (may_pass or issubclass(error, errors.AuthorizationError)):
            raise_for_code(code, f"write to topic {self._topic}")
        assert self._in_flight
        size = len(self._in_flight[0])
        self._in_flight = None
        if code in (0, errors.DuplicateSequenceNumberError.errno):
            self._sequences[self._partition] += count
            self._partition += 1
            return count
        if code in _PRODUCER_EXPIRED:
            self._init_reply = None
            raise Unavailable(f"topic {self._topic} has forgotten this producer")
        if code not in _TOO_LARGE:
            hint = (
                " (a compacted topic takes only messages with keys)"
                if error is errors.InvalidRecordError
                else ""
            )
            raise Refusal(f"topic {self._topic} refuses our messages: {error.message}{hint}")
        if count == 1:
            raise RecordTooLarge
        self._batch_bytes = size // 2
        return 0
