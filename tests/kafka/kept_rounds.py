"""Seeded JSON, whose kept fields are compared with what Python's `json` finds."""

import json
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from logitd.messages import run_of_texts
from logitd.model.model import Identity
from logitd.score.kept_fields import KeptFields
from logitd.score.output import prediction_texts
from logitd.settings.fields import FieldSettings

KEYS = ["id", "features", "user", "é", 'a"b', "", "i"]
PLAIN = [1, -2.5e-7, 2**70, True, None, "", "x}, \\", 'NaN "I"', "东京", float("nan"), -float("inf")]


def kept(texts, fields, **settings):
    """What the predictions of these messages hold beside their own two keys."""
    run, count = run_of_texts(texts), len(texts)
    data = run.data.copy()
    spans, is_broken = KeptFields(fields, FieldSettings(**settings)).find(
        replace(run, data=data), np.arange(count)
    )
    text, bounds = prediction_texts(np.full(count, 0.5), fields, data, spans, Identity("latest", 1, 2))
    lines = [text[start:end].tobytes() for start, end in pairwise(bounds)]
    assert not any(b"\n" in line for line in lines)
    found = [None if broken else strictly(line) for line, broken in zip(lines, is_broken, strict=True)]
    return [each and {field: each[field] for field in fields} for each in found]


def strictly(line):
    return json.loads(line, parse_constant=pytest.fail)


def value(random, depth):
    kind = random.choice(["plain", "object", "list"] if depth < 4 else ["plain"]) if depth else "object"
    if kind == "object":
        return {key: value(random, depth + 1) for key in random.sample(KEYS, random.randint(0, 4))}
    return (
        [value(random, depth + 1) for _ in range(random.randint(0, 2))]
        if kind == "list"
        else random.choice(PLAIN)
    )


def looked_up(message, field):
    for path in (field, f"features.{field}"):
        found = message
        for key in path.split("."):
            found = found.get(key, ...) if isinstance(found, dict) else ...
        if found is not ...:
            return found
    return None


def try_kept(random, count):
    for _ in range(count // 50):
        fields = tuple({".".join(random.choices(KEYS[:5], k=random.randint(1, 2))) for _ in range(3)})
        styles = [
            {"indent": random.choice([None, 1]), "ensure_ascii": random.random() < 0.5} for _ in range(50)
        ]
        texts = [json.dumps(value(random, 0), **style).encode() for style in styles]
        for text, found in zip(texts, kept(texts, fields), strict=True):
            message = json.loads(text, parse_constant=lambda _: None)
            assert found == {field: looked_up(message, field) for field in fields}, text
            yield "kept" if any(found.values()) else "absent"
