"""An idempotent producer. A partition has one batch in flight, so a retry neither repeats nor reorders anything."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from kafka import errors
from kafka.protocol.producer import InitProducerIdRequest, ProduceRequest
from kafka.record.default_records import DefaultRecordBatchBuilder

from logitd.faults import Refusal, Unavailable
from logitd.settings.model import Settings
from logitd.sources.kafka.errors import log, raise_for_code
from logitd.sources.kafka.records.records import RecordHeader
from logitd.sources.kafka.wire.admin import DEFAULT_PARTITIONS, create_topic
from logitd.sources.kafka.wire.cluster import Cluster, TopicMetadata
from logitd.sources.kafka.wire.connection import REQUEST_TIMEOUT, BrokerAddress

# A key, a value, headers, and the time in milliseconds since 1970 if it is not now.
ProducerRecord = tuple[bytes | None, bytes | memoryview | None, Sequence[RecordHeader], int | None]
TOO_LARGE = -1  # as a count: the first record alone is above the topic's max.message.bytes
_ALL_REPLICAS = -1
_SIZE_REFUSED = (errors.MessageSizeTooLargeError.errno, errors.RecordListTooLargeError.errno)
_PRODUCER_EXPIRED = (errors.OutOfOrderSequenceNumberError.errno, errors.UnknownProducerIdError.errno)


class RecordTooLarge(Exception):
    """One message alone is above the topic's max.message.bytes."""


class BatchTerms(NamedTuple):
    """What the producer asks of the next batch."""

    producer_id: int
    producer_epoch: int
    sequence: int
    most_bytes: int  # unless it has only one record


# Makes a batch of the first few records that wait for a partition, and says how many it holds.
Fill = Callable[[BatchTerms], tuple[bytes, int]]


class Producer:
    """Writes to one topic. If that is missing, it is created with `config` and so many `partitions`."""

    def __init__(
        self, settings: Settings, topic: str, config: dict[str, str], partitions: int = DEFAULT_PARTITIONS
    ) -> None:
        self._topic = topic
        self._config = config
        self._new_partitions = partitions
        self._cluster = Cluster(settings, topic)
        self._metadata: TopicMetadata | None = None
        self._init_reply: Any = None
        self._sequences: Counter[int] = Counter()
        self._partition = 0
        self._batch_bytes = 2**18
        self._in_flight: dict[int, tuple[bytes, int]] = {}

    def partitions(self) -> int:
        return len(self._find_or_create_topic().leaders)

    def write(self, messages: Iterable[ProducerRecord]) -> int:
        """Write the first few `messages` to the next partition in turn, and say how many.

        After `Unavailable`, offer the same ones again.
        """
        self._partition %= self.partitions()
        ((_, count),) = self.write_each({self._partition: partial(_batch_of, messages)})
        if count == TOO_LARGE:
            raise RecordTooLarge
        self._partition += count > 0
        return count

    def write_each(self, fills: dict[int, Fill]) -> Iterator[tuple[int, int]]:
        """Write a batch to each of these partitions. Yields each, with how many records it took, or TOO_LARGE.

        After `Unavailable`, offer the same records again to those that were not yielded.
        """
        try:
            metadata = self._find_or_create_topic().of_partitions(fills)
            metadata.check_leaders()
            self._init()
            for partition in fills.keys() - self._in_flight.keys():
                self._in_flight[partition] = fills[partition](self._terms(partition))
            for address, partitions in metadata.by_leader().items():
                for result in self._send(address, partitions):
                    yield result.index, self._handle_response(result.index, result.error_code)
        except Unavailable:
            self._metadata = None
            raise

    def close(self) -> None:
        self._cluster.close()

    def _find_or_create_topic(self) -> TopicMetadata:
        if not (metadata := self._metadata or self._cluster.metadata()).leaders:
            create_topic(self._cluster, metadata, self._config, self._new_partitions)
            log.info("made topic %s", self._topic)
            time.sleep(0.2)  # spares a warning, since brokers hear of it a moment after the controller
            if not (metadata := self._cluster.metadata()).leaders:
                raise Unavailable(f"topic {self._topic} does not exist yet")
        self._metadata = metadata
        return metadata

    def _init(self) -> None:
        if self._init_reply is None:
            reply = self._cluster.ask_any(InitProducerIdRequest(transactional_id=None), 1)
            raise_for_code(reply.error_code, f"write to topic {self._topic}")
            self._init_reply = reply
            self._sequences.clear()
            self._in_flight.clear()

    def _terms(self, partition: int) -> BatchTerms:
        ids = self._init_reply
        return BatchTerms(
            ids.producer_id, ids.producer_epoch, self._sequences[partition] % 2**31, self._batch_bytes
        )

    def _send(self, address: BrokerAddress, partitions: list[int]) -> Any:
        kind = ProduceRequest.TopicProduceData
        batches = [
            kind.PartitionProduceData(index=each, records=self._in_flight[each][0]) for each in partitions
        ]
        data = kind(name=self._topic, partition_data=batches)
        request = ProduceRequest(acks=_ALL_REPLICAS, timeout_ms=int(REQUEST_TIMEOUT * 800), topic_data=[data])
        reply = self._cluster.at(address).ask(request, 8)
        time.sleep(reply.throttle_time_ms / 1000)
        return reply.responses[0].partition_responses

    def _handle_response(self, partition: int, code: int) -> int:
        error = errors.for_code(code)
        may_pass = error.retriable or error is errors.CorruptRecordError  # as in the Java client
        if code and (may_pass or issubclass(error, errors.AuthorizationError)):
            raise_for_code(code, f"write to topic {self._topic}")
        batch, count = self._in_flight.pop(partition)
        if code in (0, errors.DuplicateSequenceNumberError.errno):
            self._sequences[partition] += count
            return count
        if code in _PRODUCER_EXPIRED:
            self._init_reply = None
            raise Unavailable(f"topic {self._topic} has forgotten this producer")
        if code not in _SIZE_REFUSED:
            hint = (
                " (a compacted topic takes only messages with keys)"
                if error is errors.InvalidRecordError
                else ""
            )
            raise Refusal(f"topic {self._topic} refuses our messages: {error.message}{hint}")
        if count == 1:
            return TOO_LARGE
        self._batch_bytes = len(batch) // 2
        return 0


def _batch_of(messages: Iterable[ProducerRecord], terms: BatchTerms) -> tuple[bytes, int]:
    builder = DefaultRecordBatchBuilder(2, 0, False, *terms)
    now = int(time.time() * 1000)
    count = 0
    for key, value, headers, timestamp in messages:
        if not builder.append(count, timestamp or now, key, value, headers):
            break
        count += 1
    return bytes(builder.build()), count
