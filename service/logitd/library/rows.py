"""Rows, with their labels and weights, as the messages that the worker would have read."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from logitd.compiled.jit import Array
from logitd.library.columns import of_array, of_sparse, of_values, zipped
from logitd.settings.model import ModelSettings
from logitd.sources.protocol import Cursor, Messages

RUN = 4096  # rows
_NUMBERS = "biuf"


def for_rows(settings: ModelSettings) -> ModelSettings:
    """The settings as they apply to {"label": ..., "features": row}: a row is an example out of its envelope."""

    def in_row(path: str) -> str:
        return "features." + path.removeprefix("features.")

    own_label = () if settings.label_field == "label" else (settings.label_field,)
    changes = {
        "root_field": None,
        "label_field": "label",
        "ignore_fields": settings.ignore_fields + own_label,
        "weight_field": settings.weight_field and in_row(settings.weight_field),
        "where": tuple(in_row(condition) for condition in settings.where if not condition.startswith("$.")),
    }
    return settings.model_copy(update=changes)


def messages_in(text: Array, ends: Array) -> Messages:
    starts = np.concatenate([[0], ends[:-1]])
    return Messages("", text, starts, ends, starts, Cursor(0))


class Runs:
    """Messages with these keys, RUN at a time. `features` has the rows, and each other key a value for each."""

    def __init__(self, columns: dict[str, Any]) -> None:
        self._columns = {key: _sliceable(column, key) for key, column in columns.items()}
        self.rows = _length(self._columns["features"])
        for key, column in self._columns.items():
            if _length(column) != self.rows:
                kind = "labels" if key == "label" else "weights"
                raise ValueError(f"there are {self.rows:,} rows but {_length(column):,} {kind}")

    def __iter__(self) -> Iterator[Messages]:
        for first in range(0, self.rows, RUN):
            texts = {
                key: _column(column[first : first + RUN], first) for key, column in self._columns.items()
            }
            yield messages_in(*zipped(texts, min(RUN, self.rows - first)))


def _sliceable(column: Any, key: str) -> Any:
    """A list, an array of numbers, or a CSR matrix with each entry once."""
    if isinstance(column, Mapping | str | bytes):
        raise ValueError(f"one {type(column).__name__} was given where one for each row is needed")
    if key != "features":
        return _numbers_or_list(np.asarray(column)) if hasattr(column, "__array__") else list(column)
    if getattr(column, "ndim", 2) != 2 and column.dtype != object:
        raise ValueError(f"an array of rows has 2 dimensions, and this has {column.ndim}")
    if hasattr(column, "tocsr"):
        matrix = column.tocsr(copy=True)
        matrix.sum_duplicates()
        return matrix
    if hasattr(column, "columns"):
        return column.to_dict("records")
    return _numbers_or_list(np.asarray(column)) if hasattr(column, "__array__") else list(column)


def _numbers_or_list(array: Array) -> Any:
    """In a JSON list, strings would be tags and lose their column."""
    if array.dtype.kind in _NUMBERS and array.ndim in (1, 2):
        return array
    return [dict(enumerate(row)) for row in array.tolist()] if array.ndim == 2 else array.tolist()


def _length(column: Any) -> int:
    return len(column) if isinstance(column, list) else int(column.shape[0])


def _column(part: Any, first_row: int) -> bytes:
    if isinstance(part, list):
        return of_values(part, first_row)
    return of_array(part) if isinstance(part, np.ndarray) else of_sparse(part)
