"""Spark's vectors in a JSON file, as objects whose keys count from 1, like those in its Parquet files."""

import re
from collections.abc import Iterator
from contextlib import suppress

import orjson

from logitd.messages import Messages

_VECTOR = re.compile(rb'\{\s*"type":\s*[01],\s*(?:"(?:size|indices)":[^{}"]*){0,2}"values":\s*\[[^{}"]*\}')


def with_plain_vectors(runs: Iterator[Messages]) -> Iterator[Messages]:
    """Only a file whose first line has a vector is searched for more."""
    has_vectors = None
    for run in runs:
        if has_vectors is None and len(run.starts):
            has_vectors = bool(_VECTOR.search(run.data[run.starts[0] : run.ends[0]].tobytes()))
        if has_vectors:
            run = run.with_texts([_VECTOR.sub(_as_object, text) for text in run.texts()])
        yield run


def _as_object(match: re.Match[bytes]) -> bytes:
    with suppress(ValueError, TypeError, KeyError):
        vector = orjson.loads(match[0])
        indices = range(len(vector["values"])) if vector["type"] else vector["indices"]
        return orjson.dumps(
            {str(index + 1): value for index, value in zip(indices, vector["values"], strict=True)}
        )
    return match[0]
