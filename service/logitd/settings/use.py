"""Settings of the commands that use a learned model."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from logitd.settings.group import Group

TAG_NAME = r"[a-z][a-z0-9_.-]{0,62}"
MODEL_NAME = rf"{TAG_NAME}|[0-9]{{1,18}}"
NEWEST = ("latest", "best")  # the models that follow learning, unlike a number or a tag


class TagSettings(Group):
    title = "Tags"

    delete: bool = Field(
        False, description="Remove the tag. Its checkpoint is then thinned out like any other."
    )


class ModelUseSettings(Group):
    title = "Using the model"

    model: str = Field(
        "latest",
        coerce_numbers_to_str=True,
        description="Which model to use: latest, best, a tag, or the number of a kept checkpoint.",
    )
    follow: str | None = Field(
        None, description="For serve and score: the address of a worker whose models to use."
    )
    output: Path | None = Field(None, description="For export: the file to write. Unset: standard output.")
    top: int = Field(20, ge=0, le=10_000, description="For inspect: how many fields and features to show.")

    @field_validator("model")
    @classmethod
    def _check_model(cls, name: str) -> str:
        if not re.fullmatch(MODEL_NAME, name.lower()):
            raise ValueError(
                "takes latest, best, a tag, or a checkpoint's number as `logitd inspect` lists it"
            )
        return name.lower()

    @field_validator("follow")
    @classmethod
    def _check_address(cls, address: str | None) -> str | None:
        if address is not None and not _is_plain_address(address):
            raise ValueError("takes an address such as http://worker:9464; a token goes in LOGITD_TOKEN")
        return address


def _is_plain_address(address: str) -> bool:
    try:
        parts = urlsplit(address)
        reachable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return False
    return bool(reachable) and not re.search(r"[^!-~]|[@?#]", address)
