"""Settings for labels that come in a topic of their own."""

from pydantic import Field

from logitd.settings.fields import Conditions
from logitd.settings.group import Group
from logitd.settings.kafka import TopicName
from logitd.settings.times import Duration, parse_duration


class JoinSettings(Group):
    title = "Labels from another topic"

    label_topic: TopicName = Field(
        None, description="A topic whose messages make the examples that they name positive."
    )
    join_on: str | None = Field(None, min_length=1, description="The field that holds an example's id.")
    label_window: Duration = Field(
        "30m", description="How long after its example a label may come, such as 90s, 2h or 7d."
    )
    label_join_on: str | None = Field(
        None, min_length=1, description="The field that holds that id in a label message. Unset: the same."
    )
    label_where: Conditions = Field((), description="Count only the label messages with FIELD=VALUE.")

    @property
    def window_seconds(self) -> float:
        return parse_duration(self.label_window)
