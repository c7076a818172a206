"""Integers in seven bits a byte, as Kafka's records, Avro and Protobuf all have them."""

from logitd.compiled.jit import Array, at, inline

_ALL_BUT_SIGN = 2**63 - 1


@inline
def read_varint(data: Array, position: int, end: int) -> tuple[int, int]:
    """Its 64 bits, and the position after it. That lies past `end` if it overruns, or is too long."""
    bits = shift = 0
    while position < end and shift < 70:
        byte = data[at(position)]
        position += 1
        bits |= (byte & 127) << shift
        if byte < 128:
            return bits, position
        shift += 7
    return 0, end + 1


@inline
def read_zigzag(data: Array, position: int, end: int) -> tuple[int, int]:
    """The same for a number whose lowest bit is its sign."""
    bits, position = read_varint(data, position, end)
    return (bits >> 1 & _ALL_BUT_SIGN) ^ -(bits & 1), position


@inline
def write_zigzag(data: Array, position: int, number: int) -> int:
    """Write a number that is not negative, and return the position after it."""
    bits = number << 1
    while bits >= 128:
        data[at(position)] = bits & 127 | 128
        position += 1
        bits >>= 7
    data[at(position)] = bits
    return position + 1
