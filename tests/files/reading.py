"""Reading a source as the worker does."""

import json
from threading import Event
from unittest import mock

from hypothesis import HealthCheck, settings

from logitd.messages import Position
from logitd.settings.model import Settings
from logitd.sources.files import lines
from logitd.sources.files.source import FileSource

quick = settings(derandomize=True, deadline=None, max_examples=80, suppress_health_check=list(HealthCheck))


def tiny_blocks(size):
    return mock.patch.object(lines, "BLOCK_BYTES", size)


def runs(*paths, position=None, **options):
    """Keeps `position` up to date with the runs that were taken."""
    position = position or Position()
    source = FileSource(Settings(**options), [str(path) for path in paths])
    for run in source.read(Position(cursors=dict(position.cursors)), Event()):
        position.cursors |= run.cursors_after(0, len(run.offsets))
        yield run


def numbered(run):
    """(offset, message) pairs, with the reason in place of a refused message."""
    run = run.as_text()
    spans = enumerate(zip(run.offsets.tolist(), run.starts, run.ends, strict=True))
    return [
        (offset, run.refused.get(i) or run.data[start:end].tobytes()) for i, (offset, start, end) in spans
    ]


def read(*paths, **options):
    return [pair for run in runs(*paths, **options) for pair in numbered(run)]


def messages(*paths, **options):
    return [message for _, message in read(*paths, **options)]


def objects(*paths, **options):
    return [json.loads(text) if isinstance(text, bytes) else text for text in messages(*paths, **options)]
