"""Settings of what judges a model."""

from typing import Any

from pydantic import Field, field_validator

from logitd.settings.group import Group, Names
from logitd.settings.times import Duration, parse_duration, time_in


class HoldSettings(Group):
    title = "Lasting changes"

    max_hold: Duration = Field(
        "1h",
        description="How long a replica holds back doubtful models, and a worker doubts a change in its data.",
    )

    @property
    def hold_seconds(self) -> float:
        return parse_duration(self.max_hold)


class SegmentSettings(Group):
    title = "Segments"

    segment_by: Names = Field(
        (), max_length=8, description="Measure quality for each common value of these fields."
    )


class EvaluationSettings(Group):
    title = "Evaluating"

    against: str | None = Field(None, description="The --state-dir of a model to compare with.")
    against_model: str | None = Field(
        None,
        coerce_numbers_to_str=True,
        description="Its --model. Given alone, it names another model of --state-dir.",
    )
    until: str | None = Field(
        None, description="The ISO time at which the stretch of the topic ends. Unset: its end."
    )

    @field_validator("until", mode="before")
    @classmethod
    def _check_end(cls, end: Any) -> Any:
        if end is not None and time_in(str(end)) is None:
            raise ValueError("takes a time such as 2026-05-01T12:00:00Z")
        return end and str(end)
