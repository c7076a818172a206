"""The fetch loop: one thread for each broker that leads some of the topic's partitions."""

import threading
import time
from typing import Any

import numpy as np
from kafka import errors
from kafka.protocol.consumer import FetchRequest

from logitd.faults import Unavailable
from logitd.messages import Cursor
from logitd.sources.kafka.errors import Backoff, DataLoss, out_of_range, raise_for_code
from logitd.sources.kafka.fetch_plan import FETCH_BYTES, FetchPlan, FetchPlanner
from logitd.sources.kafka.order import now_ms, stamp
from logitd.sources.kafka.records.batches import drop_aborted, scan
from logitd.sources.kafka.records.runs import runs
from logitd.sources.kafka.topic_buffer import TopicBuffer
from logitd.sources.kafka.wire.cluster import EARLIEST, LAST_STABLE, READ_COMMITTED, TopicMetadata, offsets_at
from logitd.sources.kafka.wire.connection import Connection

_STUCK_PAUSE, _STUCK_SECONDS = 0.1, 5.0  # before asking again, and before a warning


class Fetcher(threading.Thread):
    """Fetches from one broker. It reports a partition's failure and goes on with the others until replaced."""

    def __init__(
        self,
        connection: Connection,
        metadata: TopicMetadata,
        buffer: TopicBuffer,
        strip_frame: bool,
        wake_up: threading.Event,
    ) -> None:
        super().__init__(name=f"fetch {connection.address}", daemon=True)
        self.metadata = metadata
        self.failures: list[Exception] = []
        self.answered = False
        self.checked = threading.Event()  # `failures` has all that the last reply held
        self._connection = connection
        self._buffer = buffer
        self._strip_frame = strip_frame
        self._wake_up = wake_up
        self._partitions = {
            each: buffer.partitions[each] for each in metadata.by_leader()[connection.address]
        }
        self._planner = FetchPlanner(buffer)
        self._warnings = Backoff("asking again")
        self._retired = threading.Event()

    def retire(self) -> None:
        """Stop fetching. Once the caller has then held the buffer's lock, nothing more of ours is added."""
        self._retired.set()
        self._connection.interrupt()

    def run(self) -> None:
        try:
            while self._partitions and not self._retired.is_set():
                self._poll()
        except Exception as error:
            self._report(error)
        finally:
            self.checked.set()
            self._connection.close()

    def _poll(self) -> None:
        plan = self._planner.next_plan(self._partitions)
        asked_at = now_ms()
        reply = self._connection.ask(self._request(plan), 13 if self.metadata.topic_id else 12)
        raise_for_code(reply.error_code, f"read topic {self.metadata.topic}")
        pause_until = time.monotonic() + reply.throttle_time_ms / 1000
        self.checked.clear()
        parts = [part for topic in reply.responses for part in topic.partitions if self._is_sound(part, plan)]
        self.checked.set()
        # The answer counts from now, since unpacking it may have to wait for the compiler.
        self._note_ends(parts, asked_at)
        self.answered = True
        advanced = [
            part.partition_index
            for part in parts
            if isinstance(part.records, memoryview) and self._unpack(part, plan.cursors[part.partition_index])
        ]
        if not reply.throttle_time_ms and self._is_stuck(plan, advanced) and not advanced:
            pause_until += _STUCK_PAUSE
        self._note_fetched(parts, asked_at)
        self._retired.wait(max(0.0, pause_until - time.monotonic()))

    def _request(self, plan: FetchPlan) -> FetchRequest:
        kind = FetchRequest.FetchTopic
        partitions = [
            kind.FetchPartition(
                partition=partition,
                current_leader_epoch=self.metadata.leader(partition).epoch,
                fetch_offset=cursor.offset,
                last_fetched_epoch=int(cursor.mark or -1),
                partition_max_bytes=plan.sizes[partition],
            )
            for partition, cursor in plan.cursors.items()
        ]
        topic = kind(topic=self.metadata.topic, topic_id=self.metadata.topic_id, partitions=partitions)
        return FetchRequest(
            max_wait_ms=plan.wait_ms,
            min_bytes=1,
            max_bytes=FETCH_BYTES,
            isolation_level=READ_COMMITTED,
            topics=[topic] if partitions else [],
            forgotten_topics_data=[],
        )

    def _is_sound(self, part: Any, plan: FetchPlan) -> bool:
        try:
            if part.error_code or part.diverging_epoch:
                self._check(part, plan.cursors[part.partition_index])
        except (Unavailable, DataLoss) as failure:
            del self._partitions[part.partition_index]
            self._report(failure)
            return False
        return True

    def _note_ends(self, parts: list[Any], asked_at: int) -> None:
        with self._buffer.changed:
            self._check_not_retired()
            for partition in self._partitions.values():
                partition.silent_since = None
            for part in parts:
                # -1 stands for an offset that the broker does not know.
                end = part.last_stable_offset if part.last_stable_offset >= 0 else part.high_watermark
                if end >= 0:
                    self._partitions[part.partition_index].note_end(end, asked_at)

    def _unpack(self, part: Any, cursor: Cursor) -> bool:
        """Add as many of a partition's records as there is room for, and return whether it has moved on."""
        partition = self._partitions[part.partition_index]
        data = np.frombuffer(part.records, np.uint8)
        batches = scan(data)
        if aborted := part.aborted_transactions:
            drop_aborted(batches, [(each.first_offset, each.producer_id) for each in aborted])
        asked_from = cursor
        room = 2 * partition.share
        for run in runs(part.partition_index, data, batches, cursor.offset, self._strip_frame):
            run = stamp(run, cursor, ends_partition=run.after.offset >= (partition.end or 0))
            self._planner.note_run(run)
            with self._buffer.changed:
                self._check_not_retired()
                if partition.fetched != cursor:  # what these follow has been evicted
                    return True
                self._buffer.append(partition, run)
            cursor = run.after
            room -= len(run.records.data)
            if room < 0:  # it unpacks to far more than was expected
                break
        return cursor != asked_from

    def _note_fetched(self, parts: list[Any], asked_at: int) -> None:
        with self._buffer.changed:
            self._check_not_retired()
            for part in parts:
                has_open_transaction = 0 <= part.last_stable_offset < part.high_watermark
                self._partitions[part.partition_index].note_fetch(has_open_transaction, asked_at)
            self._buffer.changed.notify_all()

    def _is_stuck(self, plan: FetchPlan, advanced: list[int]) -> bool:
        """Whether the partition that was asked for first has more, and gave none. That counts as silence."""
        number = next(iter(plan.cursors), -1)
        partition = self._partitions.get(number)
        if partition is None or number in advanced or plan.cursors[number].offset >= (partition.end or 0):
            return False
        partition.silent_since = plan.silent_since
        if time.monotonic() - plan.silent_since > _STUCK_SECONDS:
            address = self._connection.address
            self._warnings.record_failure(f"broker {address} withholds records of partition {partition.name}")
        return True

    def _check_not_retired(self) -> None:
        if self._retired.is_set():
            raise Unavailable("retired")

    def _check(self, part: Any, cursor: Cursor) -> None:
        partition = part.partition_index
        diverging = part.diverging_epoch

        def offset(when: int) -> int:
            return offsets_at(self._connection, self.metadata, [partition], when)[partition]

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

    def _report(self, failure: Exception) -> None:
        if not self._retired.is_set():
            self.failures.append(failure)
            self._wake_up.set()
