"""The layout of the tree of fields: a memo of the paths seen so far, and of what the settings say about each.

No result depends on what it holds, so a full one is simply replaced.
"""

import numpy as np

from logitd import limits
from logitd.compiled.arrays import reserved_record
from logitd.compiled.jit import Record
from logitd.compiled.primitives import WIDE_BLOCK

Tree = Record
Field = Record

# A tree takes no further message once it holds more than this. It has room for the largest one more.
FULL_FIELDS = 2**16
FULL_PATHS = 2**22
_MOST_FIELDS = FULL_FIELDS + limits.FEATURES + 8

IGNORED = 0  # stands for everything below a pruned field
TOP = 1  # the message itself

# It fills one cache line.
FIELD = np.dtype(
    [
        ("key", "u8"),
        ("address", "u8"),  # its key in the tree's index
        ("cost", "i8"),  # what a visit takes of a message's budget: see `fields.over_budget`
        ("number", "i4"),  # its place in the tree
        ("path_start", "i4"),
        ("name_start", "i4"),  # the name is the path less the root field and `features.`
        ("path_stop", "i4"),
        # Bit masks of the --where and --cross entries that name the field.
        ("conditions", "u4"),
        ("cross_left", "u4"),
        ("cross_right", "u4"),
        ("role", "u1"),
        ("in_example", "?"),
        ("allowed", "?"),
        ("ignored", "?"),
        ("learned", "?"),
        ("special", "?"),  # it has a role or a condition
        ("ordinary", "?"),  # learned, not special and of no set type: one test answers for all of those
        ("pruned", "?"),  # nothing below it matters
        ("text", "?"),
        ("categorical", "?"),
        ("enriched", "?"),  # ids, booleans, times and coordinates are recognised, as without --textbook
        ("is_coordinate", "?"),  # of a vector: the last part of its name is a number
    ],
    align=True,
)

# The JSON that last came at some place, up to the next value, and the field of that value.
GUESS = np.dtype([("spelling", "u1", (WIDE_BLOCK,)), ("length", "i4"), ("field", "i4")])

_TREE = np.dtype(
    [
        ("fields", FIELD, (_MOST_FIELDS,)),
        ("after", GUESS, (_MOST_FIELDS,)),  # each field's value
        ("inside", GUESS, (_MOST_FIELDS,)),  # each field's opening brace
        ("index", "i4", (1 << _MOST_FIELDS.bit_length(),)),
        ("size", "i8"),
        ("paths_stop", "i8"),
        ("longest_path", "i8"),
        ("is_full", "i8"),  # stored, since Python asks before each decoding and reads fields slowly
        # The state of `prefetching`.
        ("look_ups", "i8"),
        ("newest_parent", "i8"),
        ("prefetched", "i4", (2**11,)),
        # The text of every path.
        ("paths", "u1", (FULL_PATHS + limits.PATH_BYTES + 1024,)),
    ]
)


def new_tree() -> Tree:
    """An empty tree. A field's path never changes, so other threads may read it while one adds fields."""
    return reserved_record(_TREE)
