"""Watches the topic's metadata, and keeps one fetcher on each of its leaders."""

import threading
import time
from collections.abc import Callable, Iterator

from logitd.faults import Halt, Unavailable
from logitd.messages import Cursor, Messages
from logitd.settings.kafka import parse_time
from logitd.settings.model import Settings
from logitd.sources.kafka.errors import Backoff, DataLoss, data_loss_halt, log
from logitd.sources.kafka.fetch_queue import FetchQueue
from logitd.sources.kafka.fetcher import FetchedBatches, Fetcher
from logitd.sources.kafka.wire.cluster import (
    EARLIEST,
    LAST_STABLE,
    Cluster,
    TopicMetadata,
    offset_at,
    topic_mismatch,
)
from logitd.sources.kafka.wire.connection import BrokerAddress, Connection

_REFRESH = 5.0  # seconds between looks at the metadata
_DELETED_AFTER = 10.0  # a broker that lags behind the controller may not know of a topic for a moment


class FetchSupervisor(threading.Thread):
    """Assigns partitions to fetchers, and replaces those that fail or whose metadata is stale."""

    def __init__(
        self,
        settings: Settings,
        fetch_queue: FetchQueue,
        to_runs: Callable[[FetchedBatches], Iterator[Messages]],
    ) -> None:
        super().__init__(name="kafka metadata", daemon=True)
        self._settings = settings
        self._queue = fetch_queue
        self._to_runs = to_runs
        self._cluster = Cluster(settings)
        self._fetchers: dict[BrokerAddress, Fetcher] = {}
        self._wake_up = threading.Event()
        self._backoff = Backoff("waiting")
        self._missing_since: float | None = None

    def ready(self) -> bool:
        """Whether every partition has a leader that answers."""
        fetchers = list(self._fetchers.values())
        return bool(fetchers) and all(
            fetcher.answered and not fetcher.failures and all(fetcher.metadata.leaders.values())
            for fetcher in fetchers
        )

    def stop(self) -> None:
        self._queue.close()
        self._wake_up.set()
        fetchers = list(self._fetchers.values())
        deadline = time.monotonic() + 0.3
        for fetcher in fetchers:
            fetcher.retire()
        for fetcher in fetchers:
            fetcher.join(deadline - time.monotonic())

    def run(self) -> None:
        try:
            while not self._queue.closed.is_set():
                self._poll()
        except Exception as error:
            self._queue.fail(error)
        finally:
            self._retire(list(self._fetchers))
            self._cluster.close()

    def _poll(self) -> None:
        self._wake_up.clear()
        try:
            self._refresh()
            if not self._wake_up.wait(1.0) and self.ready():
                if self._backoff.reset():
                    log.info("reading topic %s again", self._settings.topic)
                self._wake_up.wait(_REFRESH - 1.0)
        except Unavailable as cause:
            self._queue.closed.wait(self._backoff.record_failure(cause))
        if causes := [cause for cause in self._failures() if isinstance(cause, Unavailable)]:
            self._queue.closed.wait(self._backoff.record_failure(causes[0]))

    def _failures(self) -> list[Exception]:
        return [failure for fetcher in self._fetchers.values() for failure in fetcher.failures]

    def _refresh(self) -> None:
        if any(isinstance(failure, DataLoss) for failure in self._failures()):
            for fetcher in self._fetchers.values():
                fetcher.checked.wait(1.0)  # losses come together
        failed = [address for address, fetcher in self._fetchers.items() if fetcher.failures]
        failures = [failure for address in failed for failure in self._fetchers[address].failures]
        metadata = self._cluster.metadata(self._settings.topic or "")
        if self._is_new_topic(metadata):  # first, since a topic that was made again would pass for a loss
            self._start_topic(metadata)
        else:
            self._retire(failed + [at for at, each in self._fetchers.items() if each.metadata != metadata])
            self._handle_failures(failures)
        self._start_fetchers(metadata)

    def _is_new_topic(self, metadata: TopicMetadata) -> bool:
        """Whether the model has yet to start on this topic. Halts if it is not the model's topic."""
        known = self._queue.position.identity
        cause = topic_mismatch(known, metadata.identity) if known else None
        may_move = bool(known) and self._settings.move_from == _move_from_id(known)
        if cause and not may_move:
            raise _topic_changed(known, cause)
        if not metadata.leaders:
            self._missing_since = self._missing_since or time.monotonic()
            if known and not may_move and time.monotonic() - self._missing_since > _DELETED_AFTER:
                raise _topic_changed(known, f"topic {metadata.topic} was deleted")
            raise Unavailable(f"topic {metadata.topic} does not exist")
        self._missing_since = None
        if cause or not known:
            return True
        if metadata.topic_id and not known["topic_id"]:  # the cluster was upgraded
            known.update(metadata.identity)
            with self._queue.lock:
                self._queue.move({})
        return False

    def _start_topic(self, metadata: TopicMetadata) -> None:
        self._retire(list(self._fetchers))
        starts = {
            str(partition): Cursor(self._start_offset(metadata, partition)) for partition in metadata.leaders
        }
        log.info("starting topic %s from: %s", metadata.topic, self._settings.start_from)
        with self._queue.lock:
            self._queue.begin(metadata.identity, starts)

    def _start_offset(self, metadata: TopicMetadata, partition: int) -> int:
        start = self._settings.start_from
        connection = self._cluster.at(metadata.leader(partition).address)
        edge = offset_at(connection, metadata, partition, EARLIEST if start == "beginning" else LAST_STABLE)
        if start in ("beginning", "end"):
            return edge
        found = offset_at(
            connection, metadata, partition, max(0, round(parse_time(start).timestamp() * 1000))
        )
        return found if found >= 0 else edge

    def _handle_failures(self, failures: list[Exception]) -> None:
        for failure in failures:
            if not isinstance(failure, Unavailable | DataLoss):
                raise failure
        lost = [failure for failure in failures if isinstance(failure, DataLoss)]
        if any(loss.name not in self._settings.accept_loss for loss in lost):
            raise data_loss_halt(lost)
        for loss in lost:
            log.warning("giving up %s, as --accept-loss says: they %s", loss.name, loss.cause)
            with self._queue.lock:
                self._queue.position.losses.append(loss.name)
                self._queue.move({str(loss.partition): loss.resume})

    def _start_fetchers(self, metadata: TopicMetadata) -> None:
        assignments: dict[BrokerAddress, list[int]] = {}
        for partition, leader in metadata.leaders.items():
            if leader and leader.address not in self._fetchers:
                assignments.setdefault(leader.address, []).append(partition)
        known = self._queue.position.cursors
        if added := {
            str(partition): Cursor(0) for partition in metadata.leaders if str(partition) not in known
        }:
            with self._queue.lock:
                self._queue.move(added)  # at 0 rather than the earliest, so that a loss there is seen
        for address, partitions in assignments.items():
            connection = Connection(address, self._settings)
            fetcher = Fetcher(connection, metadata, partitions, self._queue, self._to_runs, self._wake_up)
            fetcher.start()
            self._fetchers[address] = fetcher
        for partition in metadata.leaders:
            metadata.leader(partition)  # raises if there is none

    def _retire(self, addresses: list[BrokerAddress]) -> None:
        for address in addresses:
            if fetcher := self._fetchers.pop(address, None):
                fetcher.retire()
                with self._queue.lock:
                    pass  # whatever it was adding is now in the position that its successor starts from


def _move_from_id(known: dict[str, str]) -> str:
    """What --move-from takes."""
    return known["topic_id"] or f"{known['cluster_id']}/{known['topic']}"


def _topic_changed(known: dict[str, str], cause: str) -> Halt:
    return Halt(
        "topic_changed",
        f"{cause}; check --topic and --bootstrap-servers, use another --state-dir for a new model, or take "
        "this one to a new topic (it starts at --start-from) by restarting with "
        f"--move-from={_move_from_id(known)}",
    )
