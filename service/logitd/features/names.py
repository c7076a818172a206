"""The names of features. These hold users' data: never put one in a log, metric or page."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from logitd.compiled.jit import Array, at, kernel
from logitd.compiled.primitives import BLOCK
from logitd.decode.keys import NO_KEY, key_of

Parts = list[list[str]]  # [field] or [field, category]; two of them for a crossed feature
# UTF-8 never holds these two bytes, so they can part the pieces of a stored name.
BEFORE_VALUE, BEFORE_PARTNER = 0xFF, 0xFE
_BEFORE_VALUE = bytes([BEFORE_VALUE])
_BEFORE_PARTNER = bytes([BEFORE_PARTNER])
_CHUNK = 2**16  # names


@dataclass
class FieldKeys:
    """The keys of the fields of the first `width` columns. It is kept, since finding them reads every name."""

    width: int = 1
    keys: set[int] = field(default_factory=set)


class FeatureNames(NamedTuple):
    """The name and kind of each column. The arrays may be a feature table's, since it only adds to them."""

    text: Array
    columns: Array  # each with its `name_stop` in the text, its `kind`, and its `bucket`
    fields: FieldKeys

    def stored(self, columns: Array) -> list[bytes]:
        """The names of these columns, for `parts`. A number's slope and buckets share one."""
        stops = self.columns["name_stop"]
        spans = zip(stops[columns - 1].tolist(), stops[columns].tolist(), strict=True)
        text = self.text.data
        return [text[start:stop].tobytes() for start, stop in spans]

    def field_keys(self) -> set[int]:
        """The key of each field that has a feature here."""
        for first in range(self.fields.width, len(self.columns), _CHUNK):
            stops = self.columns["name_stop"][first - 1 : first + _CHUNK].astype(np.int64)
            text = np.append(self.text[stops[0] : stops[-1]], np.zeros(BLOCK, np.uint8))
            keys = np.zeros(len(stops) - 1, np.uint64)
            _field_keys(text, stops - stops[0], keys)
            self.fields.keys.update(np.unique(keys).tolist())
            self.fields.width = first + len(keys)
        return self.fields.keys


def parts(stored: bytes) -> Parts:
    """The pieces of a stored name."""
    return [
        [piece.decode(errors="replace") for piece in part.split(_BEFORE_VALUE, 1)]
        for part in stored.split(_BEFORE_PARTNER)
    ]


def display_name(name: Parts) -> str:
    """Such as `age`, `country=de` or `country=de × age`."""
    return " × ".join(map("=".join, name))


@kernel
def _field_keys(text: Array, bounds: Array, keys: Array) -> None:
    for number in range(len(keys)):
        end = bounds[number]
        while end < bounds[number + 1] and text[at(end)] < BEFORE_PARTNER:
            end += 1
        keys[number] = key_of(NO_KEY, text, bounds[number], end)
