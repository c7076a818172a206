"""Settings of learning in several processes."""

import re

from pydantic import Field, field_validator

from logitd.settings.group import Group


class ShardSettings(Group):
    title = "Shards"

    shards: int = Field(1, ge=1, le=64, description="Learn the one model in so many processes, on Ray.")
    ray_address: str | None = Field(
        None, description="The head of a Ray cluster, as HOST:PORT, or auto. Unset: a local Ray is started."
    )

    @field_validator("ray_address")
    @classmethod
    def _check_ray_address(cls, address: str | None) -> str | None:
        if address not in (None, "auto") and not re.fullmatch(r"[\w.-]+:\d{1,5}", address or ""):
            raise ValueError(
                "takes auto, or the head's HOST:PORT, such as ray-head:6379; not a ray:// address"
            )
        return address
