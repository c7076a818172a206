"""A caller's rows, with their labels and weights, as the messages that the worker would have read."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from logitd.compiled.jit import Array
from logitd.library.json_values import as_json_messages
from logitd.messages import Messages
from logitd.settings.model import ModelSettings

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


def one_row(row: Any) -> Any:
    """A row that came as a table of one row, or as a named tuple, in its plain form."""
    if type(row) is dict:
        return row
    if hasattr(row, "_asdict"):
        return row._asdict()
    if hasattr(row, "columns") or (isinstance(row, np.ndarray) and row.ndim == 2):
        if len(row) != 1:
            raise ValueError(f"{len(row):,} rows were given where one is needed")
        return _objects(_rows(row))[0]
    return row


def names_its_fields(row: Any) -> bool:
    """Whether it is of a kind that leaves fields out, unlike the row of an array or a frame."""
    return isinstance(row, Mapping) or hasattr(row, "tocsr")


class Runs:
    """Messages with these keys, RUN at a time. `features` has the rows, and each other key a value for each.

    Arrays, matrices and frames go on as Arrow columns. Rows that are Python objects go on as JSON.
    """

    def __init__(self, columns: dict[str, Any]) -> None:
        for column in columns.values():
            if isinstance(column, Mapping | str | bytes):
                raise ValueError(f"one {type(column).__name__} was given where one for each row is needed")
        self._columns = {
            key: _rows(column) if key == "features" else _column(column) for key, column in columns.items()
        }
        self.rows = _length(self._columns["features"])
        for key, column in self._columns.items():
            if _length(column) != self.rows:
                kind = "labels" if key == "label" else "weights"
                raise ValueError(f"there are {self.rows:,} rows but {_length(column):,} {kind}")
        self._table = _as_table(self._columns)
        rows = self._columns["features"]
        self.name_their_fields = names_its_fields(rows[0] if isinstance(rows, list) and rows else rows)

    def __iter__(self) -> Iterator[Messages]:
        for first in range(0, self.rows, RUN):
            stop = min(first + RUN, self.rows)
            if self._table:
                from logitd.library.frames import table_run

                yield table_run(self._table, first, stop)
            else:
                yield as_json_messages(self._dicts(first, stop), first)

    def _dicts(self, first: int, stop: int) -> list[dict[str, Any]]:
        messages: list[dict[str, Any]] = [{} for _ in range(first, stop)]
        for key, column in self._columns.items():
            for message, value in zip(messages, _objects(column[first:stop]), strict=True):
                message[key] = value
        return messages


def _rows(rows: Any) -> Any:
    """A list, an array of numbers, a CSR matrix with each entry once, or an Arrow array of structs."""
    speaks_arrow = hasattr(rows, "__arrow_c_stream__") or hasattr(rows, "__arrow_c_array__")
    if hasattr(rows, "columns") or (speaks_arrow and not hasattr(rows, "dtype")):  # a series has a dtype
        from logitd.library.frames import rows_of_frame

        structs = rows_of_frame(rows)
        return rows.to_dict("records") if structs is None else structs
    if getattr(rows, "ndim", 2) != 2 and rows.dtype != object:
        raise ValueError(f"an array of rows has 2 dimensions, and this has {rows.ndim}")
    if hasattr(rows, "tocsr"):
        if rows.dtype.kind not in _NUMBERS:
            raise ValueError(f"a sparse matrix must hold real numbers, and this holds {rows.dtype}")
        matrix = rows.tocsr(copy=True)
        matrix.sum_duplicates()
        return matrix
    values = _values(rows)
    return (
        list(map(one_row, values))
        if isinstance(values, list) and values and type(values[0]) is not dict
        else values
    )


def _column(values: Any) -> list[Any] | Array:
    """Labels or weights, which may come as a table of one column."""
    if len(getattr(values, "shape", ())) == 2:
        if values.shape[1] != 1:
            raise ValueError(f"labels and weights are one column, and these have {values.shape[1]:,}")
        values = np.asarray(values).ravel()
    return _values(values)


def _values(column: Any) -> list[Any] | Array:
    """An array of numbers, or else a list. A row of strings becomes a dict, since in a list they would be tags."""
    if not hasattr(column, "__array__"):
        return list(column)
    array = np.asarray(column)
    if array.dtype.kind in _NUMBERS and array.ndim in (1, 2):
        return array
    return [dict(enumerate(row)) for row in array.tolist()] if array.ndim == 2 else list(array.tolist())


def _as_table(columns: dict[str, Any]) -> dict[str, Any] | None:
    """None if any of them holds Python objects that make no Arrow column."""
    if isinstance(columns["features"], list):
        return None
    from logitd.library.frames import arrow_values

    table = {
        key: arrow_values(column) if isinstance(column, list) else column for key, column in columns.items()
    }
    return None if any(column is None for column in table.values()) else table


def _objects(part: Any) -> Any:
    if isinstance(part, np.ndarray):
        return (part.astype(np.int64) if part.dtype == bool else part).tolist()
    if hasattr(part, "tocsr"):
        return [part[[row]] for row in range(part.shape[0])]
    return part if isinstance(part, list) else part.to_pylist()


def _length(column: Any) -> int:
    return int(column.shape[0]) if hasattr(column, "shape") else len(column)
