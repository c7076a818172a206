"""The streams that are timed. All are synthetic, but for those of --data."""

import base64
import functools
import gzip
import io
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import fastavro
import numpy as np
import orjson
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from benchmarks.speed.programs.protobuf_class import protobuf_class
from logitd.settings.input import SCHEMA_FORMATS
from logitd.sources.clicks import SHOP, ClickField, ClickLog

Example = dict[str, Any]
BINARY_END = b"<end of message>"
FRAME = b"\0\0\0\0\1"  # Confluent's, for schema 1
CROSSES = "cat3:cat2*,cat4:cat2*"  # 16 pairs; in vw's layout, the namespaces a and b
ID_FIELDS = 5
RETURN_PERIOD = 16
_NAMESPACES = {b" cat2=": b" |b", b" cat3=": b" |a", b" cat5=": b" |c", b" cat20=": b" |b"}


class Shape(NamedTuple):
    name: str
    text: Callable[[int, int, str], bytes]  # examples start..stop, in a layout such as "json" or "vw"


@functools.cache
def _click_log() -> ClickLog:
    """13 counts, and 26 categories of 10 to a million values."""
    random = np.random.default_rng(0)
    counts = [ClickField(f"int{n}", range(int(size))) for n, size in enumerate(np.geomspace(10, 1e4, 13), 1)]
    categories = [
        ClickField(f"cat{n}", [f"{value:08x}" for value in random.integers(2**32, size=int(size)).tolist()])
        for n, size in enumerate(np.geomspace(10, 1e6, 26), 1)
    ]
    return ClickLog(fields=counts + categories)


def avro_schema() -> dict[str, Any]:
    fields = [
        {"name": each.name, "type": "long" if each.is_count else "string"} for each in _click_log().fields
    ]
    features = {"type": "record", "name": "Features", "fields": fields}
    parts = [{"name": "label", "type": "int"}, {"name": "features", "type": features}]
    return {"type": "record", "name": "Click", "fields": parts}


def protobuf_schema() -> str:
    """As a Schema Registry gives it."""
    fields = [
        {"name": each.name, "number": number, "type": "TYPE_INT64" if each.is_count else "TYPE_STRING"}
        for number, each in enumerate(_click_log().fields, 1)
    ]
    parts = [
        {"name": "label", "number": 1, "type": "TYPE_INT32"},
        {"name": "features", "number": 2, "type_name": ".Features"},
    ]
    types = [{"name": "Click", "field": parts}, {"name": "Features", "field": fields}]
    file = FileDescriptorProto(name="click.proto", syntax="proto3", message_type=types)
    return base64.b64encode(file.SerializeToString()).decode()


def _clicks(start: int, stop: int, layout: Any) -> bytes:
    if layout in SCHEMA_FORMATS:
        return (_as_avro if layout == "avro" else _as_protobuf)(_clicks(start, stop, "json"))
    if layout == "vw.json":
        text = _clicks(start, stop, "json")
        return text.replace(b'{"label":0', b'{"_label":-1').replace(b'{"label"', b'{"_label"')
    if layout == "fw.vw":  # it is fastest with one namespace, and with the counts as categories
        return _clicks(start, stop, "vw").replace(b" |", b" |f").replace(b":", b"=")
    text = _click_log().lines(start, stop, "vw" if layout == "namespaces.vw" else layout)
    if layout == "namespaces.vw":
        for field, namespace in _NAMESPACES.items():
            text = text.replace(field, namespace + field)
    if layout == "csv" and start == 0:
        return ",".join(["label", *(field.name for field in _click_log().fields)]).encode() + b"\n" + text
    return text


def _as_avro(lines: bytes) -> bytes:
    schema, out = fastavro.parse_schema(avro_schema()), io.BytesIO()
    for line in lines.splitlines():
        out.write(FRAME)
        fastavro.schemaless_writer(out, schema, orjson.loads(line))
        out.write(BINARY_END)
    return out.getvalue()


def _as_protobuf(lines: bytes) -> bytes:
    click = protobuf_class(protobuf_schema())
    values = (click(**orjson.loads(line)).SerializeToString() for line in lines.splitlines())
    return b"".join(FRAME + b"\0" + value + BINARY_END for value in values)  # the 0 names the first type


def _mostly_new(start: int, stop: int) -> Any:
    """One id in RETURN_PERIOD has come before, since a field whose ids never come again gets no more columns."""
    numbers = np.arange(start, stop)
    return np.where(numbers % RETURN_PERIOD == 0, np.maximum(numbers - 999, 0), numbers)


def with_ids(population: int, in_order: bool = False) -> Shape:
    """The click log as JSON, with its last categories drawn evenly from so many ids each."""

    def text(start: int, stop: int, _: str) -> bytes:
        data = np.frombuffer(bytearray(_clicks(start, stop, "json")), np.uint8)
        ends, random = np.flatnonzero(data == ord("\n")), np.random.default_rng(start)
        for field in range(ID_FIELDS):
            ids = _mostly_new(start, stop) if in_order else random.integers(population, size=stop - start)
            last = ends - len('x"}}') - field * len(',"cat26":"12345678"')
            for digit in range(8):
                data[last - digit] = ord("a") + (ids >> 4 * digit & 15)
        return data.tobytes()

    return Shape(f"ids-{population}" + "-in-order" * in_order, text)


def _repeated(name: str, make: Callable[[], Iterator[Example]]) -> Shape:
    @functools.cache
    def lines(layout: str) -> list[bytes]:
        return [(orjson.dumps if layout == "json" else _as_vw)(example) + b"\n" for example in make()]

    def text(start: int, stop: int, layout: str) -> bytes:
        once = lines(layout)
        return b"".join(once[number % len(once)] for number in range(start, stop))

    return Shape(name, text)


def _as_vw(example: Example) -> bytes:
    """The peer is spared our work: its text arrives as lower-cased words."""
    return " ".join(["1 |" if example["label"] == 1 else "-1 |", *_tokens("", example["features"])]).encode()


def _tokens(name: str, value: Any) -> Iterator[str]:
    name = re.sub(r"[\s:|]", "_", name)
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _tokens(f"{name}.{key}" if name else key, inner)
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            yield from _tokens(name if isinstance(inner, str) else f"{name}.{index}", inner)
    elif type(value) in (int, float):
        yield f"{name}:{value}"
    elif isinstance(value, str) and len(value.split()) >= 3:
        yield from re.findall(r"\w+", value.lower())
    elif value is not None:
        yield re.sub(r"[\s:|]", "_", f"{name}={value}")


def _dense() -> Iterator[Example]:
    random, names = np.random.default_rng(0), [f"x{number}" for number in range(200)]
    weights = random.normal(size=len(names)) / 7
    for row in random.normal(size=(10_000, len(names))):
        features = dict(zip(names, row.tolist(), strict=True))
        yield {"label": int(row @ weights > random.logistic()), "features": features}


def _short_texts() -> Iterator[Example]:
    random = np.random.default_rng(0)
    words = [
        bytes(random.integers(97, 123, random.integers(2, 10), np.uint8)).decode() for _ in range(30_000)
    ]
    effects = random.normal(size=len(words)) / 2
    for length in random.integers(5, 30, 100_000):
        chosen = (len(words) ** random.random(length)).astype(int) - 1  # by Zipf's law
        sentence = " ".join(words[index] for index in chosen).capitalize() + "."
        yield {"label": int(effects[chosen].sum() > random.logistic()), "features": {"text": sentence}}


def real(path: Path) -> Shape:
    def examples() -> Iterator[Example]:
        with gzip.open(path) as lines:
            yield from map(orjson.loads, lines)

    return _repeated("real-" + path.name.split(".")[0], examples)


CLICKS = Shape("clicks", _clicks)
DENSE = _repeated("dense", _dense)
TEXT = _repeated("text", _short_texts)
SMALL = Shape("small", ClickLog(fields=SHOP[3:8]).lines)  # type: ignore[arg-type]
