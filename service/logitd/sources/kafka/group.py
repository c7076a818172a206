"""Membership of an ordinary consumer group.

kafka-python's consumer joins the group, sends its heartbeats and commits its offsets. It is never asked for
records, since it would make several Python objects of each.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event
from typing import Any

from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition, errors

from logitd.faults import Refusal, Unavailable
from logitd.messages import Cursor, Position
from logitd.settings.model import Settings
from logitd.sources.kafka.commits import WORKER_MARK
from logitd.sources.kafka.errors import no_right_to
from logitd.sources.kafka.wire.cluster import EARLIEST, Cluster, TopicMetadata, required_topic, start_of
from logitd.sources.kafka.wire.security import login_config, tls_context

SESSION_SECONDS = 10  # of silence, after which a member's partitions go to the others
_HEARTBEAT_MS = 500  # which is how a member hears of a rebalance
_METADATA_MS = 5000  # between looks for new partitions
_PATIENCE_MS = 5000
_POLL_MS = 200
_PAUSE_SECONDS = 0.02


class ConsumerGroup:
    """For one thread. After `Unavailable`, call `leave`; the next `join` starts afresh."""

    def __init__(self, settings: Settings, name: str) -> None:
        self.name = name
        self._settings = settings
        self._topic = required_topic(settings)
        self._cluster = Cluster(settings, self._topic)
        self._consumer: Any = None
        self._in_touch_at = 0.0

    def topic_metadata(self) -> TopicMetadata:
        """Asked on a connection of our own, whose errors say more than the library's."""
        metadata = self._cluster.metadata()
        if not metadata.leaders:
            raise Unavailable(f"topic {self._topic} does not exist")
        return metadata

    def join(self, stop: Event) -> Position | None:
        """Where to read each partition that the group gives this member. None if a stop came first."""
        with self._translated_errors():
            self._consumer = self._consumer or self._new_consumer()
            self._in_touch_at = time.monotonic()
            while not self._has_joined():
                self._check_in_touch()
                if stop.wait(_PAUSE_SECONDS):
                    return None
            own = sorted(each.partition for each in self._consumer.assignment())
            metadata = self.topic_metadata()
            cursors = self._starts(metadata.of_partitions({*metadata.leaders, *own}))
        return Position(metadata.identity, {str(number): cursors[number] for number in own})

    def must_rejoin(self) -> bool:
        """Whether the partitions are being shared out anew. Asking also shows that this member is at work."""
        with self._translated_errors():
            self._check_in_touch()
            self._consumer._coordinator.poll_heartbeat()
            return bool(self._consumer._coordinator.need_rejoin())

    def commit(self, cursors: dict[str, Cursor]) -> None:
        """The group refuses it from a member that has been replaced."""
        offsets = {
            TopicPartition(self._topic, int(name)): OffsetAndMetadata(at.offset, "", int(at.mark or -1))
            for name, at in cursors.items()
        }
        with self._translated_errors():
            self._consumer.commit(offsets, timeout_ms=_PATIENCE_MS)

    def leave(self) -> None:
        """So that the others need not wait for this member's session to run out."""
        consumer, self._consumer = self._consumer, None
        if consumer:
            with suppress(errors.KafkaError):
                consumer.close(autocommit=False, timeout_ms=1000)
        self._cluster.close()

    def _new_consumer(self) -> Any:
        settings = self._settings
        self.topic_metadata()
        return KafkaConsumer(
            self._topic,
            bootstrap_servers=list(settings.bootstrap_servers),
            client_id="logitd",
            group_id=self.name,
            enable_auto_commit=False,
            allow_auto_create_topics=False,
            session_timeout_ms=1000 * SESSION_SECONDS,
            heartbeat_interval_ms=_HEARTBEAT_MS,
            metadata_max_age_ms=_METADATA_MS,
            bootstrap_timeout_ms=_PATIENCE_MS,
            metrics_enabled=False,
            security_protocol=settings.security_protocol,
            ssl_context=tls_context(settings),
            **login_config(settings),
        )

    def _has_joined(self) -> bool:
        """Not before the library knows the topic, or as the group's leader it would give every member nothing."""
        if not self._consumer._cluster.partitions_for_topic(self._topic):
            self._consumer._cluster.request_update()
            return False
        return self._consumer._coordinator.poll(_POLL_MS) and not self.must_rejoin()

    def _starts(self, metadata: TopicMetadata) -> dict[int, Cursor]:
        """The group's offsets. If it is new to the topic, --start-from is committed at once, for all members."""
        partitions = [TopicPartition(self._topic, number) for number in metadata.leaders]
        committed = self._consumer._coordinator.fetch_committed_offsets(partitions, timeout_ms=_PATIENCE_MS)
        if any(each.metadata == WORKER_MARK for each in committed.values()):
            raise Refusal(
                f"group {self.name} holds the offsets of `logitd run`; give scorers another --group"
            )
        cursors = {
            each.partition: Cursor(at.offset, str(at.leader_epoch) if at.leader_epoch >= 0 else "")
            for each, at in committed.items()
        }
        unread = metadata.of_partitions(metadata.leaders.keys() - cursors.keys())
        starts = self._cluster.offsets(unread, EARLIEST if cursors else start_of(self._settings))
        cursors |= {number: Cursor(offset) for number, offset in starts.items()}
        if not committed and self._settings.start_from != "beginning":
            self.commit({str(number): cursor for number, cursor in cursors.items()})
        return cursors

    def _check_in_touch(self) -> None:
        """The library would try for ever, even with a password or a certificate that has since been replaced."""
        if not self._consumer._coordinator.coordinator_unknown():
            self._in_touch_at = time.monotonic()
        elif time.monotonic() - self._in_touch_at > SESSION_SECONDS:
            raise Unavailable(f"the coordinator of group {self.name} cannot be reached")

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        """The library's own words are left out, since they may quote a token."""
        try:
            yield
        except errors.AuthorizationError:
            raise no_right_to(f"read topic {self._topic} in group {self.name}") from None
        except (errors.InvalidSessionTimeoutError, errors.InconsistentGroupProtocolError) as error:
            raise Refusal(f"group {self.name} cannot be joined: {error.message}") from None
        except errors.KafkaError as error:
            raise Unavailable(f"group {self.name} failed with {type(error).__name__}") from None
