"""Small streams and folders for the tests of state."""

import json
from functools import cache

from logitd.checkpoint.series import checkpoints_at
from logitd.sources.clicks import ClickLog


@cache
def clicks(stop, start=0):
    return ClickLog(3).lines(start, stop)


def written(path, *parts):
    path.write_bytes(b"".join(parts))
    return path


def lines(*messages):
    return b"".join(json.dumps(message).encode() + b"\n" for message in messages)


def checkpoints(folder):
    return [folder / stored.name for stored in checkpoints_at(folder).stored()]


def messages_of(result):
    """What was logged or refused, without the JSON around it."""
    return [json.loads(line)["message"] if line[0] == "{" else line for line in result.stderr.splitlines()]
