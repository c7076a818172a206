"""Finding the configurations of a topic under which records go before they are learned."""

from contextlib import suppress
from typing import NamedTuple

from logitd.faults import Unavailable
from logitd.settings.model import Settings
from logitd.settings.times import format_duration
from logitd.sources.kafka.wire.admin import topic_config
from logitd.sources.kafka.wire.cluster import Cluster


class ConfigProblem(NamedTuple):
    kind: str
    text: str


def config_problems(cluster: Cluster, settings: Settings) -> list[ConfigProblem]:
    """Those of the topic and of any label topic. A configuration that cannot be read has none."""
    problems: list[ConfigProblem] = []
    for topic in dict.fromkeys(filter(None, (settings.topic, settings.label_topic))):
        with suppress(Unavailable):
            problems += _problems(
                settings, topic, topic_config(cluster, topic, ["cleanup.policy", "retention.ms"])
            )
    return problems


def _problems(settings: Settings, topic: str, config: dict[str, str]) -> list[ConfigProblem]:
    problems = []
    policy = config.get("cleanup.policy", "")
    if "compact" in policy:
        text = (
            f"Topic {topic} is compacted: Kafka removes a message once a later one has its key, "
            "even if it was never learned. Set cleanup.policy=delete, or a min.compaction.lag.ms that is "
            "longer than any outage."
        )
        problems.append(ConfigProblem("compacted", text))
    retention = int(config.get("retention.ms", -1)) / 1000
    if settings.label_topic and "delete" in policy and 0 <= retention < 2 * settings.window_seconds:
        text = (
            f"The retention of topic {topic} is {format_duration(retention)}, which is too short for "
            f"--label-window {settings.label_window}: messages may be deleted before they are learned. "
            "Raise its retention.ms to at least twice the window."
        )
        problems.append(ConfigProblem("short_retention", text))
    return problems
