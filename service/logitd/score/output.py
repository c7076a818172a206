"""The JSON of each prediction."""

from typing import NamedTuple

import numpy as np
import orjson

from logitd.compiled.jit import Array, at, inline, kernel
from logitd.compiled.primitives import copy_bytes
from logitd.compiled.text import NULL, copy_number, spelled, write_byte, write_word
from logitd.decode.json_strings import QUOTE
from logitd.decode.numbers import MINUS
from logitd.decode.values import SPACE
from logitd.model.model import Identity
from logitd.score.kept_fields import string_stop

_NAN, _INFINITY = b"NI"  # their first letters


class _Template(NamedTuple):
    """The text before the probability, before each kept field, and at the end."""

    text: Array
    bounds: Array


def prediction_texts(
    probabilities: Array, fields: tuple[str, ...], data: Array, spans: Array, model: Identity
) -> tuple[Array, Array]:
    """The texts, one after another, and their bounds. `spans` has the kept fields' places in `data`."""
    keys = [b",%b:" % orjson.dumps(field) for field in fields]
    pieces = [b'{"probability":', *keys, b',"model":%b}' % orjson.dumps(model._asdict())]
    template = _Template(np.frombuffer(b"".join(pieces), np.uint8), np.cumsum([0, *map(len, pieces)]))
    numbers = spelled(probabilities)
    # Twice the size, since null is longer than NaN.
    kept_size = 2 * int((spans["stop"] - spans["start"]).sum()) + len(NULL) * spans.size
    text = np.empty(len(probabilities) * len(template.text) + len(numbers) + kept_size, np.uint8)
    bounds = np.zeros(len(probabilities) + 1, np.int64)
    _write_all(text, bounds, template, numbers, data, spans)
    return text, bounds


@kernel
def _write_all(
    text: Array, bounds: Array, template: _Template, numbers: Array, data: Array, spans: Array
) -> None:
    written = number = 0
    fields = spans.shape[1]
    for row in range(len(spans)):
        written, number = copy_number(text, _write_piece(text, written, template, 0), numbers, number)
        for field in range(fields):
            written = _write_piece(text, written, template, 1 + field)
            written = _write_kept(text, written, data, spans[row, field].start, spans[row, field].stop)
        written = bounds[row + 1] = _write_piece(text, written, template, 1 + fields)


@inline
def _write_piece(text: Array, written: int, template: _Template, piece: int) -> int:
    return write_word(text, written, template.text[template.bounds[piece] : template.bounds[piece + 1]])


@inline
def _write_kept(text: Array, written: int, data: Array, index: int, stop: int) -> int:
    """The value as it was sent, but on one line, and with null for NaN and Infinity, which are not JSON."""
    if index == stop:
        return write_word(text, written, NULL)
    while index < stop:
        byte = data[at(index)]
        if byte == QUOTE:
            size = string_stop(data, index) - index
            copy_bytes(text, written, data, index, size)
            written += size
        elif byte in (_NAN, _INFINITY):
            size = len("NaN") if byte == _NAN else len("Infinity")
            written = write_word(text, written - (text[at(written - 1)] == MINUS), NULL)
        else:
            size = 1
            written = write_byte(text, written, byte) if byte > SPACE else written
        index += size
    return written
