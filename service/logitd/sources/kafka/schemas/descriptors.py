"""Finding a Protobuf message type: among a registry's schemas, or in a descriptor-set file."""

import base64
import binascii
import importlib
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError

from logitd.faults import Refusal

_OWN_FILE = "the registered schema"
_GOOGLE_FILE = re.compile(r"(google/(?:protobuf|type)/\w+)\.proto")
_MOST_LISTED = 10
# Serializers register neither Google's files nor these. The first holds only options, which play no part.
_CONFLUENT_FILES: dict[str, Any] = {
    "confluent/meta.proto": {},
    "confluent/type/decimal.proto": {
        "package": "confluent.type",
        "syntax": "proto3",
        "message_type": [
            {
                "name": "Decimal",
                "field": [
                    {"name": "value", "number": 1, "type": FieldDescriptorProto.TYPE_BYTES},
                    {"name": "scale", "number": 3, "type": FieldDescriptorProto.TYPE_INT32},
                ],
            }
        ],
    },
}


def registered_type(schemas: Sequence[tuple[str, str]], indexes: Sequence[int]) -> Any:
    """The type that a frame's indexes lead to in the last of these files. A ValueError says why there is none."""
    files = [_parsed(name or _OWN_FILE, schema) for name, schema in schemas]
    found: Any = _pool(files).FindFileByName(_OWN_FILE)
    declared, types = files[-1].message_type, found.message_types_by_name
    for index in indexes:
        if not 0 <= index < len(declared):
            raise ValueError("it has no message type at the indexes in the frame")
        found = types[declared[index].name]
        declared, types = declared[index].nested_type, found.nested_types_by_name
    return found


def type_in_file(path: Path, name: str | None, flag: str) -> Any:
    """The type of this name, with or without its package; with no name, the only one that no other type holds."""
    try:
        files = FileDescriptorSet.FromString(path.read_bytes()).file
        pool = _pool(files)
    except OSError as error:
        raise Refusal(f"--descriptor-set cannot be read: {error.strerror}") from None
    except (DecodeError, ValueError) as error:
        advice = f"make it with `protoc --include_imports --descriptor_set_out={path.stem}.desc FILE.proto`"
        raise Refusal(f"--descriptor-set is not a whole descriptor set ({error}); {advice}") from None
    own_files = [pool.FindFileByName(file.name) for file in files if not _GOOGLE_FILE.fullmatch(file.name)]
    outermost = [each for file in own_files for each in file.message_types_by_name.values()]
    types = [each for outer in outermost for each in _with_nested(outer)]
    if name:
        named = [each for each in types if f".{each.full_name}".endswith(f".{name.lstrip('.')}")]
        fitting = [each for each in named if each.full_name == name] or named
    else:
        held = {field.message_type for each in types for field in each.fields if field.message_type != each}
        fitting = [each for each in outermost if each not in held]
    if len(fitting) != 1:
        listed = ", ".join(each.full_name for each in (fitting or outermost)[:_MOST_LISTED]) or "none"
        raise Refusal(f"{flag} must name one message type of --descriptor-set, which has: {listed}")
    return fitting[0]


def _with_nested(message_type: Any) -> Iterator[Any]:
    yield message_type
    for nested in message_type.nested_types:
        yield from _with_nested(nested)


def _parsed(name: str, schema: str) -> Any:
    try:
        file = FileDescriptorProto.FromString(base64.b64decode(schema, validate=True))
    except (binascii.Error, DecodeError):
        raise ValueError(
            "the registry gave its text, where a descriptor was asked for (format=serialized)"
        ) from None
    file.name = name  # as it is imported, which the registry may not have kept
    return file


def _pool(files: Sequence[Any]) -> Any:
    """A ValueError says why the files do not fit together."""
    given = {file.name: file for file in files}
    pool = DescriptorPool()
    seen = set()

    def add(name: str) -> None:
        if name not in seen:
            seen.add(name)
            file = given[name] if name in given else _built_in(name)
            for dependency in file.dependency:
                add(dependency)
            pool.Add(file)

    try:
        for name in given:
            add(name)
    except TypeError as error:
        raise ValueError(error) from None
    return pool


def _built_in(name: str) -> Any:
    if name in _CONFLUENT_FILES:
        return FileDescriptorProto(name=name, **_CONFLUENT_FILES[name])
    if match := _GOOGLE_FILE.fullmatch(name):
        with suppress(ImportError):
            module = importlib.import_module(f"{match[1].replace('/', '.')}_pb2")
            return FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
    raise ValueError(f"it imports {name}, which is missing")
