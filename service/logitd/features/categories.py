"""The entries that an example's categories give, and those of the derived terms."""

import math

from logitd.compiled.jit import Record, at, inline
from logitd.compiled.primitives import prefetch, rarely
from logitd.decode.examples import LOOK_AHEAD
from logitd.decode.keys import NO_KEY, Key, joined
from logitd.features.admission import admit_category, admit_derived, may_admit
from logitd.features.cells import Cut, cell_of
from logitd.features.context import Context, Learning, add_entry, field_key, slot_of, target_once
from logitd.features.slots import EMPTY, prefetch_slots
from logitd.features.terms import Part, group_of, term_of


@inline
def add_categories(context: Context, learning: Learning, start: int, stop: int, end: int) -> int:
    """Add the source's categories from `start` to `stop`, and return where the row ends."""
    categories = context.source.categories
    for entry in range(start, stop):
        prefetch_slots(context.table.slots, categories.keys[at(entry + LOOK_AHEAD)])
        prefetch(categories.names, entry + LOOK_AHEAD)
        key = categories.keys[at(entry)]
        name = categories.names[at(entry)]
        term = term_of(context.table.layout, field_key(context, name))
        slot = slot_of(context, learning, key)
        if learning is not None:  # noqa: SIM102
            if not rarely(name.retired) and rarely(may_admit(context, term, slot)):
                admit_category(context, key, slot, name)
        _hold(context, term, key, slot.target)
        column = target_once(context, learning, key, slot)
        if not rarely(column == EMPTY):
            end = add_entry(context.rows, end, column, 1.0, group_of(term, Part.CATEGORIES.value))
    return end


@inline
def _hold(context: Context, term: int, key: Key, column: int) -> None:
    """Note the field's category for the derived terms, or that it has several."""
    held = context.rows.held[at(term)]
    is_another = (held.category_stamp == context.stamp) & (held.category != key)
    held.category_stamp = context.stamp
    held.category = NO_KEY if is_another else key
    held.category_column = column


@inline
def add_derived(context: Context, learning: Learning, end: int) -> int:
    """Add a feature for each derived term whose fields the example has, and return where the row ends."""
    layout = context.table.layout
    keys = context.rows.derived_keys
    for place, term in enumerate(layout.derived):
        keys[at(place)] = derived_key(context, layout.terms[at(term)])
        prefetch_slots(context.table.slots, keys[at(place)])
    for place, term in enumerate(layout.derived):
        key = keys[at(place)]
        if key == NO_KEY:
            continue
        slot = slot_of(context, learning, key)
        if learning is not None:
            if rarely(may_admit(context, term, slot)):
                admit_derived(context, key, slot, layout.terms[at(term)])
            slot.last_seen = context.now
        if not rarely(slot.target == EMPTY):
            end = add_entry(context.rows, end, slot.target, 1.0, group_of(term, Part.CATEGORIES.value))
    return end


@inline
def derived_key(context: Context, term: Record) -> Key:
    """The key of the example's cell; NO_KEY if one of the term's fields is missing, or has several categories."""
    key = term.key
    for side in range(term.sides):
        held = context.rows.held[term.fields[side]]
        if term.cuts[side] == Cut.CATEGORY:
            if held.category_stamp != context.stamp or held.category == NO_KEY:
                return NO_KEY
            key = joined(key, held.category)
        else:
            if held.number_stamp != context.stamp or math.isnan(held.number):
                return NO_KEY
            key = joined(key, cell_of(term.cuts[side], term.levels[side], held.number))
    return key
