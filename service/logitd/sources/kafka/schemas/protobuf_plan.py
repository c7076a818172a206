"""The plan of a Protobuf message type. It gives Protobuf's own JSON, but with numbers as numbers."""

from dataclasses import replace
from typing import Any

import orjson
from google.protobuf.descriptor import FieldDescriptor as Field

from logitd.sources.kafka.schemas.plan import Encoding, Kind, Node
from logitd.sources.kafka.schemas.protobuf_scan import WireType


def _plain(kind: Kind, encoding: Encoding, wire_type: WireType, size: int = 0) -> Node:
    return Node(kind, encoding, size=size, wire_types=1 << wire_type)


_INTEGER = _plain(Kind.INTEGER, Encoding.VARINT, WireType.VARINT)
_ZIGZAG = replace(_INTEGER, encoding=Encoding.ZIGZAG)
_PLAIN = {
    Field.TYPE_BOOL: replace(_INTEGER, kind=Kind.BOOLEAN),
    Field.TYPE_INT32: _INTEGER,
    Field.TYPE_INT64: _INTEGER,
    Field.TYPE_UINT32: _INTEGER,
    Field.TYPE_UINT64: replace(_INTEGER, kind=Kind.UNSIGNED),
    Field.TYPE_SINT32: _ZIGZAG,
    Field.TYPE_SINT64: _ZIGZAG,
    Field.TYPE_FIXED32: _plain(Kind.UNSIGNED, Encoding.UNSIGNED, WireType.FOUR_BYTES, 4),
    Field.TYPE_FIXED64: _plain(Kind.UNSIGNED, Encoding.UNSIGNED, WireType.EIGHT_BYTES, 8),
    Field.TYPE_SFIXED32: _plain(Kind.INTEGER, Encoding.SIGNED, WireType.FOUR_BYTES, 4),
    Field.TYPE_SFIXED64: _plain(Kind.INTEGER, Encoding.SIGNED, WireType.EIGHT_BYTES, 8),
    Field.TYPE_FLOAT: _plain(Kind.FLOAT, Encoding.UNSIGNED, WireType.FOUR_BYTES, 4),
    Field.TYPE_DOUBLE: _plain(Kind.DOUBLE, Encoding.UNSIGNED, WireType.EIGHT_BYTES, 8),
    Field.TYPE_STRING: _plain(Kind.STRING, Encoding.REMAINING_BYTES, WireType.COUNTED),
    Field.TYPE_BYTES: _plain(Kind.BASE64, Encoding.REMAINING_BYTES, WireType.COUNTED),
}
_WRAPPED = ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes", "List", "")
_WELL_KNOWN = {
    "google.protobuf.Timestamp": Kind.TIMESTAMP,
    "google.protobuf.Duration": Kind.DURATION,
    "confluent.type.Decimal": Kind.SCALED_DECIMAL,
    "google.protobuf.Struct": Kind.BARE,
    **{f"google.protobuf.{name}Value": Kind.BARE for name in _WRAPPED},
}
_PARTS = {
    "seconds": Kind.MAIN_PART,
    "nanos": Kind.SECOND_PART,
    "value": Kind.MAIN_PART,
    "scale": Kind.SECOND_PART,
}


def protobuf_root(message_type: Any) -> Node:
    """Takes the type's descriptor."""
    return _Types().message(message_type)


class _Types:
    def __init__(self) -> None:
        self._nodes: dict[str, Node] = {}

    def message(self, descriptor: Any) -> Node:
        name = descriptor.full_name
        if name not in self._nodes:
            is_entry = descriptor.GetOptions().map_entry
            node = self._nodes[name] = Node(Kind.BARE if is_entry else _WELL_KNOWN.get(name, Kind.OBJECT))
            node.children += [self._field(field, node.kind, is_entry) for field in descriptor.fields]
        return self._nodes[name]

    def _field(self, field: Any, within: Kind, is_in_entry: bool) -> Node:
        node = self._value(field)
        if field.is_repeated:
            is_map = field.message_type and field.message_type.GetOptions().map_entry
            packable = node.wire_types | 1 << WireType.COUNTED
            node = Node(Kind.MAP if is_map else Kind.LIST, children=[node], wire_types=packable)
        return replace(
            node,
            kind=_PARTS.get(field.name, Kind.UNUSED_PART) if within <= Kind.SCALED_DECIMAL else node.kind,
            key=orjson.dumps(field.name) + b":" if within == Kind.OBJECT else b"",
            is_map_key=is_in_entry and field.name == "key",
            number=field.number,
            slot=(field.containing_oneof.fields[0] if field.containing_oneof else field).index,
            has_default=is_in_entry or not field.has_presence,
        )

    def _value(self, field: Any) -> Node:
        if field.message_type:
            wire_type = WireType.START_GROUP if field.type == Field.TYPE_GROUP else WireType.COUNTED
            return replace(self.message(field.message_type), wire_types=1 << wire_type)
        return self._enum(field.enum_type) if field.enum_type else _PLAIN[field.type]

    def _enum(self, descriptor: Any) -> Node:
        name = descriptor.full_name
        if name == "google.protobuf.NullValue":
            return replace(_INTEGER, kind=Kind.NULL)
        if name not in self._nodes:
            first_names = {value.number: value.name for value in reversed(descriptor.values)}
            symbols = [
                Node(Kind.NULL, key=orjson.dumps(symbol), number=number)
                for number, symbol in sorted(first_names.items())
            ]
            self._nodes[name] = replace(_INTEGER, kind=Kind.OPEN_ENUM, children=symbols)
        return self._nodes[name]
