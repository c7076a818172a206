"""--keep: finding fields in JSON messages that the decoder has found to be well formed."""

from typing import NamedTuple

import numpy as np

from logitd import limits
from logitd.compiled.arrays import reserved
from logitd.compiled.jit import Array, at, inline, kernel
from logitd.compiled.primitives import WIDE_BLOCK, copy_bytes
from logitd.decode.json_scan import CLOSE_OBJECT, COMMA, OPEN_OBJECT
from logitd.decode.json_strings import BACKSLASH, BROKEN, QUOTE, read_string, skip_space
from logitd.decode.patterns import lower
from logitd.decode.unicode import is_utf8
from logitd.messages import Messages
from logitd.settings.fields import FieldSettings

SPAN = np.dtype([("start", "i8"), ("stop", "i8"), ("rank", "i8")])  # empty for a field that is absent
_PATH = np.dtype([(name, "i8") for name in ("start", "size", "field", "rank")])
_ABSENT = 2**62  # as a rank
_DOT = ord(".")


class _Wanted(NamedTuple):
    """The paths at which the fields may lie. Of several that a message has, the one of the lowest rank counts."""

    paths: Array
    text: Array


class KeptFields:
    """A field is looked for beside the features, among them, and outside any envelope. For one thread."""

    def __init__(self, fields: tuple[str, ...], settings: FieldSettings) -> None:
        self._count = len(fields)
        text = bytearray()
        rows = []
        for number, field in enumerate(fields):
            name = field.removeprefix("$.")
            places = [
                settings.path_of(field),
                settings.path_of(f"features.{field}"),
                name,
                f"features.{name}",
            ]
            for place, path in enumerate(dict.fromkeys(places if name == field else [name])):
                rank = 2 * place  # odd ranks are for other letter cases
                rows.append((len(text), len(path.encode()), number, rank))
                text += path.encode()
        self._wanted = _Wanted(np.array(rows, _PATH), np.frombuffer(text, np.uint8))
        self._path = reserved(limits.MESSAGE_BYTES + WIDE_BLOCK, np.uint8)
        self._path_sizes = np.zeros(limits.NESTING + 1, np.int64)

    def find(self, messages: Messages, indices: Array) -> tuple[Array, Array]:
        """A row of `SPAN` for each of these messages, and a mask of those whose kept text is not UTF-8."""
        spans = np.zeros((len(indices), self._count), SPAN)
        is_broken = np.zeros(len(indices), np.bool_)
        if self._count:
            starts = messages.starts[indices]
            _find(messages.data, starts, self._wanted, self._path, self._path_sizes, spans, is_broken)
        return spans, is_broken


@kernel
def _find(
    data: Array,
    starts: Array,
    wanted: _Wanted,
    path: Array,
    path_sizes: Array,
    spans: Array,
    is_broken: Array,
) -> None:
    for row in range(len(starts)):
        found = spans[row]
        for field in range(len(found)):
            found[field].rank = _ABSENT
        is_sound = _search(data, starts[row], wanted, path, path_sizes, found)
        for field in range(len(found)):
            is_sound &= is_utf8(data, found[field].start, found[field].stop)
        is_broken[row] = not is_sound


@inline
def _search(data: Array, index: int, wanted: _Wanted, path: Array, path_sizes: Array, found: Array) -> bool:
    """Go through the members, and into those that a wanted path leads through. False at a key that is not UTF-8."""
    while data[at(index)] != OPEN_OBJECT:
        index += 1
    depth = 0
    unsettled = len(found)
    while depth >= 0 and unsettled:
        index = skip_space(data, index + 1)  # past a brace or a comma
        if data[at(index)] == QUOTE:
            key_stop = string_stop(data, index)
            copy_bytes(path, path_sizes[at(depth)], data, index + 1, key_stop - index - 1)
            size = read_string(path, path_sizes[at(depth)], True)[0]
            if size == BROKEN:
                return False
            index = skip_space(data, skip_space(data, key_stop) + 1)
            leads_on, settled = _note(data, index, wanted, path, size, found)
            unsettled -= settled
            if leads_on and data[at(index)] == OPEN_OBJECT:
                depth += 1
                path[at(size)] = _DOT
                path_sizes[at(depth)] = size + 1
                continue
            index = _value_stop(data, index)
        while depth >= 0 and data[at(index)] == CLOSE_OBJECT:
            depth -= 1
            index = skip_space(data, index + 1) if depth >= 0 else index
    return True


@inline
def _note(data: Array, value: int, wanted: _Wanted, path: Array, size: int, found: Array) -> tuple[bool, int]:
    """Note the value if its path is wanted. Returns whether a longer one is, and how many fields it settles."""
    leads_on = False
    settled = 0
    for each in wanted.paths:
        if size > each.size or (size < each.size and wanted.text[at(each.start + size)] != _DOT):
            continue
        is_alike = is_same = True
        place = size
        while is_alike and place:
            place -= 1
            own, other = path[at(place)], wanted.text[at(each.start + place)]
            is_same &= own == other
            is_alike = lower(own) == lower(other)
        leads_on |= is_alike and size < each.size
        span, rank = found[at(each.field)], each.rank + (not is_same)
        if is_alike and size == each.size and rank < span.rank:
            span.start, span.stop, span.rank = value, _value_stop(data, value), rank
            settled += rank == 0
    return leads_on, settled


@inline
def string_stop(data: Array, quote: int) -> int:
    """The index after the string that opens here."""
    index = quote + 1
    while data[at(index)] != QUOTE:
        index += 2 if data[at(index)] == BACKSLASH else 1
    return index + 1


@inline
def _value_stop(data: Array, index: int) -> int:
    """The index of the comma or the brace after the member's value that starts here."""
    depth = 0
    while depth or not (data[at(index)] == COMMA or data[at(index)] == CLOSE_OBJECT):
        bracket = data[at(index)] | 32  # a list's differ from an object's by this bit
        depth += int(bracket == OPEN_OBJECT) - int(bracket == CLOSE_OBJECT)
        index = string_stop(data, index) if data[at(index)] == QUOTE else index + 1
    return index
