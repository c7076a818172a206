"""Settings of the state folder, and of what guards it."""

import re
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from logitd.settings.group import Group, Names

STRETCH = re.compile(r"(.+):(\d{1,18})-(\d{1,18})")  # a range of offsets, PARTITION:FIRST-LAST


class StateSettings(Group):
    title = "State"

    state_dir: Path | None = Field(None, description="The folder that holds the model's checkpoints.")

    @field_validator("state_dir", mode="before")
    @classmethod
    def _check_folder(cls, folder: Any) -> Any:
        if re.match(r"[A-Za-z][\w+.-]+:/", str(folder)):
            raise ValueError("takes a folder, not a URL; mount the store as a volume")
        return folder


class RecoverySettings(Group):
    title = "Checkpoints and recovery"

    checkpoint_interval: float = Field(30.0, gt=0, description="Seconds between checkpoints.")
    checkpoint_budget: int = Field(
        4096, ge=0, description="Megabytes for checkpoints; the last three are kept whatever their size."
    )
    roll_back_to: str | None = Field(
        None, description="Go back, once, to this kept checkpoint (as `inspect` lists it)."
    )
    skip: Names = Field(
        (), description="Pass over PARTITION:FIRST-LAST, offsets included; or FILE:FIRST-LAST."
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
            if not (match := STRETCH.fullmatch(stretch)) or int(match[2]) > int(match[3]):
                raise ValueError("takes stretches of the form PARTITION:FIRST-LAST, such as 0:1500-2499")
        return stretches
