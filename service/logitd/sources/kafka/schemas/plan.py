"""A plan says how the values of a schema lie in a message, and how each is written as JSON."""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from logitd.compiled.jit import Array, Record, at, inline

NO_NODE = -1


class Encoding(IntEnum):
    """How a plain value lies in a message."""

    NOTHING = 0
    VARINT = 1
    ZIGZAG = 2
    UNSIGNED = 3  # `size` bytes, little-endian, as is the next
    SIGNED = 4
    FIXED_BYTES = 5  # `size` of them
    COUNTED_BYTES = 6  # after their count as a zigzag
    REMAINING_BYTES = 7  # all that its Protobuf field holds


class Kind(IntEnum):
    """What a value is written as."""

    NULL = 0
    BOOLEAN = 1
    INTEGER = 2
    UNSIGNED = 3
    DOUBLE = 4
    FLOAT = 5  # with the fewest digits that tell it from other float32s
    WIDENED_FLOAT = 6  # as the double that equals it
    STRING = 7
    HEX = 8
    BASE64 = 9
    ENUM = 10  # as the `key` of the child with its number
    OPEN_ENUM = 11  # the same, but a number with no name stays a number
    DECIMAL = 12  # with `scale` digits after the point, as have the next two
    INSTANT = 13
    TIME_OF_DAY = 14
    DATE = 15
    # The parts of a compound value, which is written once all are read.
    MAIN_PART = 16
    SECOND_PART = 17
    UNUSED_PART = 18
    # From here on they have children. The first three are compound values.
    TIMESTAMP = 19  # seconds and nanoseconds, as is the next
    DURATION = 20
    SCALED_DECIMAL = 21  # bytes and a scale
    UNION = 22  # one of its children
    BARE = 23  # its children with nothing around them: a wrapper, or a map's key and value
    LIST = 24  # its one child again and again, as is the next
    MAP = 25
    OBJECT = 26


@dataclass
class Node:
    """One use of a type. All uses share its list of children, so a type may hold itself."""

    kind: Kind
    encoding: Encoding = Encoding.NOTHING
    children: list["Node"] = field(default_factory=list)
    key: bytes = b""  # the text before its value
    size: int = 0
    scale: int = 0
    is_map_key: bool = False
    number: int = 0  # of an enum's symbol, or a Protobuf field
    # The rest is for Protobuf fields.
    wire_types: int = 0  # a bit for each that it may come in
    slot: int = 0  # its place among its siblings, or that of the first of its oneof
    has_default: bool = False  # it is written even if it was not sent


_COPIED = ("kind", "encoding", "size", "scale", "is_map_key", "number", "wire_types", "slot", "has_default")
# Siblings lie side by side. The nth one's `by_number` is the place of the one with the nth lowest number.
NODE = np.dtype(
    [(name, "i4") for name in (*_COPIED, "first_child", "children", "by_number", "key", "key_size")]
)


class Plan:
    """The nodes of any number of schemas, as kernels take them."""

    def __init__(self) -> None:
        self.nodes: Array = np.zeros(0, NODE)
        self.keys: Array = np.zeros(0, np.uint8)

    def add(self, root: Node) -> int:
        """Returns the root's index."""
        base = len(self.nodes)
        keys = bytearray(self.keys.data)
        found = [(root, 0)]
        first_children: dict[int, int] = {}
        rows = []
        for node, by_number in found:  # it grows
            children = node.children
            if id(children) not in first_children:
                first_children[id(children)] = base + len(found)
                order = np.argsort([child.number for child in children], kind="stable").tolist()
                found += zip(children, order, strict=True)
            links = first_children[id(children)], len(children), by_number, len(keys), len(node.key)
            rows.append((*(getattr(node, name) for name in _COPIED), *links))
            keys += node.key
        self.nodes = np.concatenate([self.nodes, np.array(rows, NODE)])
        self.keys = np.frombuffer(keys, np.uint8)
        return base


@inline
def child_numbered(nodes: Array, parent: Record, number: int) -> int:
    """The index of the child with this number, or NO_NODE."""
    first = parent.first_child
    # Most are numbered in their order.
    guess = number - nodes[at(first)].number if parent.children else -1
    if 0 <= guess < parent.children and nodes[at(first + guess)].number == number:
        return int(first + guess)
    low, high = 0, int(np.int64(parent.children))
    while low < high:
        middle = (low + high) // 2
        child = first + nodes[at(first + middle)].by_number
        if nodes[at(child)].number == number:
            return int(child)
        low, high = (middle + 1, high) if nodes[at(child)].number < number else (low, middle)
    return NO_NODE
