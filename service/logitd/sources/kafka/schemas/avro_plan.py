"""The plan of an Avro schema. It gives the values that the same row has in a Parquet file."""

import json
from dataclasses import replace
from typing import Any

import orjson
from fastavro import parse_schema
from fastavro.schema import SchemaParseException

from logitd.sources.kafka.schemas.plan import Encoding, Kind, Node

_PLAIN = {
    "null": Node(Kind.NULL),
    "boolean": Node(Kind.BOOLEAN, Encoding.UNSIGNED, size=1),
    "int": Node(Kind.INTEGER, Encoding.ZIGZAG),
    "long": Node(Kind.INTEGER, Encoding.ZIGZAG),
    "float": Node(Kind.WIDENED_FLOAT, Encoding.UNSIGNED, size=4),
    "double": Node(Kind.DOUBLE, Encoding.UNSIGNED, size=8),
    "bytes": Node(Kind.HEX, Encoding.COUNTED_BYTES),
    "string": Node(Kind.STRING, Encoding.COUNTED_BYTES),
}
_TIMES = {
    ("int", "date"): (Kind.DATE, 0),
    ("int", "time-millis"): (Kind.TIME_OF_DAY, 3),
    ("long", "time-micros"): (Kind.TIME_OF_DAY, 6),
    **{
        ("long", f"{zone}timestamp-{unit}"): (Kind.INSTANT, digits)
        for zone in ("", "local-")
        for unit, digits in (("millis", 3), ("micros", 6), ("nanos", 9))
    },
}
_DEBEZIUM_DECIMAL = "VariableScaleDecimal"
_DEBEZIUM_PARTS = {("value", "bytes"): Kind.MAIN_PART, ("scale", "int"): Kind.SECOND_PART}


def avro_root(schemas: list[str]) -> Node:
    """The last of the schemas, which may refer to those before it. A ValueError says why it cannot be read."""
    named: dict[str, Any] = {}
    try:
        *_, own = [parse_schema(_tolerable(json.loads(schema)), named) for schema in schemas]
    except SchemaParseException as error:
        raise ValueError(error) from None
    return _Types(named).node(own)


def _tolerable(schema: Any) -> Any:
    """Less what reading does not need, and fastavro is stricter about than registries are."""
    if isinstance(schema, list):
        return list(map(_tolerable, schema))
    if not isinstance(schema, dict):
        return schema
    changed = {key: _tolerable(value) for key, value in schema.items() if key != "default"}
    if "logicalType" in changed:  # a decimal would need a precision
        changed["logicalType"] = f"unchecked-{changed['logicalType']}"
    return changed


class _Types:
    def __init__(self, named: dict[str, Any]) -> None:
        self._named = named
        self._nodes = dict(_PLAIN)

    def node(self, schema: Any) -> Node:
        if isinstance(schema, list):
            return Node(Kind.UNION, children=list(map(self.node, schema)))
        if isinstance(schema, str):
            return self._nodes.get(schema) or self.node(self._named[schema])
        match schema["type"]:
            case "array":
                return Node(Kind.LIST, children=[self.node(schema["items"])])
            case "map":
                entry = [replace(_PLAIN["string"], is_map_key=True), self.node(schema["values"])]
                return Node(Kind.MAP, children=[Node(Kind.BARE, children=entry)])
            case "enum":
                symbols = enumerate(map(orjson.dumps, schema["symbols"]))
                names = [Node(Kind.NULL, key=symbol, number=number) for number, symbol in symbols]
                self._nodes[schema["name"]] = Node(Kind.ENUM, Encoding.ZIGZAG, names)
                return self._nodes[schema["name"]]
            case "record" | "error":
                return self._record(schema)
            case "fixed":
                return _logical(Node(Kind.HEX, Encoding.FIXED_BYTES, size=int(schema["size"])), schema)
        return _logical(self.node(schema["type"]), schema)

    def _record(self, schema: dict[str, Any]) -> Node:
        fields = [(field["name"], field["type"]) for field in schema["fields"]]
        is_decimal = schema["name"].endswith(_DEBEZIUM_DECIMAL) and len(fields) == len(_DEBEZIUM_PARTS)
        if is_decimal and all(part in fields for part in _DEBEZIUM_PARTS):
            parts = [replace(_PLAIN[kind], kind=_DEBEZIUM_PARTS[name, kind]) for name, kind in fields]
            return Node(Kind.SCALED_DECIMAL, children=parts)
        record = self._nodes[schema["name"]] = Node(Kind.OBJECT)
        record.children += [replace(self.node(kind), key=orjson.dumps(name) + b":") for name, kind in fields]
        return record


def _logical(plain: Node, schema: dict[str, Any]) -> Node:
    """A logical type that is unknown, or on the wrong type, is read as its plain type."""
    logical = schema.get("logicalType", "").removeprefix("unchecked-")
    if logical == "decimal" and plain.kind == Kind.HEX:
        return replace(plain, kind=Kind.DECIMAL, scale=int(schema.get("scale", 0)))
    kind, scale = _TIMES.get((schema["type"], logical), (plain.kind, plain.scale))
    return replace(plain, kind=kind, scale=scale)
