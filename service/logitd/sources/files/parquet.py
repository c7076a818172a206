"""Parquet, nested or flat. A message's offset is its row's number, from 1."""

from collections.abc import Iterator
from threading import Event
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from logitd.faults import Stopped
from logitd.messages import Messages, run_of_rows
from logitd.sources.files.lines import BLOCK_BYTES
from logitd.sources.files.streams import Input, Unreadable
from logitd.tables.arrow import from_arrow

MOST_ROWS = 4096  # in a run


def parquet_runs(file: Input, stop: Event) -> Iterator[Messages]:
    """The file's rows, about a block's worth at a time."""
    if file.size is None:
        raise Unreadable("is a pipe, but Parquet is read from its end; save it as a file")
    try:
        with pa.parquet.ParquetFile(pa.OSFile(file.path), pre_buffer=False, buffer_size=BLOCK_BYTES) as table:
            done = 0
            for batch in _batches(table):
                if stop.is_set():
                    raise Stopped
                columns = list(zip(batch.schema.names, batch.columns, strict=True))
                run = run_of_rows(from_arrow(columns, len(batch), _as_shown), done + 1)
                done += len(batch)
                file.bytes_read = file.size * done // table.metadata.num_rows
                yield run
    except pa.ArrowException as error:
        raise Unreadable(f"cannot be read as Parquet: {str(error).splitlines()[0]}") from None


def _batches(table: Any) -> Any:
    about = table.metadata
    size = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
    rows = min(MOST_ROWS, 1 + BLOCK_BYTES * about.num_rows // max(1, size))
    # pandas saves a data frame's row numbers under such a name.
    names = [name for name in table.schema_arrow.names if not name.startswith("__index_level_")]
    return table.iter_batches(rows, columns=names, use_threads=False) if names else ()


def _as_shown(array: Any) -> Any:
    """A 32-bit 0.1 means 0.1, as it would in a CSV or JSON export, and not 0.10000000149."""
    return array.cast(pa.string()).cast(pa.float64()) if array.type in (pa.float32(), pa.float16()) else array
