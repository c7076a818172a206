"""Finding a field in the tree. Settings are matched against a path once, when it is first seen."""

import numpy as np

from logitd import limits
from logitd.compiled.jit import Array, Record, at, inline, outline
from logitd.compiled.primitives import WIDE_BLOCK, copy_bytes, copy_record, rarely
from logitd.decode.examples import Decoded
from logitd.decode.keys import NO_KEY, Key, joined, key_of
from logitd.decode.numbers import NINE, ZERO, write_integer
from logitd.decode.patterns import Patterns, Use, matches, may_match_longer
from logitd.decode.tree import FULL_FIELDS, FULL_PATHS, IGNORED, TOP, Field, Tree

NO_ROOM = -1
DOT = ord(".")
FIELD_BUDGET = limits.FEATURES + (limits.PATH_BYTES << 32)
_SIGNS = 2**31 - 2**63


@inline
def init_tree(tree: Tree, patterns: Patterns) -> None:
    """Give a new tree its two fixed fields, `IGNORED` and `TOP`."""
    tree.size = TOP + 1
    top = tree.fields[TOP]
    tree.fields[IGNORED].pruned = True
    top.number = TOP
    top.key = key_of(NO_KEY, tree.paths, 0, 0)
    top.cost = 1
    top.allowed = not patterns.has_allow_list
    top.in_example = not patterns.has_root
    top.enriched = patterns.enriched
    _apply_names(tree, patterns, top)
    _derive_flags(top)


@inline
def named_child(tree: Tree, patterns: Patterns, parent: int, text: Array, start: int, stop: int) -> int:
    """The field below `parent` whose key is this span of the text."""
    if tree.fields[at(parent)].pruned:
        return IGNORED
    address = address_of(tree, parent, text, start, stop)
    tree.look_ups += 1
    known: int = tree.index[at(_slot(tree, address))]
    return _add_child(tree, patterns, parent, text[start:stop], address) if rarely(not known) else known


@inline
def numbered_child(out: Decoded, tree: Tree, patterns: Patterns, parent: int, position: int) -> int:
    """The field below `parent` whose key is a position, as in a list."""
    if tree.fields[at(parent)].pruned:
        return IGNORED
    address = joined(parent, position + 1)
    known: int = tree.index[at(_slot(tree, address))]
    if rarely(not known):
        digits = out.text[out.counts.text : write_integer(out.text, out.counts.text, position)]
        known = _add_child(tree, patterns, parent, digits, address)
    return known


@inline
def item_field(
    out: Decoded,
    tree: Tree,
    patterns: Patterns,
    parent: int,
    position: int,
    is_word: bool,
    is_container: bool,
) -> int:
    """The field of a list's item. Tags belong to the list's own field, and the rest to their positions'."""
    record = tree.fields[at(parent)]
    is_tag = is_word or ((record.categorical or record.text) and not is_container)
    if not is_tag:
        return numbered_child(out, tree, patterns, parent, position)
    return parent if record.learned or record.conditions else IGNORED


@inline
def address_of(tree: Tree, parent: int, text: Array, start: int, stop: int) -> Key:
    """The hash by which the tree's index knows the child of `parent` with this key."""
    return key_of(tree.fields[at(parent)].address, text, start, stop)


@inline
def home(tree: Tree, address: Key) -> int:
    """The slot of the tree's index at which probing for an address starts."""
    return int(np.int64(address >> np.uint64(32))) & (len(tree.index) - 1)


@inline
def _slot(tree: Tree, address: Key) -> int:
    slot = home(tree, address)
    while rarely(tree.index[at(slot)] and tree.fields[at(tree.index[at(slot)])].address != address):
        slot = (slot + 1) & (len(tree.index) - 1)
    return slot


@outline
def _add_child(tree: Tree, patterns: Patterns, parent_number: int, key: Array, address: Key) -> int:
    parent = tree.fields[at(parent_number)]
    paths = tree.paths
    inherited = parent.path_stop - parent.path_start
    if tree.paths_stop + inherited + len(key) > len(paths) - WIDE_BLOCK:
        return NO_ROOM
    copy_record(tree.fields, tree.size, tree.fields, parent_number)
    child = tree.fields[at(tree.size)]
    child.number = tree.size
    child.address = address
    child.path_start = tree.paths_stop

    copy_bytes(paths, child.path_start, paths, parent.path_start, inherited)
    paths[at(child.path_start + inherited)] = DOT
    own = child.path_start + inherited + (parent_number != TOP)
    copy_bytes(paths, own, key, 0, len(key))
    child.path_stop = own + len(key)
    names_restart = parent_number == TOP or parent.role == Use.ROOT or parent.role == Use.FEATURES
    child.name_start = own if names_restart else child.path_start + parent.name_start - parent.path_start

    _apply_settings(tree, patterns, child)
    is_inferred = child.enriched and child.learned and not (child.text or child.categorical)
    child.is_coordinate = is_inferred and _ends_in_index(paths, child.name_start, child.path_stop)
    child.key = key_of(NO_KEY, paths, child.name_start, child.path_stop)
    child.cost = 1 + ((child.path_stop - child.path_start) << 32)
    tree.index[at(_slot(tree, address))] = child.number
    tree.size += 1
    tree.paths_stop = child.path_stop
    tree.newest_parent = parent_number
    tree.longest_path = max(tree.longest_path, child.path_stop - child.path_start)
    tree.is_full = tree.size > FULL_FIELDS or tree.paths_stop > FULL_PATHS
    return int(child.number)


@inline
def _ends_in_index(paths: Array, start: int, stop: int) -> bool:
    """Whether the last part of this dotted name is all digits."""
    first = stop
    while first > start and ZERO <= paths[at(first - 1)] <= NINE:
        first -= 1
    return first < stop and (first == start or paths[at(first - 1)] == DOT)


@inline
def _apply_settings(tree: Tree, patterns: Patterns, field: Field) -> None:
    """Set a new field's flags. It comes with its parent's, and keeps all but the role and conditions."""
    field.role = Use.NOTHING.value
    field.conditions = 0
    wanted_below = False
    for index in range(len(patterns.of_paths)):
        pattern = patterns.of_paths[index]
        if pattern.use == Use.ROOT and field.in_example:  # a wildcard would match all that is below, too
            continue
        if matches(patterns.text, pattern, tree.paths, field.path_start, field.path_stop):
            _mark(field, patterns, pattern)
        wanted_below |= may_match_longer(
            patterns.text, pattern, tree.paths, field.path_start, field.path_stop
        )

    opens_example = field.role == Use.FEATURES or field.role == Use.ROOT
    if opens_example:
        field.name_start = field.path_stop
        field.in_example = True
    allowed_below = _apply_names(tree, patterns, field)
    field.ignored |= field.role == Use.LABEL or field.role == Use.WEIGHT
    _derive_flags(field)
    may_learn = field.in_example and not field.ignored
    field.pruned = not (field.learned or wanted_below or opens_example or (may_learn and allowed_below))


@inline
def _derive_flags(field: Field) -> None:
    field.learned = field.in_example and field.allowed and not field.ignored
    field.special = field.role != Use.NOTHING or field.conditions != 0
    field.ordinary = field.learned and not (field.special or field.text or field.categorical)


@inline
def _apply_names(tree: Tree, patterns: Patterns, field: Field) -> bool:
    """Apply the patterns of names, and return whether --fields may name something below the field."""
    allowed_below = False
    for index in range(len(patterns.of_names) if field.in_example else 0):
        pattern = patterns.of_names[index]
        start = field.name_start
        stop = field.path_stop
        if matches(patterns.text, pattern, tree.paths, start, stop):
            _mark(field, patterns, pattern)
        if pattern.use == Use.ALLOW:
            allowed_below |= may_match_longer(patterns.text, pattern, tree.paths, start, stop)
    return allowed_below


@inline
def _mark(field: Field, patterns: Patterns, pattern: Record) -> None:
    patterns.matched[at(pattern.name)] = True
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
def over_budget(budget: int) -> bool:
    """Whether a message has used up its fields (the budget's low half) or path bytes (its high half)."""
    return budget & _SIGNS != 0
