"""Settings of the state folder, and of what guards it."""

import re
from os import PathLike
from pathlib import Path

from pydantic import Field, field_validator

from logitd.settings.group import Group, Names
from logitd.settings.times import time_range_in

STRETCH = re.compile(r"(.+):(\d{1,18})-(\d{1,18})")  # a range of offsets, PARTITION:FIRST-LAST


class StateSettings(Group):
    title = "State"

    state_dir: Path | str | None = Field(
        None, description="The folder of the model's checkpoints, or a place in s3://, gs:// or az://."
    )

    @field_validator("state_dir")
    @classmethod
    def _check_place(cls, place: Path | str | None) -> Path | str | None:
        return None if place is None else folder_or_bucket(place)


def folder_or_bucket(place: PathLike[str] | str) -> Path | str:
    """A folder as a path, and a place in object storage as its URL."""
    if not re.match(r"[A-Za-z][\w+.-]+:/", str(place)):
        return Path(place)
    if not re.fullmatch(r"(s3|gs|az)://[\w.-]+(/[^?#]*)?", str(place)):
        raise ValueError(
            "takes a folder, or a URL such as s3://bucket/prefix, gs://... or az://... with no credentials in it"
        )
    return str(place).rstrip("/")


class RecoverySettings(Group):
    title = "Checkpoints and recovery"

    checkpoint_interval: float = Field(30.0, gt=0, description="Seconds between checkpoints.")
    checkpoint_budget: int = Field(
        4096, ge=0, description="Megabytes for checkpoints; the last three are kept whatever their size."
    )
    roll_back_to: str | None = Field(
        None,
        coerce_numbers_to_str=True,
        description="Go back, once, to a kept checkpoint: by its number, a tag, or an ISO time.",
    )
    skip: Names = Field(
        (),
        description="Pass over PARTITION:FIRST-LAST, FILE:FIRST-LAST, or the ISO times FROM/UNTIL.",
    )
    reset: Names = Field(
        (), description="Return these settings, which the model remembers, to their defaults."
    )
    label_guard: bool = Field(
        False, description="Halt on a tenfold shift in the label rate, and go back to before it."
    )

    @field_validator("skip")
    @classmethod
    def _check_stretches(cls, stretches: tuple[str, ...]) -> tuple[str, ...]:
        for stretch in stretches:
            match = STRETCH.fullmatch(stretch)
            ends = time_range_in(stretch) or (match and (int(match[2]), int(match[3])))
            if not ends or ends[0] > ends[1]:
                raise ValueError(
                    "takes stretches of the form PARTITION:FIRST-LAST, such as 0:1500-2499, "
                    "or FROM/UNTIL, such as 2027-01-04T10:00/2027-01-04T10:30"
                )
        return stretches
