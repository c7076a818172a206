"""A writer's Avro schema, made ready to give the values that the same row has in a Parquet file."""

from functools import partial
from typing import Any

import numpy as np
from fastavro import parse_schema
from fastavro.read import LOGICAL_READERS

VALUE = "value"  # the field of the record that wraps each message
_DEBEZIUM_DECIMAL = "VariableScaleDecimal"
_UNITS = {"millis": "ms", "micros": "us", "nanos": "ns"}


def parsed(schemas: list[Any]) -> Any:
    """The last of the schemas, which may refer to those before it.

    A record of one field has the same bytes as that field. Wrapped so, a union too keeps the types that it names.
    """
    *referred, own = map(_with_our_readers, schemas)
    named: dict[str, Any] = {}
    for schema in referred:
        parse_schema(schema, named)
    return parse_schema(
        {"type": "record", "name": "logitd_message", "fields": [{"name": VALUE, "type": own}]}, named
    )


def _with_our_readers(schema: Any) -> Any:
    """Defaults are dropped: reading needs none, and registries take some that are of the wrong type."""
    if isinstance(schema, list):
        return list(map(_with_our_readers, schema))
    if not isinstance(schema, dict):
        return schema
    changed = {key: _with_our_readers(value) for key, value in schema.items() if key != "default"}
    if schema.get("type") == "record" and str(schema.get("name")).endswith(_DEBEZIUM_DECIMAL):
        changed["logicalType"] = _DEBEZIUM_DECIMAL
    if "logicalType" in changed:  # one that has no reader of ours is read as its plain type
        changed["logicalType"] = f"logitd-{changed['logicalType']}"
    return changed


def _decimal(unscaled: bytes, scale: Any) -> float:
    return float(f"{int.from_bytes(unscaled, signed=True)}e{-int(scale)}")


def _instant(unit: Any, count: int, *_: Any) -> str:
    return str(np.datetime64(count, unit))


def _time_of_day(unit: str, count: int, *_: Any) -> str:
    return _instant(unit, count).partition("T")[2]


_READERS: dict[tuple[str, str], Any] = {
    **{
        (kind, "decimal"): lambda data, schema, _: _decimal(data, schema.get("scale", 0))
        for kind in ("bytes", "fixed")
    },
    ("record", _DEBEZIUM_DECIMAL): lambda data, *_: _decimal(data["value"], data["scale"]),
    ("int", "date"): partial(_instant, "D"),
    ("int", "time-millis"): partial(_time_of_day, "ms"),
    ("long", "time-micros"): partial(_time_of_day, "us"),
    **{
        ("long", f"{zone}timestamp-{name}"): partial(_instant, unit)
        for zone in ("", "local-")
        for name, unit in _UNITS.items()
    },
}
LOGICAL_READERS.update({f"{kind}-logitd-{logical}": read for (kind, logical), read in _READERS.items()})
