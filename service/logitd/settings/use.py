"""Settings of the commands that use a learned model."""

from pydantic import Field

from logitd.settings.group import Group


class UseSettings(Group):
    title = "Using the model"

    follow: str | None = Field(None, description="The address of a worker whose models to serve.")
