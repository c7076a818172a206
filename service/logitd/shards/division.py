"""Dividing a topic's partitions, or the files, among the shards."""

import os
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from threading import Event

from logitd.messages import Position
from logitd.settings.model import Settings
from logitd.sources.files.formats import FileReader
from logitd.sources.files.identity import family_of
from logitd.sources.files.source import FileSource
from logitd.sources.kafka.share import EveryNth
from logitd.sources.kafka.source import KafkaSource
from logitd.sources.kafka.supervisor import may_move
from logitd.sources.protocol import Source

MakeSource = Callable[[], Source]  # a shard calls it


def for_shards(settings: Settings) -> Settings:
    """A shard may have another working folder. The driver alone moves the model, and writes dead letters."""
    paths = {name: value.absolute() for name, value in settings if isinstance(value, Path)}
    return settings.model_copy(update={**paths, "move_from": None, "dead_letter_topic": None, "token": None})


def start_of_topic(settings: Settings, source: KafkaSource, saved: Position, stop: Event) -> Position | None:
    """Where a model that is new to the topic starts. It is found once, for all shards. None if it is not new."""
    if saved.cursors and not may_move(settings, saved.identity):
        return None
    with closing(source.read(saved, stop)) as items:
        return next((item for item in items if isinstance(item, Position)), None)


def shares_of_topic(settings: Settings, partitions: int) -> list[MakeSource]:
    count = min(settings.shards, partitions)
    return [partial(KafkaSource, for_shards(settings), EveryNth(number, count)) for number in range(count)]


def shares_of_files(settings: Settings, files: list[str], stop: Event) -> list[MakeSource]:
    """They are dealt out in turn. Files that begin alike go to one shard, which then learns no row twice."""
    families = defaultdict(list)
    for path in files:
        first = next((run for run in FileReader(settings, path).runs(stop) if len(run.offsets)), None)
        families[first and family_of(first)].append(os.path.abspath(path))
    groups = list(families.values())
    count = min(settings.shards, len(groups))
    shares = ([path for group in groups[number::count] for path in group] for number in range(count))
    return [partial(FileSource, for_shards(settings), paths) for paths in shares]
