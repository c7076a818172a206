"""Small streams and folders for the tests of state."""

import json
import math
import random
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


def visits(count, seed=0):
    """Rows whose label depends on the age, and on the site and the ad together."""
    dice = random.Random(seed)
    rows = []
    for _ in range(count):
        row = {"age": dice.randint(18, 70), "site": dice.choice("ab"), "ad": dice.choice("ab")}
        logit = 0.06 * (row["age"] - 44) + 2 * (row["site"] == row["ad"]) - 1.5
        rows.append({"label": int(dice.random() < 1 / (1 + math.exp(-logit))), **row})
    return rows


def saved(path, rows):
    return written(path, lines(*rows))
