"""Decoded examples, as flat arrays that are filled again and again."""

import numpy as np

from logitd import limits
from logitd.compiled.arrays import boxed, quick_fields, reserved_record
from logitd.compiled.jit import Array, Record, at, inline
from logitd.decode.tree import Tree, new_tree

Decoded = Record
Entries = Record

# A batch takes no further message once it holds this much. Its arrays have room for the largest one more.
FULL_EXAMPLES = 2**13
FULL_ENTRIES = 60_000
FULL_TEXT = 2_000_000
LOOK_AHEAD = 64  # how far past its last entry a reader may peek, to prefetch
MOST_ENTRIES = FULL_ENTRIES + limits.FEATURES + LOOK_AHEAD
MADE_TEXT = 2**24  # room for the digits that one message's numbers are written out as
# A message is judged at its end. By then it may have a full share of words, and of other features too.
_ROOM = MOST_ENTRIES + limits.FEATURES

HEAD = np.dtype([("label", "f8"), ("weight", "f8"), ("numbers_stop", "i8"), ("categories_stop", "i8")])

NAME = np.dtype(
    [
        ("field", "i4"),
        ("partner", "i4"),  # of a crossed feature
        ("start", "i4"),  # this and the next span a category's text
        ("stop", "i4"),
        ("sparse", "?"),  # a vector's coordinate: zero may be left out, so a missing value is given as NaN
        ("retired", "?"),  # a category that is looked up, since format 1 had it, but never admitted
    ],
    align=True,
)

# Features of one kind, with an entry for each time that an example has one. Categories leave `values` unused.
_ENTRIES = np.dtype([("keys", "u8", (_ROOM,)), ("values", "f8", (_ROOM,)), ("names", NAME, (_ROOM,))])

# How full the arrays are, and how full the message being read may make them.
_COUNTS = np.dtype(
    [
        *((count, "i8") for count in ("examples", "numbers", "categories", "partners", "text")),
        *((limit, "i8") for limit in ("number_limit", "category_limit", "text_limit")),
    ]
)

# What is known so far of the message being read.
_MESSAGE = np.dtype(
    [
        ("label", "f8"),
        ("id", "u8"),
        ("weight", "f8"),
        ("plain_weight", "f8"),
        ("conditions_met", "i8"),
        ("label_fault", "i8"),
        ("feature_fault", "i8"),
    ]
)

# An object or list that a scanner is inside of. JSON needs its `closer`, and a table the rest.
_LEVEL = np.dtype([(name, "i8") for name in ("field", "position", "closer", "kind", "node", "index", "size")])

# All in one record, so that a kernel reaches any of it from one register, and hands it on for nothing.
_DECODED = np.dtype(
    [
        ("counts", _COUNTS),
        ("message", _MESSAGE),
        ("levels", _LEVEL, (limits.NESTING + 1,)),
        ("heads", HEAD, (FULL_EXAMPLES + 1,)),
        ("ids", "u8", (FULL_EXAMPLES,)),
        ("numbers", _ENTRIES),
        ("categories", _ENTRIES),
        ("partners", _ENTRIES),  # the features that crossed ones are made of; 0 is nobody
        ("lefts", "i4", (_ROOM,)),  # the partners on the left of one cross
        ("rights", "i4", (_ROOM,)),  # and on its right
        # Each message's bytes and a zero, then any text made for it, then room to copy its longest number.
        ("text", "u1", (FULL_TEXT + 2 * limits.MESSAGE_BYTES + MADE_TEXT + 1024,)),
    ]
)


class Examples:
    """A reusable buffer of examples. Example i is `heads[i + 1]`; its entries follow those of `heads[i]`."""

    def __init__(self) -> None:
        self.decoded: Decoded = reserved_record(_DECODED)
        self.tree: Tree = _NO_FIELDS  # the one that its entries' names point into
        self.counts: Record = self.decoded["counts"]
        self.heads: Array = self.decoded["heads"]
        self._quick_counts = quick_fields(boxed(self.decoded)["counts"])

    @property
    def size(self) -> int:
        return int(self._quick_counts["examples"][0])

    @property
    def entries(self) -> tuple[int, int]:
        """How many numbers, and how many categories, all the examples have."""
        return self._quick_counts["numbers"][0], self._quick_counts["categories"][0]

    @property
    def fullness(self) -> float:
        """From 0 to about 1, where it takes no further message."""
        examples, *entries, text = self.counts.item()[:5]
        return float(max(examples / FULL_EXAMPLES, max(entries) / FULL_ENTRIES, text / FULL_TEXT))

    @property
    def labels(self) -> Array:
        return self.heads["label"][1 : self.size + 1]

    @property
    def ids(self) -> Array:
        """For a join: the key of each example's value in the join field."""
        ids: Array = self.decoded["ids"][: self.size]
        return ids


_NO_FIELDS = new_tree()


@inline
def name_length(decoded: Decoded, tree: Tree, name: Record) -> int:
    """The bytes of a feature's name, with one between each two of its pieces."""
    partner = 1 + _own_length(tree, decoded.partners.names[at(name.partner)]) if name.partner else 0
    return _own_length(tree, name) + partner


@inline
def _own_length(tree: Tree, name: Record) -> int:
    field = tree.fields[at(name.field)]
    return int(field.path_stop - field.name_start + name.stop - name.start + (name.stop > name.start))
