"""Asking a cluster about a topic."""

import base64
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from uuid import UUID

from kafka import errors
from kafka.protocol.admin import CreateTopicsRequest
from kafka.protocol.consumer import ListOffsetsRequest
from kafka.protocol.metadata import MetadataRequest

from logitd.faults import Refusal, Unavailable
from logitd.settings.kafka import host_and_port
from logitd.settings.model import Settings
from logitd.sources.kafka.trouble import check
from logitd.sources.kafka.wire.connection import PATIENCE, Address, Connection
from logitd.sources.kafka.wire.security import check_files

EARLIEST, LAST_STABLE = -2, -1
READ_COMMITTED = 1


def required_topic(settings: Settings) -> str:
    """The topic's name, if the settings are enough to look for it."""
    if not settings.bootstrap_servers or not settings.topic:
        raise Refusal("name the topic with --bootstrap-servers HOST:PORT and --topic NAME")
    check_files(settings)
    return settings.topic


class Leader(NamedTuple):
    address: Address
    epoch: int


@dataclass(frozen=True)
class Layout:
    cluster_id: str
    topic: str
    topic_id: UUID | None  # brokers before Kafka 2.8 have none
    leaders: dict[int, Leader | None]  # by partition; empty if the topic does not exist
    controller: Address | None = field(compare=False)  # under KRaft, any broker, anew in each reply

    @property
    def identity(self) -> dict[str, str]:
        """With the topic's id as Kafka's own tools print it."""
        topic_id = base64.urlsafe_b64encode(self.topic_id.bytes).decode().rstrip("=") if self.topic_id else ""
        return {"cluster_id": self.cluster_id, "topic": self.topic, "topic_id": topic_id}

    def leader(self, partition: int) -> Leader:
        if leader := self.leaders[partition]:
            return leader
        raise Unavailable(f"partition {partition} of topic {self.topic} has no leader")


class Cluster:
    """One thread's connections to a cluster."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._seeds = [Address(*host_and_port(address)) for address in settings.bootstrap_servers]
        self._candidates = list(self._seeds)
        self._connections: dict[Address, Connection] = {}

    def at(self, address: Address) -> Connection:
        return self._connections.setdefault(address, Connection(address, self._settings))

    def ask_any(self, request: Any, newest: int) -> Any:
        """Ask the broker that answered last; after a failure, the next call asks another."""
        try:
            return self.at(self._candidates[0]).ask(request, newest)
        except Unavailable:
            self._candidates.append(self._candidates.pop(0))
            raise

    def layout(self, topic: str) -> Layout:
        wanted = [MetadataRequest.MetadataRequestTopic(name=topic)]
        reply = self.ask_any(MetadataRequest(topics=wanted, allow_auto_topic_creation=False), 12)
        brokers = {broker.node_id: Address(broker.host, broker.port) for broker in reply.brokers}
        self._remember([*brokers.values(), *self._seeds])  # the seeds outlive a change of every address
        (found,) = reply.topics
        if found.error_code != errors.UnknownTopicOrPartitionError.errno:
            check(found.error_code, f"describe topic {topic}")
        leaders = {
            part.partition_index: Leader(brokers[part.leader_id], part.leader_epoch)
            if part.leader_id in brokers
            else None
            for part in sorted(found.partitions, key=lambda part: part.partition_index)
        }
        return Layout(
            reply.cluster_id or "", topic, found.topic_id, leaders, brokers.get(reply.controller_id)
        )

    def create(self, layout: Layout, config: dict[str, str]) -> None:
        """Make a missing topic, with the broker's default partitions and replicas."""
        kind = CreateTopicsRequest.CreatableTopic
        configs = [kind.CreatableTopicConfig(name=name, value=value) for name, value in config.items()]
        topic = kind(
            name=layout.topic, num_partitions=-1, replication_factor=-1, assignments=[], configs=configs
        )
        request = CreateTopicsRequest(topics=[topic], timeout_ms=int(PATIENCE * 500))
        (result,) = self.at(layout.controller or self._candidates[0]).ask(request, 4).topics
        if result.error_code != errors.TopicAlreadyExistsError.errno:
            check(result.error_code, f"create the missing topic {layout.topic}")

    def close(self) -> None:
        for connection in self._connections.values():
            connection.close()

    def _remember(self, known: list[Address]) -> None:
        self._candidates = list(dict.fromkeys([old for old in self._candidates if old in known] + known))
        for gone in self._connections.keys() - known:
            self._connections.pop(gone).close()


def offset_at(connection: Connection, layout: Layout, partition: int, when: int) -> int:
    """The first offset from `when` on (milliseconds since 1970, `EARLIEST` or `LAST_STABLE`), or -1."""
    kind = ListOffsetsRequest.ListOffsetsTopic
    epoch = layout.leader(partition).epoch
    wanted = kind.ListOffsetsPartition(partition_index=partition, current_leader_epoch=epoch, timestamp=when)
    topics = [kind(name=layout.topic, partitions=[wanted])]
    reply = connection.ask(
        ListOffsetsRequest(replica_id=-1, isolation_level=READ_COMMITTED, topics=topics), 5
    )
    (found,) = reply.topics[0].partitions
    check(found.error_code, f"list the offsets of topic {layout.topic}")
    return int(found.offset)
