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
