"""Python's values as JSON, so that dicts and lists are read by the worker's own decoder."""

import json
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import orjson

from logitd.compiled.jit import Array, at, kernel
from logitd.messages import Messages, run_of, run_of_texts

_LONG = 2048  # bytes, from which a kernel searches faster than `find`
_N, _U, _L = b"nul"
_LINE_BREAK = orjson.Fragment(b"\n")


def _plain(value: Any) -> Any:
    """The nearest thing that JSON has."""
    if isinstance(value, np.ndarray | np.generic):
        return float(value) if isinstance(value, np.floating) else value.tolist()
    if type(value).__name__ == "NAType":  # pandas's missing value
        return None
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, Mapping) or hasattr(value, "to_dict"):
        return dict(value)
    if hasattr(value, "tocoo") and value.shape[:-1] in ((), (1,)):
        row = value.reshape(1, -1).tocsr().tocoo()
        return dict(zip(row.col.tolist(), row.data.tolist(), strict=True))
    if hasattr(value, "isoformat"):
        return value.isoformat() if value == value else None
    return orjson.loads(orjson.dumps(value))


_standard = json.JSONEncoder(default=_plain, separators=(",", ":")).encode


def as_json(value: Any, name: str) -> bytes:
    """Raises a ValueError that starts with `name` if JSON has nothing like the value."""
    try:
        return _by_orjson(value) or _standard(value).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"{name} cannot be written as JSON: {error}") from None


def as_json_messages(values: list[Any], first_row: int) -> Messages:
    """Each value as a message. One call writes them all, as a list with a line break as every other item."""
    items = [_LINE_BREAK] * (2 * len(values))
    items[::2] = values
    if not (text := _by_orjson(items)):
        return run_of_texts([as_json(value, f"row {row}") for row, value in enumerate(values, first_row)])
    data = np.frombuffer(text, np.uint8)
    breaks = np.flatnonzero(data == ord("\n"))
    return run_of(data, np.append(1, breaks[:-1] + 2), breaks - 1, breaks)


def _by_orjson(value: Any) -> bytes | None:
    """None if it may be wrong: it writes infinity as null, and refuses huge integers and numbers as keys."""
    try:
        text = orjson.dumps(value, _plain)
    except TypeError:
        return None
    doubtful = text.find(b"null") >= 0 if len(text) < _LONG else _has_null(np.frombuffer(text, np.uint8))
    return None if doubtful else text


@kernel
def _has_null(text: Array) -> bool:
    found = False
    for i in range(len(text) - 3):
        found |= (
            (text[at(i)] == _N) & (text[at(i + 1)] == _U) & (text[at(i + 2)] == _L) & (text[at(i + 3)] == _L)
        )
    return found
