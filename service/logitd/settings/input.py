"""Settings that say what kind of bytes arrive."""

import codecs
from typing import Literal

from pydantic import Field, field_validator

from logitd.settings.group import Group

Format = Literal["json", "csv", "tsv", "parquet", "vw", "libsvm", "avro", "protobuf"]
TABLE_FORMATS = ("csv", "tsv", "parquet")
SCHEMA_FORMATS = ("avro", "protobuf")


class InputSettings(Group):
    title = "Input"

    format: Format | None = Field(
        None,
        description="The format of the examples. Unset: a file's suffix decides, and a topic holds JSON.",
    )
    separator: Literal["comma", "semicolon", "tab", "pipe"] | None = Field(
        None, description="What stands between the cells of a CSV file. Unset: its first rows decide."
    )
    decimal: Literal["point", "comma"] | None = Field(
        None, description="The decimal mark of a CSV file. Unset: its first rows decide."
    )
    encoding: str = Field("utf-8", description="The text encoding of a CSV file, such as cp1252 or utf-16.")
    literal_quotes: bool = Field(False, description="Read quotes in a CSV file as ordinary characters.")

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, name: str) -> str:
        try:
            "a".encode(name)
        except LookupError:
            raise ValueError("takes a text encoding, such as cp1252 or utf-16") from None
        return codecs.lookup(name).name


class DemoSettings(Group):
    title = "Built-in stream"

    seed: int = Field(0, ge=0, description="The seed of the built-in stream, and of shuffling.")
    examples: int | None = Field(None, ge=0, description="End the built-in stream here. Unset: never.")
    rate: float = Field(5000.0, ge=0, description="Its examples a second; 0 is as fast as it can go.")
