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
from logitd.sources.kafka.errors import raise_for_code
from logitd.sources.kafka.wire.connection import REQUEST_TIMEOUT, BrokerAddress, Connection
from logitd.sources.kafka.wire.security import check_files

EARLIEST, LAST_STABLE = -2, -1
READ_COMMITTED = 1


def required_topic(settings: Settings) -> str:
    """The topic's name. Refuses if the settings are not enough to look for it."""
    if not settings.bootstrap_servers or not settings.topic:
        raise Refusal("name the topic with --bootstrap-servers HOST:PORT and --topic NAME")
    check_files(settings)
    return settings.topic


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
    """One thread's connections to a cluster."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._seeds = [BrokerAddress(*host_and_port(address)) for address in settings.bootstrap_servers]
        self._candidates = list(self._seeds)
        self._connections: dict[BrokerAddress, Connection] = {}

    def at(self, address: BrokerAddress) -> Connection:
        """The connection to one broker."""
        return self._connections.setdefault(address, Connection(address, self._settings))

    def ask_any(self, request: Any, max_version: int) -> Any:
        """Ask the broker that answered last; after a failure, the next call asks another."""
        try:
            return self.at(self._candidates[0]).ask(request, max_version)
        except Unavailable:
            self._candidates.append(self._candidates.pop(0))
            raise

    def metadata(self, topic: str) -> TopicMetadata:
        wanted = [MetadataRequest.MetadataRequestTopic(name=topic)]
        reply = self.ask_any(MetadataRequest(topics=wanted, allow_auto_topic_creation=False), 12)
        brokers = {broker.node_id: BrokerAddress(broker.host, broker.port) for broker in reply.brokers}
        self._remember([*brokers.values(), *self._seeds])  # the seeds outlive a change of every address
        (found,) = reply.topics
        if found.error_code != errors.UnknownTopicOrPartitionError.errno:
            raise_for_code(found.error_code, f"describe topic {topic}")
        leaders = {
            part.partition_index: PartitionLeader(brokers[part.leader_id], part.leader_epoch)
            if part.leader_id in brokers
            else None
            for part in sorted(found.partitions, key=lambda part: part.partition_index)
        }
        return TopicMetadata(
            reply.cluster_id or "", topic, found.topic_id, leaders, brokers.get(reply.controller_id)
        )

    def create(self, metadata: TopicMetadata, config: dict[str, str]) -> None:
        """Make a missing topic, with the broker's default partitions and replicas."""
        kind = CreateTopicsRequest.CreatableTopic
        configs = [kind.CreatableTopicConfig(name=name, value=value) for name, value in config.items()]
        topic = kind(
            name=metadata.topic, num_partitions=-1, replication_factor=-1, assignments=[], configs=configs
        )
        request = CreateTopicsRequest(topics=[topic], timeout_ms=int(REQUEST_TIMEOUT * 500))
        (result,) = self.at(metadata.controller or self._candidates[0]).ask(request, 4).topics
        if result.error_code != errors.TopicAlreadyExistsError.errno:
            raise_for_code(result.error_code, f"create the missing topic {metadata.topic}")

    def close(self) -> None:
        for connection in self._connections.values():
            connection.close()

    def _remember(self, known: list[BrokerAddress]) -> None:
        self._candidates = list(dict.fromkeys([old for old in self._candidates if old in known] + known))
        for gone in self._connections.keys() - known:
            self._connections.pop(gone).close()


def offset_at(connection: Connection, metadata: TopicMetadata, partition: int, when: int) -> int:
    """The first offset from `when` on (milliseconds since 1970, `EARLIEST` or `LAST_STABLE`), or -1."""
    kind = ListOffsetsRequest.ListOffsetsTopic
    epoch = metadata.leader(partition).epoch
    wanted = kind.ListOffsetsPartition(partition_index=partition, current_leader_epoch=epoch, timestamp=when)
    topics = [kind(name=metadata.topic, partitions=[wanted])]
    reply = connection.ask(
        ListOffsetsRequest(replica_id=-1, isolation_level=READ_COMMITTED, topics=topics), 5
    )
    (found,) = reply.topics[0].partitions
    raise_for_code(found.error_code, f"list the offsets of topic {metadata.topic}")
    return int(found.offset)
