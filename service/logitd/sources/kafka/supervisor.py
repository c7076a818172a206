"""Watches the topic's metadata, and keeps one fetcher on each of its leaders."""

import threading
import time
from collections.abc import Callable, Iterator

from logitd.faults import Unavailable
from logitd.messages import Cursor, Messages
from logitd.settings.kafka import moment
from logitd.settings.model import Settings
from logitd.sources.kafka import identity, losses
from logitd.sources.kafka.fetcher import Fetched, Fetcher
from logitd.sources.kafka.inbox import Inbox
from logitd.sources.kafka.losses import Loss
from logitd.sources.kafka.trouble import Outage, log
from logitd.sources.kafka.wire.cluster import EARLIEST, LAST_STABLE, Cluster, Layout, offset_at
from logitd.sources.kafka.wire.connection import Address, Connection

_REFRESH = 5.0  # seconds between looks at the metadata
_DELETED_AFTER = 10.0  # a broker that lags behind the controller may not know of a topic for a moment


class Supervisor(threading.Thread):
    def __init__(
        self, settings: Settings, inbox: Inbox, to_runs: Callable[[Fetched], Iterator[Messages]]
    ) -> None:
        super().__init__(name="kafka metadata", daemon=True)
        self._settings = settings
        self._inbox = inbox
        self._to_runs = to_runs
        self._cluster = Cluster(settings)
        self._fetchers: dict[Address, Fetcher] = {}
        self._alarm = threading.Event()
        self._outage = Outage("waiting")
        self._missing_since: float | None = None

    def ready(self) -> bool:
        fetchers = list(self._fetchers.values())
        return bool(fetchers) and all(
            fetcher.answered and not fetcher.troubles and all(fetcher.layout.leaders.values())
            for fetcher in fetchers
        )

    def stop(self) -> None:
        self._inbox.close()
        self._alarm.set()
        fetchers = list(self._fetchers.values())
        deadline = time.monotonic() + 0.3
        for fetcher in fetchers:
            fetcher.retire()
        for fetcher in fetchers:
            fetcher.join(deadline - time.monotonic())

    def run(self) -> None:
        try:
            while not self._inbox.closed.is_set():
                self._turn()
        except Exception as error:
            self._inbox.fail(error)
        finally:
            self._retire(list(self._fetchers))
            self._cluster.close()

    def _turn(self) -> None:
        self._alarm.clear()
        try:
            self._survey()
            if not self._alarm.wait(1.0) and self.ready():
                if self._outage.end():
                    log.info("reading topic %s again", self._settings.topic)
                self._alarm.wait(_REFRESH - 1.0)
        except Unavailable as cause:
            self._inbox.closed.wait(self._outage.note(cause))
        if causes := [cause for cause in self._troubles() if isinstance(cause, Unavailable)]:
            self._inbox.closed.wait(self._outage.note(causes[0]))

    def _troubles(self) -> list[Exception]:
        return [trouble for fetcher in self._fetchers.values() for trouble in fetcher.troubles]

    def _survey(self) -> None:
        if any(isinstance(trouble, Loss) for trouble in self._troubles()):
            for fetcher in self._fetchers.values():
                fetcher.checked.wait(1.0)  # losses come together
        troubled = [address for address, fetcher in self._fetchers.items() if fetcher.troubles]
        troubles = [trouble for address in troubled for trouble in self._fetchers[address].troubles]
        layout = self._cluster.layout(self._settings.topic or "")
        if self._identify(layout):  # first, since a topic that was made again would pass for a loss
            self._begin(layout)
        else:
            self._retire(troubled + [at for at, each in self._fetchers.items() if each.layout != layout])
            self._settle(troubles)
        self._staff(layout)

    def _identify(self, layout: Layout) -> bool:
        """Whether the model is to start on this topic; halts if it has no business there."""
        known = self._inbox.position.identity
        cause = identity.difference(known, layout.identity) if known else None
        may_move = bool(known) and self._settings.move_from == identity.handle(known)
        if cause and not may_move:
            raise identity.changed(known, cause)
        if not layout.leaders:
            self._missing_since = self._missing_since or time.monotonic()
            if known and not may_move and time.monotonic() - self._missing_since > _DELETED_AFTER:
                raise identity.changed(known, f"topic {layout.topic} was deleted")
            raise Unavailable(f"topic {layout.topic} does not exist")
        self._missing_since = None
        if cause or not known:
            return True
        if layout.topic_id and not known["topic_id"]:  # the cluster was upgraded
            known.update(layout.identity)
            with self._inbox.lock:
                self._inbox.move({})
        return False

    def _begin(self, layout: Layout) -> None:
        self._retire(list(self._fetchers))
        starts = {str(partition): Cursor(self._start(layout, partition)) for partition in layout.leaders}
        log.info("starting topic %s from: %s", layout.topic, self._settings.start_from)
        with self._inbox.lock:
            self._inbox.begin(layout.identity, starts)

    def _start(self, layout: Layout, partition: int) -> int:
        start = self._settings.start_from
        connection = self._cluster.at(layout.leader(partition).address)
        edge = offset_at(connection, layout, partition, EARLIEST if start == "beginning" else LAST_STABLE)
        if start in ("beginning", "end"):
            return edge
        found = offset_at(connection, layout, partition, max(0, round(moment(start).timestamp() * 1000)))
        return found if found >= 0 else edge

    def _settle(self, troubles: list[Exception]) -> None:
        for trouble in troubles:
            if not isinstance(trouble, Unavailable | Loss):
                raise trouble
        lost = [trouble for trouble in troubles if isinstance(trouble, Loss)]
        if any(loss.name not in self._settings.accept_loss for loss in lost):
            raise losses.halt(lost)
        for loss in lost:
            log.warning("giving up %s, as --accept-loss says: they %s", loss.name, loss.cause)
            with self._inbox.lock:
                self._inbox.position.losses.append(loss.name)
                self._inbox.move({str(loss.partition): loss.resume})

    def _staff(self, layout: Layout) -> None:
        shares: dict[Address, list[int]] = {}
        for partition, leader in layout.leaders.items():
            if leader and leader.address not in self._fetchers:
                shares.setdefault(leader.address, []).append(partition)
        known = self._inbox.position.cursors
        if added := {
            str(partition): Cursor(0) for partition in layout.leaders if str(partition) not in known
        }:
            with self._inbox.lock:
                self._inbox.move(added)  # at 0 rather than the earliest, so that a loss there is seen
        for address, share in shares.items():
            connection = Connection(address, self._settings)
            fetcher = Fetcher(connection, layout, share, self._inbox, self._to_runs, self._alarm)
            fetcher.start()
            self._fetchers[address] = fetcher
        for partition in layout.leaders:
            layout.leader(partition)  # says so, if there is none

    def _retire(self, addresses: list[Address]) -> None:
        for address in addresses:
            if fetcher := self._fetchers.pop(address, None):
                fetcher.retire()
                with self._inbox.lock:
                    pass  # whatever it was adding is now in the position that its successor starts from
