"""From decoded examples to rows. Learning and predicting go the same way, but predicting changes nothing."""

from collections.abc import Iterator
from typing import Any

from logitd.compiled.arrays import Boxed, boxed
from logitd.compiled.jit import at, inline, kernel, pinned
from logitd.compiled.primitives import leading_zeros
from logitd.compiled.simd import LANES
from logitd.decode.examples import Examples
from logitd.features.categories import add_categories, add_derived
from logitd.features.context import Context, Learning, add_entry
from logitd.features.index import SLOT, Index, Lookup
from logitd.features.numbers import add_numbers
from logitd.features.rows import ENTRIES_PER_NUMBER, INTERCEPT, MET_PER_ENTRY, USUAL_ENTRIES, Rows
from logitd.features.survey import take_survey
from logitd.features.terms import BIAS

MAX_LOAD = 0.6  # the share of a learning table's slots that may be in use

Boxes = tuple[Boxed, Boxed, Boxed]  # the examples, their tree, and the rows


def encode_new(index: Index, examples: Examples, first: int, stop: int, rows: Rows) -> int:
    """Make rows of examples first..stop, admitting new features. Returns how many: none if it needs slots."""
    return _encode_by_index(index, True, boxes_of(examples, rows), first, stop)


def encode_known(lookup: Lookup, examples: Examples, rows: Rows) -> Iterator[tuple[int, int]]:
    """Make rows of all the examples, as many at a time as fit, and yield which. The lookup is only read."""
    encode_by = _encode_by_table if lookup.slots.itemsize == SLOT.itemsize else _encode_by_model
    first = 0
    size = examples.size
    while first < size:
        stop = first + encode_by(lookup, None, boxes_of(examples, rows), first, size)
        yield first, stop
        first = stop


def boxes_of(examples: Examples, rows: Rows) -> Boxes:
    """What `encode` reads and writes."""
    return boxed(examples.decoded), boxed(examples.tree), boxed(rows)


@kernel
def encode(table: Any, learning: Learning, boxes: Boxes, first: int, stop: int) -> int:
    """Make rows of the examples from `first` on, and return how many. The first always fits the rows."""
    source = boxes[0][0]
    tree = boxes[1][0]
    rows = boxes[2][0]
    end = 0
    for row in range(stop - first):
        before, example = source.heads[at(first + row)], source.heads[at(first + row + 1)]
        numbers = example.numbers_stop - before.numbers_stop + len(table.layout.implied)
        categories = example.categories_stop - before.categories_stop
        most = ENTRIES_PER_NUMBER * numbers + categories + len(table.layout.derived)
        if row and end + most > USUAL_ENTRIES:
            return row
        now = 0
        if learning is not None:
            if _needs_slots(table, most):
                return row
            table.counts[0].examples += 1
            now = table.counts[0].examples
        rows.stamp += 1
        met_mask = (1 << 64 - leading_zeros(MET_PER_ENTRY * (numbers + categories))) - 1
        context = Context(table, source, tree, rows, now, rows.stamp, met_mask)

        end = add_entry(rows, end, INTERCEPT, 1.0, BIAS)
        end = add_numbers(context, learning, before.numbers_stop, example.numbers_stop, end)
        end = add_categories(context, learning, before.categories_stop, example.categories_stop, end)
        end = add_derived(context, learning, end)
        for padding in range(LANES):
            add_entry(rows, end + padding, INTERCEPT, 0.0, BIAS)
        head = rows.heads[at(row + 1)]
        head.label = example.label
        head.weight = example.weight
        end = head.stop = (end + LANES - 1) & -LANES
        if learning is not None:
            take_survey(context, before, example)
    return stop - first


_encode_by_index, _encode_by_table, _encode_by_model = pinned(encode), pinned(encode), pinned(encode)


@inline
def _needs_slots(index: Index, new_columns: int) -> bool:
    columns = min(index.counts[0].columns + new_columns, index.max_columns)
    return bool(columns > len(index.slots) * MAX_LOAD)
