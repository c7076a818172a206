"""What encoding one example works with, and the steps that all kinds of feature share."""

from typing import Any, Literal, NamedTuple

import numpy as np

from logitd.compiled.jit import Record, at, inline
from logitd.compiled.primitives import rarely
from logitd.decode.examples import Decoded
from logitd.decode.keys import Key, joined
from logitd.decode.tree import Tree
from logitd.features.rows import Rows
from logitd.features.slots import EMPTY, find, home, move_to_home

# True while learning. It is None rather than False otherwise, since numba then drops the branches that write
# to the table before it types them. It does so only where `learning is not None` stands alone.
Learning = Literal[True] | None


class Context(NamedTuple):
    """One example on its way into a row."""

    table: Any  # an Index while learning, and otherwise a Lookup
    source: Decoded
    tree: Tree
    rows: Rows
    now: int  # the example's number, while learning
    stamp: int  # it marks what this example has left in the rows' scratch space
    met_mask: int


@inline
def slot_of(context: Context, learning: Learning, key: Key) -> Record:
    """The key's slot, or the empty one where it belongs."""
    slots = context.table.slots
    place = home(slots, key)
    if rarely(slots[at(place)].key != key):
        place = find(slots, key)
        if learning is not None:  # noqa: SIM102
            if slots[at(place)].target != EMPTY:
                place = move_to_home(slots, place)
    return slots[at(place)]


@inline
def target_once(context: Context, learning: Learning, key: Key, slot: Record) -> int:
    """The slot's target, or EMPTY for a feature that this example has given already."""
    if learning is not None:
        repeated = slot.last_seen == np.uint32(context.now)
        slot.last_seen = context.now
    else:
        repeated = meet(context, key)
    return EMPTY if rarely(repeated) else int(slot.target)


@inline
def meet(context: Context, key: Key) -> bool:
    """Add the key to the example's set, and return whether it was there. Earlier examples' keys count as gone."""
    met = context.rows.met
    place = np.int64(key) & context.met_mask
    while rarely(met[at(place)].stamp == context.stamp):
        if met[at(place)].key == key:
            return True
        place = (place + 1) & context.met_mask
    met[at(place)].key = key
    met[at(place)].stamp = context.stamp
    return False


@inline
def field_key(context: Context, name: Record) -> Key:
    """The key of a category's field. All the categories of two crossed fields share one."""
    key = context.tree.fields[at(name.field)].key
    if rarely(name.partner != 0):
        partner = context.source.partners.names[at(name.partner)]
        return joined(key, context.tree.fields[at(partner.field)].key)
    return key


@inline
def add_entry(rows: Rows, end: int, column: int, value: float, group: int) -> int:
    """Append to the row that ends here, and return where it ends now."""
    rows.columns[at(end)] = column
    rows.values[at(end)] = value
    rows.groups[at(end)] = group
    return end + 1
