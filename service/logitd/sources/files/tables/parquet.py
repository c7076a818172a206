"""Parquet, nested or flat. A message's offset is its row's number, from 1."""

from collections.abc import Iterator, Sequence
from threading import Event
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from logitd.sources.files.lines import BLOCK_BYTES, too_large
from logitd.sources.files.run import Run
from logitd.sources.files.streams import Input, Stopped, Unreadable
from logitd.sources.files.tables.cells import Kind
from logitd.sources.files.tables.objects import Column, Texts, filled
from logitd.sources.files.tables.template import Template

MOST_ROWS = 4096
_BARE = Template.of(b"", b"")


def parquet_runs(file: Input, stop: Event) -> Iterator[Run]:
    if file.size is None:
        raise Unreadable("is a pipe, but Parquet is read from its end; save it as a file")
    try:
        with pa.parquet.ParquetFile(pa.OSFile(file.path), pre_buffer=False, buffer_size=BLOCK_BYTES) as table:
            done = 0
            for batch in _batches(table):
                if stop.is_set():
                    raise Stopped
                data, bounds = _objects(batch.schema.names, batch.columns)
                offsets, done = done + 1 + np.arange(len(batch)), done + len(batch)
                file.bytes_read = file.size * done // table.metadata.num_rows
                yield Run(data, bounds[:-1], bounds[1:], offsets, too_large(data, bounds[:-1], bounds[1:]))
    except pa.ArrowException as error:
        raise Unreadable(f"cannot be read as Parquet: {str(error).splitlines()[0]}") from None


def _batches(table: Any) -> Any:
    about = table.metadata
    size = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
    rows = min(MOST_ROWS, 1 + BLOCK_BYTES * about.num_rows // max(1, size))
    # pandas saves a data frame's row numbers under such a name.
    names = [name for name in table.schema_arrow.names if not name.startswith("__index_level_")]
    return table.iter_batches(rows, columns=names, use_threads=False) if names else ()


def _objects(names: Sequence[str], arrays: Sequence[Any]) -> Texts:
    return filled(Template.of_object(names), [_column(array) for array in arrays])


def _column(array: Any) -> Column:
    kind, types = array.type, pa.types
    if isinstance(array, pa.ExtensionArray):
        return _column(array.storage)
    if types.is_dictionary(kind):
        return _column(array.dictionary_decode())
    if types.is_struct(kind):
        return Column(_objects([field.name for field in kind], array.flatten()).to_arrow(), Kind.JSON)
    if types.is_nested(kind):
        return Column(_containers(array), Kind.JSON)
    if "binary" in str(kind):
        return Column(_without_nulls(array.cast(pa.large_binary()).view(pa.large_string())), Kind.BYTES)
    if types.is_floating(kind):
        return Column(_floats(array), Kind.JSON)
    is_bare = types.is_integer(kind) or types.is_decimal(kind) or types.is_boolean(kind)
    return Column(_without_nulls(array.cast(pa.large_string())), Kind.JSON if is_bare else Kind.TEXT)


def _floats(array: Any) -> Any:
    """JSON has no infinity, so it becomes a number that is rejected as too large."""
    texts = array.cast(pa.large_string())
    if not np.isfinite(array.drop_null().to_numpy()).all():
        texts = pc.replace_substring(pc.replace_substring(texts, "nan", "null"), "inf", "1e300")
    return texts


def _containers(array: Any) -> Any:
    """Lists, and maps as objects."""
    if is_map := pa.types.is_map(array.type):
        array = array.cast(pa.list_(pa.struct([array.type.key_field, array.type.item_field])))
        keys, values = array.flatten().flatten()
        quoted = Column(keys.cast(pa.large_string()), Kind.TEXT)
        names = pc.replace_substring_regex(filled(_BARE, [quoted]).to_arrow(), "^null$", '""')
        items = filled(Template.of(b"", b":", b""), [Column(names, Kind.JSON), _column(values)])
    else:
        items = filled(_BARE, [_column(array.flatten())])
    bounds = np.append(0, pc.list_value_length(array).fill_null(0).to_numpy().cumsum())
    joined = pc.binary_join(pa.LargeListArray.from_arrays(bounds, items.to_arrow()), _text(","))
    opening, closing = map(_text, "{}" if is_map else "[]")
    return pc.binary_join_element_wise(opening, joined, closing, _text(""))


def _without_nulls(texts: Any) -> Any:
    """Arrow does not promise that no bytes lie under a null."""
    return texts.fill_null(_text("")) if texts.null_count else texts


def _text(text: str) -> Any:
    return pa.scalar(text, pa.large_string())
