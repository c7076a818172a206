"""The state of the kernels that write Avro and Protobuf as JSON."""

import numpy as np

from logitd import limits
from logitd.compiled.jit import Record

Work = Record
Level = Record

FULL_TEXT = 4 * 2**20  # a run takes no further message once its JSON is this long
FLOAT_BYTES = 16  # what a float counts for in a length, while its digits are still to be written
MOST_LEVELS = 4 * limits.NESTING  # unions, wrappers and a map's entries take a level here, and none in JSON
MOST_FIELDS = 2**22  # of one Protobuf message: those that it holds, and those that its types declare
NONE = -1
# A length is checked after each value, which may be a long key and a string of nothing but escapes.
_TEXT_ROOM = FULL_TEXT + 8 * limits.MESSAGE_BYTES + 1024
_FLOAT_ROOM = (FULL_TEXT + limits.MESSAGE_BYTES) // FLOAT_BYTES + 2


def _integers(*names: str) -> list[tuple[str, str]]:
    return [(name, "i8") for name in names]


# A plain value, as it was read: its number, or the span of its bytes.
_VALUE = np.dtype(_integers("bits", "start", "stop"))
# A value with children that is being read. `next` is its next child, or its next piece if it is a Protobuf list.
_LEVEL = np.dtype(_integers("node", "text_start", "next", "remaining", "slots"))
# Each time that a Protobuf field was sent: the span of what it held, and the next piece of the same field.
_PIECE = np.dtype([(name, "i8") for name in ("start", "stop", "next")])
# What was sent of a Protobuf field or oneof: by which node, and its first and last piece.
_SLOT = np.dtype([(name, "i4") for name in ("node", "first", "last")])
FLOAT = np.dtype([("value", "f8"), ("place", "i4"), ("is_single", "?")], align=True)

WORK = np.dtype(
    [
        *_integers("position", "end"),  # in the input; the first lies past the second after an overrun
        *_integers("fault", "written", "float_count", "piece_count", "slot_count"),
        *_integers("first_piece", "last_piece"),  # of the Protobuf value that is read next
        ("value", _VALUE),
        ("main_part", _VALUE),
        ("second_part", "i8"),
        ("levels", _LEVEL, (MOST_LEVELS,)),
        ("pieces", _PIECE, (MOST_FIELDS,)),
        ("slots", _SLOT, (MOST_FIELDS,)),
        ("floats", FLOAT, (_FLOAT_ROOM,)),  # orjson spells them afterwards, all at once
        ("text", "u1", (_TEXT_ROOM,)),
    ]
)
