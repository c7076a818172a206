"""Settings for labels that come in a topic of their own."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from logitd.settings.fields import Conditions
from logitd.settings.group import Group
from logitd.settings.kafka import TopicName

_UNITS = {"d": 86_400.0, "h": 3600.0, "m": 60.0, "s": 1.0, "ms": 0.001}
_PART = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(ms|[dhms]) ?")
_LONGEST = 366 * _UNITS["d"]


def parse_duration(text: Any) -> float:
    """Seconds, from such as 90s or 1h30m. A bare number is refused, since it may be in any unit."""
    spelled = str(text).lower()
    seconds = sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(spelled))
    if _PART.sub("", spelled) or not _UNITS["ms"] <= seconds <= _LONGEST:
        raise ValueError("takes a length of time with its unit, such as 90s, 30m, 2h or 7d, of up to a year")
    return seconds


def format_duration(seconds: float) -> str:
    """In the largest unit that it is a whole number of."""
    unit = next((unit for unit, size in _UNITS.items() if seconds >= size and seconds % size == 0), "s")
    return f"{seconds / _UNITS[unit]:.10g}{unit}"


def _checked_duration(text: Any) -> str:
    parse_duration(text)
    return str(text)


class JoinSettings(Group):
    title = "Labels from another topic"

    label_topic: TopicName = Field(
        None, description="A topic whose messages make the examples that they name positive."
    )
    join_on: str | None = Field(None, min_length=1, description="The field that holds an example's id.")
    label_window: Annotated[str, BeforeValidator(_checked_duration)] = Field(
        "30m", description="How long after its example a label may come, such as 90s, 2h or 7d."
    )
    label_join_on: str | None = Field(
        None, min_length=1, description="The field that holds that id in a label message. Unset: the same."
    )
    label_where: Conditions = Field((), description="Count only the label messages with FIELD=VALUE.")

    @property
    def window_seconds(self) -> float:
        return parse_duration(self.label_window)
