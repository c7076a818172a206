"""Seeded Avro and Protobuf, whole and damaged, compared with what fastavro and protobuf make of it."""

import base64
import functools
import io
import json
import math
import struct
import tempfile
from pathlib import Path

import fastavro
import numpy as np
import pytest
from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.message import DecodeError

from logitd.messages import run_of_texts
from logitd.outcomes import Outcome
from logitd.sources.kafka.schemas.avro_plan import avro_root
from logitd.sources.kafka.schemas.plan import Plan
from logitd.sources.kafka.schemas.protobuf_plan import protobuf_root
from logitd.sources.kafka.schemas.transcoder import Transcoder
from tests.kafka.protos import classes

TEXTS = ["", "de", 'say "hi"\\', "line\nbreak\0", "Köln 东京 😀", 'a rather long text, with a " near its end']
SCALARS = (
    "double float int32 int64 uint32 uint64 sint32 sint64 fixed32 fixed64 sfixed32 sfixed64 bool string bytes"
)
TYPES = [*SCALARS.split(), "Kind", "All"]
WELL_KNOWN = ["Timestamp", "Duration", "Struct", "Int64Value", "StringValue", "FloatValue"]
FIELDS = [
    *(f"{label} {kind}" for label in ("", "optional", "repeated") for kind in TYPES),
    *(f"map<{key}, {value}>" for key, value in [("string", "All"), ("sint32", "Kind"), ("bool", "double")]),
    *(f"google.protobuf.{name}" for name in WELL_KNOWN),
]
PROTO = f"""
{"".join(f'import "google/protobuf/{name}.proto";' for name in ("timestamp", "duration", "struct", "wrappers"))}
enum Kind {{ NONE = 0; LOW = -4; HIGH = 700; }}
message All {{
  {" ".join(f"{field} f{index} = {1 + index * 37 % 101};" for index, field in enumerate(FIELDS))}
  oneof choice {{ int32 count = 300; string word = 301; All inner = 302; }}
}}"""


def transcoded(format, root, values):
    """For each value its JSON, or the reason for which it is rejected."""
    plan, transcoder, found = Plan(), _transcoder(format), []
    index, run = plan.add(root), run_of_texts(values)
    while (first := len(found)) < len(values):
        starts, ends = run.starts[first:], run.ends[first:]
        text, bounds, faults = transcoder.texts(
            plan, run.data.copy(), starts, ends, np.full(len(ends), index)
        )
        for fault, start, end in zip(faults, bounds, bounds[1:], strict=False):
            found.append(Outcome(fault).reason if fault else text[start:end].tobytes())
    return found


_transcoder = functools.cache(Transcoder)


def damaged(random, value):
    place = random.randint(0, len(value))
    return value[:place] + random.randbytes(random.randint(0, 2)) + value[place + random.choice([0, 1, 99]) :]


def integer(random, bits, signed=True):
    size = random.choice([1, 8, bits - signed])
    return random.choice([-1, 1] if signed else [1]) * random.choice([random.getrandbits(size), 2**size - 1])


def floating(random, code):
    special = random.choice([0.0, 0.1, 3.0, math.nan, -math.inf])
    return random.choice([special, struct.unpack(code, random.randbytes(struct.calcsize(code)))[0]])


def avro_schema(random, names, depth=0):
    kind = random.choice(
        ["plain", "plain", "record", "record", "array", "map", "union", "enum", "fixed", "again"]
    )
    name = f"T{random.getrandbits(40)}"
    if kind == "plain" or depth > 3:
        return random.choice(["null", "boolean", "int", "long", "float", "double", "bytes", "string"])
    if kind == "record":
        fields = [avro_schema(random, [*names, name], depth + 1) for _ in range(random.randint(0, 5))]
        return {
            "type": kind,
            "name": name,
            "fields": [{"name": f"f{n}", "type": t} for n, t in enumerate(fields)],
        }
    if kind in ("array", "map"):
        return {"type": kind, "items" if kind == "array" else "values": avro_schema(random, names, depth + 1)}
    if kind in ("enum", "fixed"):
        return {"type": kind, "name": name, "symbols": ["A", "B", "C"], "size": random.randint(1, 3)}
    return (
        ["null", random.choice(names)] if kind == "again" and names else ["string", "null", "double", "long"]
    )


def avro_bytes(random, schema, named, depth=0):
    """Written here, since fastavro never splits an array into blocks."""

    def plain(kind, value):
        fastavro.schemaless_writer(stream := io.BytesIO(), kind, value)
        return stream.getvalue()

    if isinstance(schema, list):
        branch = random.randrange(len(schema)) if depth < 8 else 0
        return plain("int", branch) + avro_bytes(random, schema[branch], named, depth + 1)
    schema = named.get(schema, {"type": schema}) if isinstance(schema, str) else schema
    match kind := schema["type"]:
        case "record":
            named[schema["name"]] = schema
            return b"".join(avro_bytes(random, field["type"], named, depth + 1) for field in schema["fields"])
        case "array" | "map":
            blocks = b""
            for count in random.choices([1, 2], k=random.randint(0, 2)):
                keys = [
                    plain("string", key) if kind == "map" else b"" for key in random.choices(TEXTS, k=count)
                ]
                inner = schema.get("items") or schema["values"]
                items = b"".join(key + avro_bytes(random, inner, named, depth + 1) for key in keys)
                blocks += random.choice(
                    [plain("int", count) + items, plain("int", -count) + plain("bytes", items)]
                )
            return blocks + b"\0"
        case "enum":
            return plain("int", random.randrange(3))
        case "fixed":
            return random.randbytes(schema["size"])
    values = {"boolean": random.random() < 0.5, "int": integer(random, 32), "long": integer(random, 64)}
    values |= {
        "float": floating(random, "f"),
        "double": floating(random, "d"),
        "string": random.choice(TEXTS),
    }
    return plain(kind, random.randbytes(2) if kind == "bytes" else values.get(kind))


def as_json(value):
    if isinstance(value, dict | list):
        return (
            {k: as_json(v) for k, v in value.items()}
            if isinstance(value, dict)
            else list(map(as_json, value))
        )
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return "0x" + value.hex() if isinstance(value, bytes) else value


def loaded(text):
    """None if the JSON scanner would reject it."""
    try:
        return [json.loads(text.decode())] if isinstance(text, bytes) else None
    except UnicodeDecodeError:
        return None


def try_avro(random, count):
    for _ in range(count // 20):
        schema = avro_schema(random, [])
        parsed = fastavro.parse_schema(schema)
        whole = [avro_bytes(random, schema, {}) for _ in range(10)]
        values = whole + [damaged(random, value) for value in whole]
        for value, text in zip(
            values, transcoded("avro", avro_root([json.dumps(schema)]), values), strict=True
        ):
            found = loaded(text)
            assert found or value not in whole, (schema, value, text)
            if found:  # of damaged input, fastavro takes more than we do, and can take for ever
                expected = as_json(fastavro.schemaless_reader(stream := io.BytesIO(value), parsed))
                assert (found, stream.read()) == ([expected], b""), (schema, value)
            yield "example" if found else "rejected"


@functools.cache
def all_types():
    with tempfile.TemporaryDirectory() as folder:
        return classes(Path(folder), all=PROTO)("All")


def protobuf_value(random, field, depth):
    name = field.message_type.name if field.message_type else None
    if name == "All":
        return protobuf_fields(random, field.message_type, depth + 1)
    if name == "Timestamp":
        seconds = random.randint(-62_135_596_800, 253_402_300_799)
        return {"seconds": seconds, "nanos": random.choice([0, 5 * 10**8, 1000, 7])}
    if name == "Duration":
        return {"seconds": random.randint(0, 9999), "nanos": random.choice([0, 25 * 10**7])}
    if name == "Struct":
        return {"a": [1.5, None, "x", {"b": True}, []], "c": {}}
    if name:
        return {"value": protobuf_value(random, field.message_type.fields[0], depth)}
    return {
        Field.CPPTYPE_INT32: integer(random, 32),
        Field.CPPTYPE_INT64: integer(random, 64),
        Field.CPPTYPE_UINT32: integer(random, 32, signed=False),
        Field.CPPTYPE_UINT64: integer(random, 64, signed=False),
        Field.CPPTYPE_DOUBLE: floating(random, "d"),
        Field.CPPTYPE_FLOAT: floating(random, "f"),
        Field.CPPTYPE_BOOL: random.random() < 0.5,
        Field.CPPTYPE_ENUM: random.choice([0, -4, 700, 9]),
        Field.CPPTYPE_STRING: random.choice(TEXTS).encode()[
            : random.choice([1, 2, 99]) if field.type == Field.TYPE_BYTES else 99
        ],
    }[field.cpp_type]


def protobuf_fields(random, message_type, depth=0):
    fields = {}
    for field in random.sample(list(message_type.fields), max(0, 8 - 4 * depth)):
        if field.message_type and field.message_type.GetOptions().map_entry:
            key, value = (protobuf_value(random, part, depth) for part in field.message_type.fields)
            fields[field.name] = {key.decode() if isinstance(key, bytes) else key: value}
        else:
            values = [protobuf_value(random, field, depth) for _ in range(3)]
            fields[field.name] = values if field.is_repeated else values[0]
    return fields


def expected_value(field, value):
    if field.message_type:
        return expected_message(value)
    if field.enum_type:
        symbol = field.enum_type.values_by_number.get(value)
        return symbol.name if symbol else value
    if field.type == Field.TYPE_BYTES:
        return base64.b64encode(value).decode()
    return as_json(float(str(np.float32(value))) if field.type == Field.TYPE_FLOAT else value)


def expected_message(message):
    kind = message.DESCRIPTOR
    if kind.name in ("Timestamp", "Struct"):
        return json_format.MessageToDict(message)
    if kind.name == "Duration":
        return message.seconds + message.nanos / 10**9
    found = {}
    for field in kind.fields:
        value = getattr(message, field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            of_values = field.message_type.fields[1]
            keys = {key: key if isinstance(key, str) else json.dumps(key) for key in value}
            found[field.name] = {name: expected_value(of_values, value[key]) for key, name in keys.items()}
        elif field.is_repeated:
            found[field.name] = [expected_value(field, item) for item in value]
        elif not field.has_presence or message.HasField(field.name):
            found[field.name] = expected_value(field, value)
    return found["value"] if kind.name.endswith("Value") else found


def try_protobuf(random, count):
    kind = all_types()
    whole = [kind(**protobuf_fields(random, kind.DESCRIPTOR)).SerializeToString() for _ in range(count // 3)]
    merged = [value + random.choice(whole) for value in whole]
    values = whole + merged
    values += [damaged(random, value) for value in random.choices(whole, k=count - len(values))]
    for index, text in enumerate(transcoded("protobuf", protobuf_root(kind.DESCRIPTOR), values)):
        found = loaded(text)
        if index < len(whole + merged):
            assert found == [expected_message(kind.FromString(values[index]))], values[index]
        elif found is None and text != "malformed":
            with pytest.raises(DecodeError):  # only for text that is not UTF-8
                kind.FromString(values[index])
        yield "example" if found else "rejected"
