"""A folder of files, such as Spark, pandas and polars write, with the values that its paths hold."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import orjson

from logitd.faults import Refusal
from logitd.messages import Messages

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def files_in(paths: list[str]) -> list[str]:
    """The paths, with each folder replaced by the files below it."""
    return [file for path in paths for file in (_below(path) if os.path.isdir(path) else [path])]


def path_values(path: str) -> dict[str, str | None]:
    """The columns that the folders just above a file hold, as in plan=a/part-0.parquet."""
    folders = takewhile(lambda name: "=" in name[1:], reversed(Path(path).absolute().parts[:-1]))
    pairs = (folder.split("=", 1) for folder in reversed(list(folders)))
    return {unquote(name): None if value == _NO_VALUE else unquote(value) for name, value in pairs}


def with_values(run: Messages, values: Mapping[str, str | None]) -> Messages:
    """With these fields in each message, unless the messages have them too."""
    if not values or not len(run.offsets):
        return run
    texts = run.texts()
    members = (
        orjson.dumps({name: value})[1:-1] for name, value in values.items() if not _has_field(texts, name)
    )
    opening = b"{" + b"".join(member + b"," for member in members)
    return run.with_texts(
        [
            opening + text[1:] if text[:1] == b"{" and len(text) > 2 else text
            for text in map(bytes.strip, texts)
        ]
    )


def _has_field(texts: list[bytes], name: str) -> bool:
    with suppress(ValueError, TypeError):
        return name in orjson.loads(next(filter(None, texts), b"{}"))
    return False


def _below(folder: str) -> list[str]:
    """Names that begin with a dot or an underscore are the writers' own bookkeeping."""
    root = Path(folder)
    if (
        (root / "_delta_log").is_dir()
        or (root / ".hoodie").is_dir()
        or any(root.glob("metadata/*.metadata.json"))
    ):
        raise Refusal(
            f"{folder} is a Delta, Hudi or Iceberg table, whose files hold deleted rows too; export it"
        )
    found = [
        str(path)
        for path in root.rglob("*")
        if path.is_file()
        and not any(part[0] in "._" and "=" not in part for part in path.relative_to(root).parts)
    ]
    if not found:
        raise Refusal(f"{folder} is a folder with no files to read")
    return sorted(found, key=_naturally)


def _naturally(path: str) -> list[str | int]:
    """So that month=2 comes before month=10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", path))]
