"""The tree of fields. Settings are matched against a path once, when it is first seen.

The tree is only a memo: it is emptied when full, and no result depends on what it holds.
"""

import numpy as np

from logitd import limits
from logitd.compiled.jit import Record, at, inline, subroutine
from logitd.compiled.primitives import WIDE_BLOCK, copy_bytes, rarely
from logitd.decode.examples import Examples
from logitd.decode.keys import NO_KEY, Key, joined, key_of
from logitd.decode.numbers import write_integer
from logitd.decode.patterns import Patterns, Use, matches, may_match_longer

NOWHERE = 0  # stands for everything below a sealed field
TOP = 1  # the message itself
NO_ROOM = -1
UNSPELLED = WIDE_BLOCK + 1
DOT = ord(".")
ALLOWANCE = limits.FEATURES + (limits.PATH_BYTES << 32)
_SIGNS = 2**31 - 2**63


@subroutine
def plant_tree(out: Examples, patterns: Patterns) -> None:
    tally = out.tally[0]
    for slot in range(len(out.field_index) if tally.fields else 0):
        out.field_index[slot] = 0
    tally.fields, tally.paths = 2, 0
    nowhere, top = out.fields[NOWHERE], out.fields[TOP]
    nowhere.sealed = True
    nowhere.spelling_length = top.spelling_length = UNSPELLED
    top.first_child = NOWHERE
    top.key = key_of(NO_KEY, out.paths, 0, 0)
    top.allowed = not patterns.has_allow_list
    top.in_example = not patterns.has_root
    _apply_names(out, patterns, top)
    top.learned = top.in_example and top.allowed and not top.ignored
    top.charge = 1


@inline
def named_child(out: Examples, patterns: Patterns, parent: int, start: int, stop: int) -> int:
    """The field below `parent` whose key is this span of the text."""
    if out.fields[at(parent)].sealed:
        return NOWHERE
    address = key_of(joined(parent, 0), out.text, start, stop)
    slot = _slot(out, address)
    known: int = out.field_index[at(slot)]
    return _add_child(out, patterns, parent, start, stop, address, slot) if rarely(not known) else known


@inline
def numbered_child(out: Examples, patterns: Patterns, parent: int, position: int) -> int:
    if out.fields[at(parent)].sealed:
        return NOWHERE
    address = joined(parent, position + 1)
    slot = _slot(out, address)
    known: int = out.field_index[at(slot)]
    if rarely(not known):
        start = out.tally[0].text
        known = _add_child(
            out, patterns, parent, start, write_integer(out.text, start, position), address, slot
        )
    return known


@inline
def _slot(out: Examples, address: Key) -> int:
    last = len(out.field_index) - 1
    slot = int(np.int64(address >> np.uint64(32))) & last
    while out.field_index[at(slot)] and out.fields[at(out.field_index[at(slot)])].address != address:
        slot = (slot + 1) & last
    return slot


@subroutine
def _add_child(
    out: Examples, patterns: Patterns, parent_id: int, start: int, stop: int, address: Key, slot: int
) -> int:
    tally, parent = out.tally[0], out.fields[parent_id]
    inherited = parent.path_stop - parent.path_start
    if tally.paths + inherited + stop - start > len(out.paths) - WIDE_BLOCK:
        return NO_ROOM
    child_id: int = tally.fields
    out.fields[child_id] = parent
    child = out.fields[child_id]
    child.address, child.path_start = address, tally.paths
    child.first_child = child.next_sibling = NOWHERE
    child.spelling_length = UNSPELLED

    copy_bytes(out.paths, child.path_start, out.paths, parent.path_start, inherited)
    out.paths[child.path_start + inherited] = DOT
    own = child.path_start + inherited + (parent_id != TOP)
    copy_bytes(out.paths, own, out.text, start, stop - start)
    child.path_stop = own + stop - start
    names_restart = parent_id == TOP or parent.role == Use.ROOT or parent.role == Use.FEATURES
    child.name_start = own if names_restart else child.path_start + parent.name_start - parent.path_start

    _apply_settings(out, patterns, child)
    child.key = key_of(NO_KEY, out.paths, child.name_start, child.path_stop)
    child.charge = 1 + ((child.path_stop - child.path_start) << 32)
    out.field_index[slot] = child_id
    tally.fields, tally.paths = child_id + 1, child.path_stop
    return child_id


@inline
def _apply_settings(out: Examples, patterns: Patterns, field: Record) -> None:
    """`field` comes with its parent's marks, and keeps all but the role and conditions."""
    field.role, field.conditions = Use.NOTHING.value, 0
    wanted_below = False
    for index in range(len(patterns.of_paths)):
        pattern = patterns.of_paths[index]
        if pattern.use == Use.ROOT and field.in_example:  # a wildcard would match all that is below, too
            continue
        if matches(patterns.text, pattern, out.paths, field.path_start, field.path_stop):
            _mark(field, pattern)
        wanted_below |= may_match_longer(patterns.text, pattern, out.paths, field.path_start, field.path_stop)

    opens_example = field.role == Use.FEATURES or field.role == Use.ROOT
    if opens_example:
        field.name_start, field.in_example = field.path_stop, True
    allowed_below = _apply_names(out, patterns, field)
    field.ignored |= field.role == Use.LABEL or field.role == Use.WEIGHT
    may_learn = field.in_example and not field.ignored
    field.learned = may_learn and field.allowed
    field.ordinary = field.learned and not (field.role or field.conditions or field.text or field.categorical)
    field.sealed = not (field.learned or wanted_below or opens_example or (may_learn and allowed_below))


@subroutine
def _apply_names(out: Examples, patterns: Patterns, field: Record) -> bool:
    """Returns whether --fields may name something below it."""
    allowed_below = False
    for index in range(len(patterns.of_names) if field.in_example else 0):
        pattern, start, stop = patterns.of_names[index], field.name_start, field.path_stop
        if matches(patterns.text, pattern, out.paths, start, stop):
            _mark(field, pattern)
        if pattern.use == Use.ALLOW:
            allowed_below |= may_match_longer(patterns.text, pattern, out.paths, start, stop)
    return allowed_below


@inline
def _mark(field: Record, pattern: Record) -> None:
    use = pattern.use
    if use < Use.CONDITION:
        field.role = use
    field.conditions |= pattern.bit if use == Use.CONDITION else 0
    field.cross_left |= pattern.bit if use == Use.CROSS_LEFT else 0
    field.cross_right |= pattern.bit if use == Use.CROSS_RIGHT else 0
    field.allowed |= use == Use.ALLOW
    field.ignored |= use == Use.IGNORE
    field.text |= use == Use.TEXT
    field.categorical |= use == Use.CATEGORICAL


@inline
def overdrawn(allowance: int) -> bool:
    """An allowance holds the fields left to visit in its low half, and their paths' bytes in its high half."""
    return allowance & _SIGNS != 0
