"""Python's values as JSON, so that dicts and lists are read by the worker's own decoder."""

import json
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import orjson


def _plain(value: Any) -> Any:
    """The nearest thing that JSON has."""
    if isinstance(value, np.ndarray | np.generic):
        return float(value) if isinstance(value, np.floating) else value.tolist()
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


def as_json(value: Any) -> bytes:
    """Raises ValueError, with the end of a sentence, if JSON has nothing like it."""
    try:
        return _by_orjson(value) or _standard(value).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"cannot be written as JSON: {error}") from None


def _by_orjson(value: Any) -> bytes | None:
    """None if it may be wrong: it writes infinity as null, and refuses huge integers and numbers as keys."""
    try:
        text = orjson.dumps(value, _plain)
    except TypeError:
        return None
    return None if text.find(b"null") >= 0 else text
