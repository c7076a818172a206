"""Settings of `logitd score`."""

from pydantic import Field, field_validator

from logitd.settings.group import Group, Names
from logitd.settings.kafka import TopicName

OWN_KEYS = ("probability", "model")  # of every prediction


class ScoreSettings(Group):
    title = "Scoring a topic"

    output_topic: TopicName = Field(None, description="The topic that gets a prediction for each message.")
    keep: Names = Field((), description="Copy these fields of each message to its prediction, such as an id.")

    @field_validator("keep")
    @classmethod
    def _check_kept(cls, fields: tuple[str, ...]) -> tuple[str, ...]:
        if any("*" in field for field in fields):
            raise ValueError("takes whole paths, with no *; an object is kept with all that it holds")
        for field in set(fields) & set(OWN_KEYS):
            raise ValueError(
                f"cannot give the key {field}, which is taken; write features.{field} or $.{field}"
            )
        return tuple(dict.fromkeys(fields))
