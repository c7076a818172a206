"""Decoded examples, as flat arrays that are filled again and again."""

from typing import NamedTuple

import numpy as np

from logitd import limits
from logitd.compiled.arrays import reserved
from logitd.compiled.jit import Array, Record, at, inline
from logitd.compiled.primitives import WIDE_BLOCK

# A batch takes no further message once it holds this much. Its arrays have room for the largest one more.
FULL_EXAMPLES = 2**13
FULL_ENTRIES = 60_000
FULL_TEXT = 2_000_000
FULL_FIELDS = 2**16
FULL_PATHS = 2**22
LOOK_AHEAD = 32  # how far past its last entry a reader may peek, to prefetch
MOST_ENTRIES = FULL_ENTRIES + limits.FEATURES + LOOK_AHEAD + 2
MADE_TEXT = 2**24  # room for the digits that one message's numbers are written out as

HEAD = np.dtype([("label", "f8"), ("weight", "f8"), ("numbers_stop", "i8"), ("categories_stop", "i8")])

# One feature of one example. `start` and `stop` span a category's text; a crossed feature has a `partner`.
ENTRY = np.dtype(
    [("key", "u8"), ("value", "f8"), ("field", "i4"), ("partner", "i4"), ("start", "i4"), ("stop", "i4")]
)

# One path in the tree of fields seen so far, with all that the settings say about it.
FIELD = np.dtype(
    [
        ("key", "u8"),
        ("address", "u8"),  # its key in `field_index`
        ("charge", "i8"),  # what a visit takes of a message's allowance: see `fields.overdrawn`
        ("path_start", "i4"),
        ("name_start", "i4"),  # the name is the path less the root field and `features.`
        ("path_stop", "i4"),
        ("first_child", "i4"),  # this and the next are guesses, from the last message
        ("next_sibling", "i4"),
        ("spelling_length", "i4"),
        ("conditions", "u4"),  # this and the next two have a bit for each such setting that names the field
        ("cross_left", "u4"),
        ("cross_right", "u4"),
        ("role", "u1"),
        ("in_example", "?"),
        ("allowed", "?"),
        ("ignored", "?"),
        ("ordinary", "?"),  # learned, with no role, condition or type: one test then answers for all of those
        ("learned", "?"),
        ("sealed", "?"),  # nothing below it matters
        ("text", "?"),
        ("categorical", "?"),
    ],
    align=True,
)

# The arrays' fill levels, then what is known of the message being read.
TALLY = np.dtype(
    [
        *(
            (count, "i8")
            for count in ("examples", "numbers", "categories", "partners", "text", "fields", "paths")
        ),
        *((limit, "i8") for limit in ("number_limit", "category_limit", "text_limit")),
        ("label", "f8"),
        ("weight", "f8"),
        ("plain_weight", "f8"),
        ("conditions_met", "i8"),
        ("label_fault", "i8"),
        ("feature_fault", "i8"),
    ]
)

# An object or list that the JSON scanner is inside of.
LEVEL = np.dtype([("field", "i8"), ("position", "i8"), ("closer", "i8")])


class Examples(NamedTuple):
    """Example i is `heads[i + 1]`; its entries start where those of `heads[i]` stop."""

    tally: Array
    heads: Array
    numbers: Array
    categories: Array
    category_keys: Array  # theirs again, side by side: learning reads a quarter of the memory
    partners: Array  # the other halves of crossed features; 0 is nobody
    text: Array  # each message's bytes and a zero, then any text made for it
    fields: Array
    field_index: Array
    paths: Array
    spellings: Array  # for each field, how its key was last written
    levels: Array

    @property
    def size(self) -> int:
        return int(self.tally["examples"][0])


def new_examples(busy: bool = False) -> Examples:
    """Only the pages that get used take memory. A `busy` batch will be filled to the brim, again and again."""
    fields = FULL_FIELDS + limits.FEATURES + 4
    return Examples(
        tally=np.zeros(1, TALLY),
        heads=reserved(FULL_EXAMPLES + 1, HEAD),
        numbers=reserved(MOST_ENTRIES, ENTRY, busy),
        categories=reserved(MOST_ENTRIES, ENTRY, busy),
        category_keys=reserved(MOST_ENTRIES, np.uint64, busy),
        # Those kept barely outnumber their pairs (2 limits), and one more cross enlists up to 2 limits.
        partners=reserved(4 * MOST_ENTRIES, ENTRY),
        # After the message and its made text there is scratch room for a copy of its longest number.
        text=reserved(FULL_TEXT + 2 * limits.MESSAGE_BYTES + MADE_TEXT + 1024, np.uint8, busy),
        fields=reserved(fields, FIELD),
        field_index=reserved(1 << fields.bit_length(), np.int32),
        paths=reserved(FULL_PATHS + limits.PATH_BYTES + 1024, np.uint8),
        spellings=reserved(fields * WIDE_BLOCK, np.uint8),
        levels=reserved(limits.NESTING + 1, LEVEL),
    )


@inline
def name_length(out: Examples, entry: Record) -> int:
    """The bytes of a feature's name, with one between each two of its pieces."""
    partner = 1 + _own_length(out, out.partners[at(entry.partner)]) if entry.partner else 0
    return _own_length(out, entry) + partner


@inline
def _own_length(out: Examples, entry: Record) -> int:
    field = out.fields[at(entry.field)]
    return int(field.path_stop - field.name_start + entry.stop - entry.start + (entry.stop > entry.start))
