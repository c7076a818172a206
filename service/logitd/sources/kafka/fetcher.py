"""The fetch loop: one thread for each broker that leads some of the topic's partitions."""

import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from kafka import errors
from kafka.protocol.consumer import FetchRequest

from logitd.compiled.jit import Array
from logitd.faults import Unavailable
from logitd.messages import Cursor, Messages
from logitd.sources.kafka.errors import DataLoss, out_of_range, raise_for_code
from logitd.sources.kafka.fetch_queue import FetchQueue
from logitd.sources.kafka.records.batches import drop_aborted, scan
from logitd.sources.kafka.records.runs import cursor_after
from logitd.sources.kafka.wire.cluster import EARLIEST, LAST_STABLE, READ_COMMITTED, TopicMetadata, offset_at
from logitd.sources.kafka.wire.connection import Connection

FETCH_BYTES = 4 * 2**20  # from all brokers together; a fetch has a fixed cost, most of it on the broker
_LONG_POLL_MS = 500


class FetchedBatches(NamedTuple):
    """One partition's part of a fetch response."""

    partition: int
    data: Array
    batches: Array
    wanted: int  # the first batch may begin before this offset


class Fetcher(threading.Thread):
    """Fetches from one broker. It reports a partition's failure and goes on with the others until replaced."""

    def __init__(
        self,
        connection: Connection,
        metadata: TopicMetadata,
        partitions: list[int],
        fetch_queue: FetchQueue,
        to_runs: Callable[[FetchedBatches], Iterator[Messages]],
        wake_up: threading.Event,
    ) -> None:
        super().__init__(name=f"fetch {connection.address}", daemon=True)
        self.metadata = metadata
        self.failures: list[Exception] = []
        self.answered = False
        self.checked = threading.Event()  # `failures` has all that the last reply held
        self._connection = connection
        self._queue = fetch_queue
        self._to_runs = to_runs
        self._wake_up = wake_up
        self._cursors = {partition: fetch_queue.position.cursors[str(partition)] for partition in partitions}
        brokers = len({leader.address for leader in metadata.leaders.values() if leader})
        self._max_bytes = max(2**20, FETCH_BYTES // brokers)
        self._retired = threading.Event()

    def retire(self) -> None:
        """Stop fetching. Once the caller has then held the queue's lock, nothing more of ours is queued."""
        self._retired.set()
        self._connection.interrupt()

    def run(self) -> None:
        try:
            self._request(wait_ms=0)
            while self._cursors and not self._retired.is_set():
                self._poll()
        except Exception as error:
            self._report(error)
        finally:
            self.checked.set()
            self._connection.close()

    def _poll(self) -> None:
        reply = self._connection.receive()
        raise_for_code(reply.error_code, f"read topic {self.metadata.topic}")
        parts = [part for topic in reply.responses for part in topic.partitions]
        self.checked.clear()
        fetched = [found for part in parts if (found := self._read_partition(part))]
        self.checked.set()
        if not reply.throttle_time_ms:
            self._request(_LONG_POLL_MS)  # the broker works on the next while we work on this one
        pause_until = time.monotonic() + reply.throttle_time_ms / 1000
        for found in fetched:
            for messages in self._to_runs(found):
                self._publish(messages)
        self._publish(None)
        self.answered = True
        if reply.throttle_time_ms and not self._retired.wait(pause_until - time.monotonic()):
            self._request(_LONG_POLL_MS)

    def _request(self, wait_ms: int) -> None:
        kind = FetchRequest.FetchTopic
        partitions = [
            kind.FetchPartition(
                partition=partition,
                current_leader_epoch=self.metadata.leader(partition).epoch,
                fetch_offset=cursor.offset,
                last_fetched_epoch=int(cursor.mark or -1),
                partition_max_bytes=self._max_bytes,
            )
            for partition, cursor in self._cursors.items()
        ]
        request = FetchRequest(
            max_wait_ms=wait_ms,
            min_bytes=1,
            max_bytes=self._max_bytes,
            isolation_level=READ_COMMITTED,
            topics=[kind(topic=self.metadata.topic, topic_id=self.metadata.topic_id, partitions=partitions)],
            forgotten_topics_data=[],
        )
        self._connection.send(request, 13 if self.metadata.topic_id else 12)

    def _read_partition(self, part: Any) -> FetchedBatches | None:
        partition = part.partition_index
        cursor = self._cursors[partition]
        try:
            self._check(part, cursor)
        except (Unavailable, DataLoss) as failure:
            del self._cursors[partition]
            self._report(failure)
            return None
        self._queue.note_end(str(partition), part.last_stable_offset)
        if not isinstance(part.records, memoryview):
            return None
        data = np.frombuffer(part.records, np.uint8)
        if not len(batches := scan(data)):
            return None
        if aborted := part.aborted_transactions:
            drop_aborted(batches, [(each.first_offset, each.producer_id) for each in aborted])
        del self._cursors[partition]  # the broker fills partitions in order, so one that was served goes last
        self._cursors[partition] = cursor_after(batches[-1])
        return FetchedBatches(partition, data, batches, cursor.offset)

    def _check(self, part: Any, cursor: Cursor) -> None:
        partition = part.partition_index
        diverging = part.diverging_epoch

        def offset(when: int) -> int:
            return offset_at(self._connection, self.metadata, partition, when)

        if part.error_code == errors.OffsetOutOfRangeError.errno:
            raise out_of_range(partition, cursor, offset(EARLIEST), Cursor(offset(LAST_STABLE)))
        if part.error_code == errors.CorruptRecordError.errno:
            here = cursor.offset
            raise DataLoss(
                partition, here, here, "are damaged on the broker", cursor._replace(offset=here + 1)
            )
        raise_for_code(part.error_code, f"read topic {self.metadata.topic}")
        if diverging and diverging.end_offset >= 0:
            raise out_of_range(partition, cursor, offset(EARLIEST), Cursor(diverging.end_offset))

    def _publish(self, messages: Messages | None) -> None:
        with self._queue.lock:
            if self._retired.is_set():
                raise Unavailable("retired")
            if messages:
                self._queue.add(messages)
            else:
                self._queue.finish_if_caught_up()

    def _report(self, failure: Exception) -> None:
        if not self._retired.is_set():
            self.failures.append(failure)
            self._wake_up.set()
