"""From Arrow arrays of any type to Columns."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from logitd.compiled.jit import Array
from logitd.tables.columns import NODE, Cell, Columns, joined_columns

Named = tuple[str, Any]  # a name, and an Arrow array
_SPARK_VECTOR = ["type", "size", "indices", "values"]
_NO_TEXT = np.zeros(0, np.uint8)


class _Node(NamedTuple):
    kinds: Array
    values: Array
    text: Array = _NO_TEXT
    children: Sequence[Named] = ()


def from_arrow(columns: Sequence[Named], rows: int, adapt: Callable[[Any], Any]) -> Columns:
    """`adapt` is shown each array of plain values, and may give one of another type to stand for it."""
    found = [_objects(columns, rows)]
    names = [""]
    nodes = []
    cells = 0
    text_size = 0
    for node in found:  # it grows, so that each node's children lie side by side
        nodes.append((cells, len(found), len(node.children), 0, 0))
        if len(node.text):
            np.add(node.values, text_size, out=node.values)
        cells += len(node.kinds)
        text_size += len(node.text)
        names += [name for name, _ in node.children]
        found += [_node(array, adapt) for _, array in node.children]
    kinds, values, texts, _ = zip(*found, strict=True)
    return joined_columns(
        np.array(nodes, NODE), names, np.concatenate(kinds), np.concatenate(values), list(texts), rows
    )


def offsets_and_bytes(array: Any) -> tuple[Array, Array]:
    """The buffers of an array of large strings or large binary values."""
    _, offsets, data = array.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(array) + 1, 8 * array.offset)
    return bounds - bounds[0], np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]]


def _node(array: Any, adapt: Callable[[Any], Any]) -> _Node:
    """A container that is null counts as one that is empty."""
    kind = array.type
    if isinstance(array, pa.ExtensionArray):
        return _node(array.storage, adapt)
    if pa.types.is_dictionary(kind):
        return _node(_plain_strings(array.dictionary).take(array.indices), adapt)
    if pa.types.is_struct(kind) and [field.name for field in kind] == _SPARK_VECTOR:
        return _spark_vectors(array)
    if pa.types.is_struct(kind):
        return _objects(list(zip((field.name for field in kind), array.flatten(), strict=True)), len(array))
    if pa.types.is_map(kind):
        array = array.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
        keys, values = array.flatten().flatten()
        return _containers(array, Cell.MAP, [keys.cast(pa.large_string()), values])
    if hasattr(array, "value_lengths"):  # any kind of list
        return _containers(array, Cell.LIST, [array.flatten()])
    return _plain(adapt(array))


def _spark_vectors(array: Any) -> _Node:
    """Each as a map whose keys count from 1, as when Spark writes LIBSVM. A dense one lists no indices."""
    kinds, _, indices, values = array.flatten()
    lengths = values.value_lengths().fill_null(0).to_numpy()
    keys = np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
    is_sparse = kinds.fill_null(1).to_numpy() == 0
    if (indices.value_lengths().fill_null(0).to_numpy() != lengths)[is_sparse].any():
        raise pa.ArrowInvalid("a sparse vector has not as many indices as values")
    keys[np.repeat(is_sparse, lengths)] = indices.filter(is_sparse).flatten().to_numpy()
    return _containers(values, Cell.MAP, [pa.array(keys + 1).cast(pa.large_string()), values.flatten()])


def _objects(members: Sequence[Named], count: int) -> _Node:
    return _Node(np.full(count, Cell.OBJECT, np.uint8), np.zeros(count, np.int64), children=members)


def _containers(array: Any, kind: Cell, children: list[Any]) -> _Node:
    bounds = np.append(0, array.value_lengths().fill_null(0).to_numpy().cumsum())
    return _Node(
        np.append(np.full(len(array), kind, np.uint8), np.uint8(Cell.NULL)),
        bounds,
        children=[("", child) for child in children],
    )


def _plain(array: Any) -> _Node:
    kind = array.type
    if pa.types.is_boolean(kind):
        kinds = _kinds(array, Cell.FALSE) + array.fill_null(False).to_numpy(zero_copy_only=False)
        return _Node(kinds, np.zeros(len(array), np.int64))
    if pa.types.is_floating(kind):
        return _Node(_kinds(array, Cell.FLOAT), _numbers(array, np.float64).view(np.int64))
    if pa.types.is_integer(kind) and kind != pa.uint64():
        return _Node(_kinds(array, Cell.INTEGER), _numbers(array, np.int64))
    if "binary" in str(kind):
        return _texts(array.cast(pa.large_binary()), Cell.BYTES)
    is_number = pa.types.is_integer(kind) or pa.types.is_decimal(kind)
    return _texts(array.cast(pa.large_string()), Cell.NUMERAL if is_number else Cell.STRING)


def _kinds(array: Any, kind: Cell) -> Array:
    kinds = np.full(len(array), kind, np.uint8)
    if array.null_count:
        kinds[array.is_null().to_numpy(zero_copy_only=False)] = Cell.NULL
    return kinds


def _numbers(array: Any, kind: type) -> Array:
    return np.asarray((array.fill_null(0) if array.null_count else array).to_numpy(), kind)


def _texts(array: Any, kind: Cell) -> _Node:
    bounds, text = offsets_and_bytes(array)
    kinds = np.append(_kinds(array, kind) * (bounds[1:] > bounds[:-1]), np.uint8(Cell.NULL))
    return _Node(kinds, bounds, text)


def _plain_strings(array: Any) -> Any:
    """Arrow cannot `take` from string views, which polars makes."""
    return array.cast(pa.large_string()) if pa.types.is_string_view(array.type) else array
