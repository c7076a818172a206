"""Reading a plain Avro or Protobuf value by its node, and writing it as JSON."""

import math

import numpy as np

from logitd.compiled.jit import Array, Record, at, inline
from logitd.compiled.primitives import float_of, rarely
from logitd.compiled.text import NULL, write_byte, write_span, write_word
from logitd.decode.json_strings import QUOTE
from logitd.decode.numbers import write_integer, write_signed
from logitd.outcomes import Outcome
from logitd.sources.kafka.records.varints import read_varint, read_zigzag
from logitd.sources.kafka.schemas.plan import NO_NODE, Encoding, Kind, child_numbered
from logitd.sources.kafka.schemas.spelling import (
    write_base64,
    write_clock,
    write_date,
    write_decimal,
    write_escaped,
    write_hex,
    write_instant,
)
from logitd.sources.kafka.schemas.work import NONE, Work

_TRUE, _FALSE = (np.frombuffer(word, np.uint8) for word in (b"true", b"false"))
_LONGEST_DECIMAL = 256  # bytes; spelling one takes time by the square of its length
_UTC = ord("Z")
_NANOS = 10**9


@inline
def read_value(work: Work, data: Array, node: Record) -> None:
    """Read it into `work.value`. One that was not sent is zero, or empty."""
    value, position, end = work.value, work.position, work.end
    value.bits = value.start = value.stop = 0
    if position == NONE:
        return
    if node.encoding == Encoding.VARINT:
        value.bits, position = read_varint(data, position, end)
    elif node.encoding == Encoding.ZIGZAG:
        value.bits, position = read_zigzag(data, position, end)
    else:
        size = end - position if node.encoding == Encoding.REMAINING_BYTES else node.size
        if node.encoding == Encoding.COUNTED_BYTES:
            size, position = read_zigzag(data, position, end)
        if rarely(not 0 <= size <= end - position):
            position = end + 1
        else:
            value.start = position
            value.stop = position = position + size
            if node.encoding <= Encoding.SIGNED:
                value.bits = _little_endian(data, value.start, size, node.encoding == Encoding.SIGNED)
    work.position = position


@inline
def _little_endian(data: Array, start: int, size: int, is_signed: bool) -> int:
    bits = 0
    for place in range(size):
        bits |= data[at(start + place)] << (8 * place)
    return bits << (64 - 8 * size) >> (64 - 8 * size) if is_signed else bits


@inline
def write_key(work: Work, keys: Array, node: Record) -> None:
    work.written = write_span(work.text, work.written, keys, node.key, node.key_size)


@inline
def write_value(work: Work, nodes: Array, keys: Array, data: Array, node: Record) -> None:
    """Write `work.value`."""
    kind, bits = node.kind, work.value.bits
    if Kind.DOUBLE <= kind <= Kind.WIDENED_FLOAT:
        _note_float(work, float_of(bits) if kind == Kind.DOUBLE else _single_of(bits), kind == Kind.FLOAT)
    elif kind == Kind.ENUM or kind == Kind.OPEN_ENUM:
        symbol = child_numbered(nodes, node, bits)
        if symbol != NO_NODE:
            write_key(work, keys, nodes[at(symbol)])
        elif kind == Kind.OPEN_ENUM:
            work.written = write_signed(work.text, work.written, bits, bits < 0)
        else:
            work.fault = Outcome.MALFORMED.value
    elif kind == Kind.DECIMAL:
        _write_decimal(work, data, work.value, node.scale)
    else:
        is_quoted = kind >= Kind.STRING or node.is_map_key
        work.text[at(work.written)] = QUOTE
        stop = _spell(work.text, work.written + is_quoted, data, node, work.value)
        work.text[at(stop)] = QUOTE
        work.written = stop + is_quoted


@inline
def note_part(work: Work, node: Record) -> None:
    """Keep `work.value` for the compound value that it is a part of."""
    part, value = work.main_part, work.value
    if node.kind == Kind.MAIN_PART:
        part.bits, part.start, part.stop = value.bits, value.start, value.stop
    elif node.kind == Kind.SECOND_PART:
        work.second_part = value.bits


@inline
def write_compound(work: Work, data: Array, kind: int) -> None:
    seconds, nanos = work.main_part.bits, work.second_part
    if kind == Kind.SCALED_DECIMAL:
        _write_decimal(work, data, work.main_part, work.second_part)
    elif kind == Kind.DURATION:
        _note_float(work, seconds + nanos / _NANOS, False)
    else:
        fraction, digits = nanos % _NANOS, 9
        while digits and fraction % 1000 == 0:
            fraction //= 1000
            digits -= 3
        start = write_byte(work.text, work.written, QUOTE)
        stop = write_instant(work.text, start, seconds + nanos // _NANOS, fraction, digits)
        work.written = write_byte(work.text, write_byte(work.text, stop, _UTC), QUOTE)


@inline
def _spell(text: Array, index: int, data: Array, node: Record, value: Record) -> int:
    kind, bits = node.kind, value.bits
    if kind == Kind.STRING:
        return write_escaped(text, index, data, value.start, value.stop)
    if kind == Kind.INTEGER:
        return write_signed(text, index, bits, bits < 0)
    if kind == Kind.UNSIGNED:
        return write_integer(text, index, bits)
    if kind == Kind.NULL:
        return write_word(text, index, NULL)
    if kind == Kind.BOOLEAN:
        return write_word(text, index, _TRUE if bits else _FALSE)
    if kind == Kind.HEX:
        return write_hex(text, index, data, value.start, value.stop)
    if kind == Kind.BASE64:
        return write_base64(text, index, data, value.start, value.stop)
    if kind == Kind.DATE:
        return write_date(text, index, bits)
    seconds, fraction = divmod(bits, 10**node.scale)
    if kind == Kind.INSTANT:
        return write_instant(text, index, seconds, fraction, node.scale)
    return write_clock(text, index, seconds, fraction, node.scale)


@inline
def _single_of(bits: int) -> float:
    return float(np.float64(np.uint32(bits).view(np.float32)))


@inline
def _note_float(work: Work, value: float, is_single: bool) -> None:
    """NaN and the infinities are missing values."""
    if rarely(not math.isfinite(value)):
        work.written = write_word(work.text, work.written, NULL)
        return
    noted = work.floats[at(work.float_count)]
    noted.value, noted.place, noted.is_single = value, work.written, is_single
    work.float_count += 1
    work.written += 1  # this byte gives way to its digits


@inline
def _write_decimal(work: Work, data: Array, value: Record, scale: int) -> None:
    if rarely(value.stop - value.start > _LONGEST_DECIMAL):
        work.fault = Outcome.NUMBER_TOO_LARGE.value
    else:
        work.written = write_decimal(work.text, work.written, data, value.start, value.stop, scale)
