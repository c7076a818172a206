"""Watches the topic's metadata, and keeps one fetcher on each of its leaders."""

import threading
import time
from dataclasses import replace

from logitd.faults import Halt, Unavailable
from logitd.messages import Cursor
from logitd.settings.model import Settings
from logitd.sources.kafka.errors import Backoff, DataLoss, data_loss_halt, log
from logitd.sources.kafka.fetcher import Fetcher
from logitd.sources.kafka.share import WHOLE, Assigned, EveryNth, Share
from logitd.sources.kafka.topic_buffer import TopicBuffer
from logitd.sources.kafka.topic_config import ConfigProblem, config_problems
from logitd.sources.kafka.wire.cluster import (
    EARLIEST,
    Cluster,
    TopicMetadata,
    topic_mismatch,
)
from logitd.sources.kafka.wire.connection import BrokerAddress, Connection

_REFRESH = 5.0  # seconds between looks at the metadata
_DELETED_AFTER = 10.0  # a broker that lags behind the controller may not know of a topic for a moment


class FetchSupervisor(threading.Thread):
    """Assigns partitions to fetchers, and replaces those that fail or whose metadata is stale.

    A buffer with no cursors is started at `start`: a time in milliseconds, `EARLIEST` or `LAST_STABLE`.
    """

    def __init__(
        self, settings: Settings, topic: str, buffer: TopicBuffer, start: int, share: Share = WHOLE
    ) -> None:
        super().__init__(name="kafka metadata", daemon=True)
        self.config_problems: list[ConfigProblem] = []
        self._settings = settings
        self._topic = topic
        self._buffer = buffer
        self._start = start
        self._share = share
        self._cluster = Cluster(settings, topic)
        self._fetchers: dict[BrokerAddress, Fetcher] = {}
        self._wake_up = threading.Event()
        self.backoff = Backoff("waiting")
        self._missing_since: float | None = None

    def ready(self) -> bool:
        """Whether every partition has a leader that answers."""
        fetchers = list(self._fetchers.values())
        return bool(fetchers) and all(
            fetcher.answered and not fetcher.failures and all(fetcher.metadata.leaders.values())
            for fetcher in fetchers
        )

    def stop(self) -> None:
        self._buffer.closed.set()
        self._wake_up.set()
        fetchers = list(self._fetchers.values())
        deadline = time.monotonic() + 0.3
        for fetcher in fetchers:
            fetcher.retire()
        for fetcher in fetchers:
            fetcher.join(deadline - time.monotonic())

    def run(self) -> None:
        try:
            while not self._buffer.closed.is_set():
                self._poll()
        except Exception as error:
            self._buffer.fail(error)
        finally:
            self._retire(list(self._fetchers))
            self._cluster.close()

    def _poll(self) -> None:
        self._wake_up.clear()
        try:
            self._refresh()
            if not self._wake_up.wait(1.0) and self.ready():
                if self.backoff.reset():
                    log.info("reading topic %s again", self._topic)
                self._wake_up.wait(_REFRESH - 1.0)
        except Unavailable as cause:
            self._buffer.closed.wait(self.backoff.record_failure(cause))
        if causes := [cause for cause in self._failures() if isinstance(cause, Unavailable)]:
            self._buffer.closed.wait(self.backoff.record_failure(causes[0]))

    def _failures(self) -> list[Exception]:
        return [failure for fetcher in self._fetchers.values() for failure in fetcher.failures]

    def _refresh(self) -> None:
        if has_loss := any(isinstance(failure, DataLoss) for failure in self._failures()):
            for fetcher in self._fetchers.values():
                fetcher.checked.wait(1.0)  # losses come together
        reports = {address: (each.metadata, list(each.failures)) for address, each in self._fetchers.items()}
        if has_loss or not self._buffer.is_verified:
            self._cluster.metadata()  # so that two brokers are heard, in case one is out of date
        metadata = self._existing_topic()
        if self._is_new_topic(metadata):  # first, since a topic that was made again would pass for a loss
            self._start_topic(metadata)
        else:
            self._retire([at for at, (then, failures) in reports.items() if failures or then != metadata])
            failed = [(failure, then) for then, failures in reports.values() for failure in failures]
            self._handle_failures([failure for failure, then in failed if _stands(failure, then, metadata)])
        if not self._buffer.is_verified and isinstance(self._share, EveryNth):
            self._check_config()
        self._buffer.is_verified = True
        self._start_fetchers(metadata)

    def _check_config(self) -> None:
        """The label topic's is checked with that of the examples, since its own supervisor comes and goes."""
        if not self._buffer.prefix:
            self.config_problems = config_problems(self._cluster, self._settings)
        for problem in self.config_problems:
            log.warning("%s", problem.text, extra={"finding": problem.kind})

    def _existing_topic(self) -> TopicMetadata:
        """Halts if it is not the model's topic, or has been deleted."""
        missing_since = self._missing_since or time.monotonic()
        self._missing_since = None  # unless it is still missing: a time without answers proves nothing
        metadata = self._cluster.metadata()
        known = self._buffer.identity
        must_stay = bool(known) and not may_move(self._settings, known)
        if must_stay and (cause := topic_mismatch(known, metadata.identity)):
            raise _topic_changed(known, cause)
        if metadata.leaders:
            return metadata.of_partitions(filter(self._share.holds, metadata.leaders))
        self._missing_since = missing_since
        if (
            must_stay
            and time.monotonic() - missing_since > _DELETED_AFTER
            and self._cluster.confirms_no_topic()
        ):
            raise _topic_changed(known, f"topic {metadata.topic} was deleted")
        raise Unavailable(f"topic {metadata.topic} does not exist")

    def _is_new_topic(self, metadata: TopicMetadata) -> bool:
        """Whether the buffer has yet to start on this topic."""
        known = self._buffer.identity
        if not known or not self._buffer.partitions or topic_mismatch(known, metadata.identity):
            return True
        if metadata.topic_id and not known["topic_id"]:  # the cluster was upgraded
            with self._buffer.changed:
                self._buffer.identity = metadata.identity
                self._buffer.has_news = True
        return False

    def _start_topic(self, metadata: TopicMetadata) -> None:
        self._retire(list(self._fetchers))
        earliest = self._cluster.offsets(metadata, EARLIEST)
        starts = {
            number: Cursor(offset) for number, offset in self._cluster.offsets(metadata, self._start).items()
        }
        with self._buffer.changed:
            self._buffer.begin(metadata.identity, starts)
            for number, start in starts.items():
                if 0 < start.offset <= earliest[number]:  # earlier records that were wanted may be gone
                    self._buffer.partitions[number].pass_loss(start)

    def _handle_failures(self, failures: list[Exception]) -> None:
        for failure in failures:
            if not isinstance(failure, Unavailable | DataLoss):
                raise failure
        buffer = self._buffer
        lost = [replace(each, prefix=buffer.prefix) for each in failures if isinstance(each, DataLoss)]
        accepted = self._settings.accept_loss
        if not all(
            loss.name in accepted or (loss.is_gone and isinstance(self._share, Assigned)) for loss in lost
        ):
            raise data_loss_halt(lost)
        for loss in lost:
            why = ", as --accept-loss says" * (loss.name in accepted)
            log.warning("giving up %s%s: they %s", loss.name, why, loss.cause)
            with buffer.changed:
                buffer.losses = list(dict.fromkeys([*buffer.losses, loss.name]))
                buffer.partitions[loss.partition].pass_loss(loss.resume)
                buffer.has_news = True

    def _start_fetchers(self, metadata: TopicMetadata) -> None:
        buffer = self._buffer
        with buffer.changed:
            if added := metadata.leaders.keys() - buffer.partitions.keys():
                # From 0, and not from the earliest offset, so that a loss is seen.
                buffer.add_partitions(dict.fromkeys(added, Cursor(0)))
        strip_frame = (self._settings.format or "json") == "json"
        for address in metadata.by_leader().keys() - self._fetchers.keys():
            fetcher = Fetcher(
                Connection(address, self._settings), metadata, buffer, strip_frame, self._wake_up
            )
            fetcher.start()
            self._fetchers[address] = fetcher
        metadata.check_leaders()

    def _retire(self, addresses: list[BrokerAddress]) -> None:
        for address in addresses:
            if fetcher := self._fetchers.pop(address, None):
                fetcher.retire()
                with self._buffer.changed:  # whatever it was adding is now in the buffer
                    for number in fetcher.metadata.by_leader()[address]:
                        partition = self._buffer.partitions[number]
                        partition.silent_since = partition.silent_since or time.monotonic()


def may_move(settings: Settings, known: dict[str, str]) -> bool:
    """Whether --move-from names the topic of this identity."""
    return bool(known) and settings.move_from == _move_from_id(known)


def _stands(failure: Exception, then: TopicMetadata, now: TopicMetadata) -> bool:
    """A loss does not stand if the broker that showed it turns out not to be the leader."""
    return (
        not isinstance(failure, DataLoss) or then.leaders[failure.partition] == now.leaders[failure.partition]
    )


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
