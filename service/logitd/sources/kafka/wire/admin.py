"""Making a topic, and reading its configuration."""

from typing import Any

from kafka import errors
from kafka.protocol.admin import CreateTopicsRequest, DescribeConfigsRequest

from logitd.faults import Refusal
from logitd.sources.kafka.errors import log, raise_for_code
from logitd.sources.kafka.wire.cluster import Cluster, TopicMetadata

DEFAULT_PARTITIONS = -1  # as many as the broker gives a new topic
_TOPIC_RESOURCE = 2
_CREATE_TIMEOUT_MS = 4000
_CONFIG_REFUSED = (errors.PolicyViolationError.errno, errors.InvalidConfigurationError.errno)


def create_topic(cluster: Cluster, metadata: TopicMetadata, config: dict[str, str], partitions: int) -> None:
    """Make a missing topic, with the broker's default replicas, and `config` if it is allowed."""
    result = _create(cluster, metadata, config, partitions)
    if config and result.error_code in _CONFIG_REFUSED:
        log.warning(
            "topic %s gets the cluster's defaults, since the broker says: %s", metadata.topic, _words(result)
        )
        result = _create(cluster, metadata, {}, partitions)
    error = errors.for_code(result.error_code)
    if not result.error_code or error is errors.TopicAlreadyExistsError:
        return
    if error.retriable or issubclass(error, errors.AuthorizationError):
        raise_for_code(result.error_code, f"create the missing topic {metadata.topic}")
    raise Refusal(f"the missing topic {metadata.topic} cannot be created; the broker says: {_words(result)}")


def topic_config(cluster: Cluster, topic: str, names: list[str]) -> dict[str, str]:
    """These entries of a topic's configuration. It is empty if we lack the right to see them."""
    resource = DescribeConfigsRequest.DescribeConfigsResource(
        resource_type=_TOPIC_RESOURCE, resource_name=topic, configuration_keys=names
    )
    (result,) = cluster.ask_any(DescribeConfigsRequest(resources=[resource]), 2).results
    return {entry.name: entry.value for entry in result.configs if entry.value is not None}


def _create(cluster: Cluster, metadata: TopicMetadata, config: dict[str, str], partitions: int) -> Any:
    kind = CreateTopicsRequest.CreatableTopic
    configs = [kind.CreatableTopicConfig(name=name, value=value) for name, value in config.items()]
    topic = kind(
        name=metadata.topic, num_partitions=partitions, replication_factor=-1, assignments=[], configs=configs
    )
    request = CreateTopicsRequest(topics=[topic], timeout_ms=_CREATE_TIMEOUT_MS)
    ask = cluster.at(metadata.controller).ask if metadata.controller else cluster.ask_any
    return ask(request, 4).topics[0]


def _words(result: Any) -> str:
    return " ".join((result.error_message or errors.for_code(result.error_code).message).split())
