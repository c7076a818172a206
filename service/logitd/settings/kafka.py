"""Settings of the Kafka source."""

from pydantic import Field

from logitd.settings.group import Group, Names


class KafkaSettings(Group):
    title = "Kafka"

    bootstrap_servers: Names = Field((), description="Brokers to start from, as HOST:PORT.")
    topic: str | None = Field(None, description="The topic of labelled examples.")
    stop_at_end: bool = Field(False, description="Exit once caught up with the topic.")


class SecuritySettings(Group):
    title = "Secured clusters"
