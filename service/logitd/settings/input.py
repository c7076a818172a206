"""Settings that say what kind of bytes arrive."""

from typing import Literal

from pydantic import Field

from logitd.settings.group import Group

Format = Literal["json", "csv", "tsv", "parquet", "vw", "libsvm", "avro"]


class InputSettings(Group):
    title = "Input"

    format: Format | None = Field(
        None,
        description="The format of the examples. Unset: a file's suffix decides, and a topic holds JSON.",
    )


class DemoSettings(Group):
    title = "Built-in stream"

    seed: int = Field(0, ge=0, description="The seed of the built-in stream, and of shuffling.")
    examples: int | None = Field(None, ge=0, description="End the built-in stream here. Unset: never.")
    rate: float = Field(5000.0, ge=0, description="Its examples a second; 0 is as fast as it can go.")
