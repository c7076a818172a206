"""Names for checkpoints. A tag is an empty file whose name says it all, so one listing shows every tag."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from logitd.checkpoint.store import Store
from logitd.model.model import Which

_FILE = re.compile(r"tag-(\d+)-(\d+)-(latest|best)-(.+)")


class Tag(NamedTuple):
    """Files never change, so a tag is moved by making a higher version of it."""

    version: int
    number: int  # of the checkpoint
    which: Which
    name: str

    @property
    def file(self) -> str:
        return f"tag-{self.version:06d}-{self.number:06d}-{self.which}-{self.name}"


def tags_in(files: Iterable[str]) -> dict[str, Tag]:
    """By name."""
    return {tag.name: tag for tag in _versions(files)}


def set_tag(store: Store, name: str, number: int, which: Which) -> None:
    former = [tag for tag in _versions(store.sizes()) if tag.name == name]
    store.touch(Tag(1 + (former[-1].version if former else 0), number, which, name).file)
    for tag in former:
        store.delete(tag.file)


def delete_tag(store: Store, name: str) -> None:
    for tag in _versions(store.sizes()):
        if tag.name == name:
            store.delete(tag.file)


def _versions(files: Iterable[str]) -> list[Tag]:
    matches = filter(None, map(_FILE.fullmatch, files))
    return sorted(
        Tag(int(each[1]), int(each[2]), "best" if each[3] == "best" else "latest", each[4])
        for each in matches
    )
