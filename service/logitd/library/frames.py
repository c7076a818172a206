"""Arrays, sparse matrices and data frames as Arrow arrays of rows."""

import datetime
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from logitd.compiled.jit import Array
from logitd.messages import Messages, run_of_rows
from logitd.tables.arrow import from_arrow


def rows_of_frame(frame: Any) -> Any:
    """An Arrow array with a struct for each row; None for a pandas frame whose values Arrow would change."""
    if not hasattr(frame, "iloc"):
        table = pa.table(frame)
        return _structs(table.column_names, table.columns, len(table))
    with suppress(pa.ArrowException, OverflowError, UnicodeError, TypeError):
        columns = [pa.array(column, from_pandas=True) for _, column in frame.items()]
        if frame.columns.is_unique and all(map(_is_faithful, columns, frame.dtypes)):
            return _structs([str(name) for name in frame.columns], columns, len(frame))
    return None


def table_run(columns: dict[str, Any], first: int, stop: int) -> Messages:
    """Rows first..stop of these columns, which are numpy arrays, CSR matrices or Arrow arrays."""
    named = [(name, _as_arrow(column[first:stop])) for name, column in columns.items()]
    return run_of_rows(from_arrow(named, stop - first, _as_python_shows), first)


def arrow_values(values: list[Any]) -> Any:
    """Labels or weights as an Arrow array; None if they are not all plain values of one type."""
    with suppress(pa.ArrowException, OverflowError, UnicodeError):
        return None if pa.types.is_nested((array := pa.array(values)).type) else array
    return None


def _is_faithful(column: Any, pandas_type: Any) -> bool:
    """Arrow gives Python objects one common type, and makes a bare number of a span of time."""
    if pandas_type == np.dtype(object):
        return column.type in (pa.string(), pa.bool_(), pa.null())
    return not (pa.types.is_duration(column.type) or isinstance(column.type, pa.ExtensionType))


def _structs(names: list[str], columns: list[Any], count: int) -> Any:
    arrays = [
        column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column for column in columns
    ]
    return pa.StructArray.from_arrays(arrays, names) if arrays else pa.array([{}] * count, pa.struct([]))


def _as_arrow(part: Any) -> Any:
    if isinstance(part, pa.Array):
        return part
    if not isinstance(part, np.ndarray):  # a sparse row is a map from the numbers of its columns
        return pa.MapArray.from_arrays(part.indptr.astype(np.int32), part.indices, _numbers(part.data))
    if part.ndim == 1:
        return _numbers(part)
    return pa.LargeListArray.from_arrays(np.arange(len(part) + 1) * part.shape[1], _numbers(part.ravel()))


def _numbers(array: Array) -> Any:
    """In an array of numbers, true is 1."""
    widest = {
        "f": np.float64,
        "i": np.int64,
        "b": np.int64,
        "u": np.uint64 if array.itemsize == 8 else np.int64,
    }
    return pa.array(array.astype(widest[array.dtype.kind], copy=False))


def _as_python_shows(array: Any) -> Any:
    """Times are spelled as they would be in a dict, so that a frame and its rows give the same features."""
    if not pa.types.is_temporal(array.type) or pa.types.is_duration(array.type):
        return array
    times: list[datetime.date | None] = array.to_pylist()
    return pa.array([time and time.isoformat() for time in times], pa.large_string())
