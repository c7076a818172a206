"""Asking a cluster about a topic."""

import base64
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

from kafka import errors
from kafka.protocol.consumer import ListOffsetsRequest
from kafka.protocol.metadata import MetadataRequest

from logitd.faults import Refusal, Unavailable
from logitd.settings.join import JoinSettings
from logitd.settings.kafka import host_and_port
from logitd.settings.model import Settings, flag
from logitd.settings.times import parse_time
from logitd.sources.kafka.errors import raise_for_code
from logitd.sources.kafka.wire.connection import BrokerAddress, Connection
from logitd.sources.kafka.wire.security import check_files

EARLIEST, LAST_STABLE = -2, -1
READ_COMMITTED = 1
_JOIN_DETAILS = JoinSettings.model_fields.keys() - {"label_topic"}
_SECONDS_BEFORE_ANOTHER = 5.0  # of waiting for an answer that any other broker could give
Answer = TypeVar("Answer")


def required_topic(settings: Settings) -> str:
    """The topic's name. Refuses if the settings are not enough to look for it."""
    if not settings.bootstrap_servers or not settings.topic:
        raise Refusal("name the topic with --bootstrap-servers HOST:PORT and --topic NAME")
    if not settings.label_topic and (given := settings.model_fields_set & _JOIN_DETAILS):
        raise Refusal(f"{flag(min(given))} needs --label-topic")
    check_files(settings)
    return settings.topic


def start_of(settings: Settings) -> int:
    """--start-from, as a broker takes it."""
    named = {"beginning": EARLIEST, "end": LAST_STABLE}
    return named.get(settings.start_from) or max(0, round(parse_time(settings.start_from).timestamp() * 1000))


class PartitionLeader(NamedTuple):
    address: BrokerAddress
    epoch: int


@dataclass(frozen=True)
class TopicMetadata:
    cluster_id: str
    topic: str
    topic_id: UUID | None  # brokers before Kafka 2.8 have none
    leaders: dict[int, PartitionLeader | None]  # by partition; empty if the topic does not exist
    controller: BrokerAddress | None = field(compare=False)  # under KRaft, any broker, anew in each reply

    @property
    def identity(self) -> dict[str, str]:
        """What a checkpoint keeps to recognise the topic, with its id as Kafka's own tools print it."""
        topic_id = base64.urlsafe_b64encode(self.topic_id.bytes).decode().rstrip("=") if self.topic_id else ""
        return {"cluster_id": self.cluster_id, "topic": self.topic, "topic_id": topic_id}

    def leader(self, partition: int) -> PartitionLeader:
        """The partition's leader. Raises `Unavailable` if it has none."""
        if leader := self.leaders[partition]:
            return leader
        raise Unavailable(f"partition {partition} of topic {self.topic} has no leader")

    def by_leader(self) -> dict[BrokerAddress, list[int]]:
        """The partitions that each broker leads."""
        led: dict[BrokerAddress, list[int]] = {}
        for partition, leader in self.leaders.items():
            if leader:
                led.setdefault(leader.address, []).append(partition)
        return led

    def of_partitions(self, numbers: Iterable[int]) -> "TopicMetadata":
        """As if the topic had just these partitions."""
        return replace(self, leaders={number: self.leaders.get(number) for number in numbers})

    def check_leaders(self) -> None:
        """Raises `Unavailable` unless every partition has a leader."""
        for partition in self.leaders:
            self.leader(partition)


def topic_mismatch(known: dict[str, str], found: dict[str, str]) -> str | None:
    """Why `found` is not the topic that the model has read. An id that a broker omits proves nothing."""

    def differs(key: str) -> bool:
        return bool(known[key] and found[key] and known[key] != found[key])

    if differs("cluster_id"):
        return f"this model was learned on cluster {known['cluster_id']}, not on {found['cluster_id']}"
    if differs("topic"):
        return f"this model was learned from topic {known['topic']}, not from {found['topic']}"
    if differs("topic_id"):
        return f"topic {known['topic']} was deleted and made again"
    return None


class Cluster:
    """One thread's connections to a cluster, and what it has heard there of one topic."""

    def __init__(self, settings: Settings, topic: str) -> None:
        self._settings = settings
        self._topic = topic
        self._seeds = [BrokerAddress(*host_and_port(address)) for address in settings.bootstrap_servers]
        self._brokers: list[BrokerAddress] = []  # as the cluster lists them; the first is asked next
        self._connections: dict[BrokerAddress, Connection] = {}
        self._newest: TopicMetadata | None = None
        self._epochs: dict[int, int] = {}
        self._lacking_topic: set[BrokerAddress] = set()

    def at(self, address: BrokerAddress) -> Connection:
        """The connection to one broker."""
        return self._connections.setdefault(address, Connection(address, self._settings))

    def ask_any(self, request: Any, max_version: int) -> Any:
        """The response of the next broker that gives one."""
        return self._in_turn(lambda connection, timeout: connection.ask(request, max_version, timeout))

    def metadata(self) -> TopicMetadata:
        """The topic as the next broker sees it, less what another has already shown to be out of date."""
        return self._in_turn(self._metadata_from)

    def offsets(self, metadata: TopicMetadata, when: int) -> dict[int, int]:
        """Each partition's first offset from `when` on, or its end if it has none."""
        metadata.check_leaders()
        offsets: dict[int, int] = {}
        for address, partitions in metadata.by_leader().items():
            # The ends come first, so as to miss nothing.
            ends = offsets_at(self.at(address), metadata, partitions, LAST_STABLE)
            found = offsets_at(self.at(address), metadata, partitions, when)
            offsets |= {number: offset if offset >= 0 else ends[number] for number, offset in found.items()}
        return offsets

    def confirms_no_topic(self) -> bool:
        """Whether two brokers, or the only one, have said that the topic does not exist."""
        return len(self._lacking_topic & set(self._brokers)) >= min(2, len(self._brokers))

    def close(self) -> None:
        for connection in self._connections.values():
            connection.close()

    def _in_turn(self, ask: Callable[[Connection, float | None], Answer]) -> Answer:
        """Each call begins at another broker, since one that has lost the controller repeats old news."""
        # Seeds outlive a change of every address.
        candidates = list(dict.fromkeys(self._brokers + self._seeds))
        timeout = _SECONDS_BEFORE_ANOTHER if len(self._brokers or self._seeds) > 1 else None
        failures = []
        for address in candidates:
            if address in self._brokers:
                self._brokers.append(self._brokers.pop(self._brokers.index(address)))
            try:
                return ask(self.at(address), timeout)
            except Unavailable as failure:
                failures.append(failure)
        raise failures[0]

    def _metadata_from(self, connection: Connection, timeout: float | None) -> TopicMetadata:
        wanted = [MetadataRequest.MetadataRequestTopic(name=self._topic)]
        reply = connection.ask(MetadataRequest(topics=wanted, allow_auto_topic_creation=False), 12, timeout)
        brokers = {broker.node_id: BrokerAddress(broker.host, broker.port) for broker in reply.brokers}
        if not brokers:
            raise Unavailable(f"broker {connection.address} is still starting")
        (found,) = reply.topics
        if found.error_code != errors.UnknownTopicOrPartitionError.errno:
            raise_for_code(found.error_code, f"describe topic {self._topic}")
        metadata = TopicMetadata(
            reply.cluster_id or "", self._topic, found.topic_id, {}, brokers.get(reply.controller_id)
        )
        if not found.partitions:
            self._lacking_topic.add(connection.address)
            self._remember([*self._brokers, *brokers.values()], connection.address)
            return metadata
        self._lacking_topic.clear()
        self._remember(list(brokers.values()), connection.address)
        return self._with_newest_leaders(metadata, found.partitions, brokers)

    def _with_newest_leaders(
        self, metadata: TopicMetadata, partitions: list[Any], brokers: dict[int, BrokerAddress]
    ) -> TopicMetadata:
        if self._newest is None or self._newest.identity != metadata.identity:
            self._newest = metadata
            self._epochs.clear()
        leaders = dict(self._newest.leaders)
        for part in partitions:
            number, epoch = part.partition_index, part.leader_epoch
            if not 0 <= epoch < self._epochs.get(number, 0):  # an old broker gives -1
                self._epochs[number] = epoch
                address = brokers.get(part.leader_id)
                leaders[number] = PartitionLeader(address, epoch) if address else None
        self._newest = replace(metadata, leaders=dict(sorted(leaders.items())))
        return self._newest

    def _remember(self, listed: list[BrokerAddress], just_asked: BrokerAddress) -> None:
        in_turn = dict.fromkeys([old for old in self._brokers if old in listed] + listed)
        self._brokers = sorted(in_turn, key=just_asked.__eq__)
        for gone in self._connections.keys() - {*listed, *self._seeds}:
            self._connections.pop(gone).close()


def offsets_at(
    connection: Connection, metadata: TopicMetadata, partitions: Iterable[int], when: int
) -> dict[int, int]:
    """Each one's first offset from `when` on (milliseconds since 1970, `EARLIEST` or `LAST_STABLE`), or -1."""
    kind = ListOffsetsRequest.ListOffsetsTopic
    wanted = [
        kind.ListOffsetsPartition(
            partition_index=partition, current_leader_epoch=metadata.leader(partition).epoch, timestamp=when
        )
        for partition in partitions
    ]
    topics = [kind(name=metadata.topic, partitions=wanted)]
    reply = connection.ask(
        ListOffsetsRequest(replica_id=-1, isolation_level=READ_COMMITTED, topics=topics), 5
    )
    for found in reply.topics[0].partitions:
        raise_for_code(found.error_code, f"list the offsets of topic {metadata.topic}")
    return {found.partition_index: int(found.offset) for found in reply.topics[0].partitions}
