"""Finding the children of a Protobuf value.

Fields may come in any order and any number of times. So a message is first cut into pieces, which are
chained by field.
"""

from enum import IntEnum

import numpy as np

from logitd.compiled.jit import Array, Record, at, inline
from logitd.compiled.primitives import rarely
from logitd.outcomes import Outcome
from logitd.sources.kafka.records.varints import read_varint
from logitd.sources.kafka.schemas.plan import NO_NODE, Encoding, Kind, child_numbered
from logitd.sources.kafka.schemas.work import MOST_FIELDS, NONE, Level, Work


class WireType(IntEnum):
    """How a field's length is known. It is the lowest three bits of the field's tag."""

    VARINT = 0
    EIGHT_BYTES = 1
    COUNTED = 2
    START_GROUP = 3
    END_GROUP = 4
    FOUR_BYTES = 5


@inline
def begin(work: Work) -> None:
    """Make the whole message the one piece of the value that is read next."""
    work.piece_count = work.slot_count = 0
    work.first_piece = work.last_piece = _add_piece(work, work.position, work.end)


@inline
def enter(work: Work, nodes: Array, data: Array, node: Record, level: Level) -> None:
    work.position = work.end
    if node.kind == Kind.LIST or node.kind == Kind.MAP:
        level.next = work.first_piece
        return
    level.next = node.first_child
    level.slots = work.slot_count
    work.slot_count += node.children
    if work.slot_count > MOST_FIELDS:
        work.fault = Outcome.TOO_MANY_FEATURES.value
        return
    for slot in range(level.slots, work.slot_count):
        work.slots[at(slot)].node = NO_NODE
    piece = work.first_piece
    while piece != NONE and not work.fault:  # a message that was sent twice is the two merged
        _cut(work, nodes, data, node, level.slots, work.pieces[at(piece)])
        piece = NONE if piece == work.last_piece else work.pieces[at(piece)].next


@inline
def next_child(work: Work, nodes: Array, data: Array, node: Record, level: Level) -> int:
    """Its index, or NO_NODE after the last."""
    if node.kind == Kind.LIST or node.kind == Kind.MAP:
        return (
            int(np.int64(node.first_child))
            if _next_item(work, nodes[at(node.first_child)], level)
            else NO_NODE
        )
    while level.next < node.first_child + node.children:
        child = int(level.next)
        level.next += 1
        slot = work.slots[at(level.slots + nodes[at(child)].slot)]
        if slot.node == child:
            _select(work, slot.first, slot.last)
            return child
        if nodes[at(child)].has_default:
            work.first_piece = work.position = work.end = NONE
            return child
    return NO_NODE


@inline
def _next_item(work: Work, item: Record, level: Level) -> bool:
    """Whether there is one. A piece may hold any count of numbers."""
    is_number = Encoding.VARINT <= item.encoding <= Encoding.SIGNED
    while not (is_number and work.position < work.end):
        if level.next == NONE:
            return False
        _select(work, level.next, level.next)
        level.next = work.pieces[at(level.next)].next
        if not is_number:
            break
    return True


@inline
def _select(work: Work, first: int, last: int) -> None:
    """Of a plain value that was sent twice, the last counts."""
    work.first_piece, work.last_piece = first, last
    work.position, work.end = work.pieces[at(last)].start, work.pieces[at(last)].stop


@inline
def _cut(work: Work, nodes: Array, data: Array, message: Record, slots: int, whole: Record) -> None:
    """Chain each field of these bytes to its slot. One that the type does not declare is passed over."""
    position, end = whole.start, whole.stop
    while position < end and not work.fault:
        tag, start, stop, position = _read_field(data, position, end)
        child = child_numbered(nodes, message, tag >> 3)
        is_other_type = child != NO_NODE and not nodes[at(child)].wire_types >> (tag & 7) & 1
        if rarely(position > end or tag >> 3 <= 0 or is_other_type):
            work.fault = Outcome.MALFORMED.value
        elif rarely(work.piece_count == MOST_FIELDS):
            work.fault = Outcome.TOO_MANY_FEATURES.value
        elif child != NO_NODE:
            piece = _add_piece(work, start, stop)
            slot = work.slots[at(slots + nodes[at(child)].slot)]
            if slot.node == child:
                work.pieces[at(slot.last)].next = piece
            else:  # it replaces any other member of its oneof
                slot.node = child
                slot.first = piece
            slot.last = piece


@inline
def _add_piece(work: Work, start: int, stop: int) -> int:
    piece = work.pieces[at(work.piece_count)]
    piece.start, piece.stop, piece.next = start, stop, NONE
    work.piece_count += 1
    return int(work.piece_count - 1)


@inline
def _read_field(data: Array, position: int, end: int) -> tuple[int, int, int, int]:
    """Its tag, the span of what it holds, and the position after it, which is past `end` if it makes no sense."""
    tag, start, position = _read_tagged(data, position, end)
    stop = position
    open_groups = int(tag & 7 == WireType.START_GROUP) - int(tag & 7 == WireType.END_GROUP)
    while rarely(open_groups > 0) and position <= end:
        stop = position
        inner, _, position = _read_tagged(data, position, end)
        open_groups += int(inner & 7 == WireType.START_GROUP) - int(inner & 7 == WireType.END_GROUP)
    return tag, start, stop, end + 1 if open_groups else position


@inline
def _read_tagged(data: Array, position: int, end: int) -> tuple[int, int, int]:
    """A tag, and the span of what follows it. The tags around a group are followed by nothing."""
    tag, start = read_varint(data, position, end)
    wire_type = tag & 7
    if wire_type == WireType.COUNTED:
        size, start = read_varint(data, start, end)
        return tag, start, start + size if 0 <= size <= end else end + 1
    if wire_type == WireType.VARINT:
        return tag, start, read_varint(data, start, end)[1]
    size = 8 * (wire_type == WireType.EIGHT_BYTES) + 4 * (wire_type == WireType.FOUR_BYTES)
    return tag, start, start + size if wire_type <= WireType.FOUR_BYTES else end + 1
