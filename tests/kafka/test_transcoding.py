"""Avro and Protobuf as JSON, with no broker."""

import json
import random
from collections import Counter
from datetime import date, timedelta

import numpy as np
import pytest

from logitd.faults import Refusal
from logitd.sources.kafka.schemas.avro_plan import avro_root
from logitd.sources.kafka.schemas.descriptors import type_in_file
from logitd.sources.kafka.schemas.protobuf_plan import protobuf_root
from tests.kafka.protos import classes, compiled
from tests.kafka.schema_rounds import transcoded, try_avro, try_protobuf
from tests.kafka.schemas import encoded


def from_avro(schema, *values):
    return transcoded("avro", avro_root([json.dumps(schema)]), list(values))


def from_protobuf(kind, *values):
    return transcoded("protobuf", protobuf_root(kind.DESCRIPTOR), list(values))


@pytest.mark.parametrize("trial", [try_avro, try_protobuf])
def test_it_reads_what_the_format_s_own_library_reads(trial):
    outcomes = Counter(trial(random.Random(0), 1500))
    assert outcomes["example"] > 750
    assert outcomes["rejected"] > 100


def test_times_are_spelled_as_numpy_spells_them():
    dice = random.Random(0)
    counts = [0, -1, *(dice.randint(-(2**45), 2**47) for _ in range(500))]
    schema = {"type": "long", "logicalType": "timestamp-millis"}
    found = from_avro(schema, *(encoded('"long"', count) for count in counts))
    assert list(map(json.loads, found)) == [str(np.datetime64(count, "ms")) for count in counts]
    days = range(-800, 12_000)
    found = from_avro({"type": "int", "logicalType": "date"}, *(encoded('"int"', day) for day in days))
    assert list(map(json.loads, found)) == [str(date(1970, 1, 1) + timedelta(day)) for day in days]


def test_a_decimal_keeps_all_its_digits():
    numbers = [0, 1, -1, 255, -256, 10**38 - 1, -(2**127), 1250]
    values = [encoded('"bytes"', each.to_bytes(size, signed=True)) for each in numbers for size in (16, 20)]
    found = from_avro({"type": "bytes", "logicalType": "decimal", "scale": 2}, *values)
    assert found == [b"%de-2" % each for each in numbers for _ in range(2)]


def test_a_few_bytes_cannot_ask_for_much_time_or_memory():
    endless = encoded('"long"', 2**60)
    assert from_avro({"type": "array", "items": "null"}, endless, b"\2\0") == ["too_large", b"[null]"]
    assert from_avro({"type": "array", "items": "double"}, endless) == ["malformed"]
    chain = {"type": "record", "name": "Link", "fields": [{"name": "next", "type": ["null", "Link"]}]}
    assert from_avro(chain, b"\2" * 9999 + b"\0", b"\2\0") == ["too_deep", b'{"next":{"next":null}}']
    assert from_avro({"type": "bytes", "logicalType": "decimal"}, encoded('"bytes"', bytes(999))) == [
        "number_too_large"
    ]


def test_proto2_has_no_defaults_and_has_groups(tmp_path):
    text = """syntax = "proto2"; package shop;
    message Old { optional int32 a = 1 [default = 7]; repeated group Item = 2 { optional int32 b = 3; } }
    message Older { optional int32 a = 1; }"""
    kinds = classes(tmp_path, old=text)
    value = kinds("Old")(item=[{"b": 1}, {}]).SerializeToString()
    assert from_protobuf(kinds("Old"), value) == [b'{"item":[{"b":1},{}]}']
    assert from_protobuf(kinds("Older"), value + b"\x08\5", value[:-1]) == [b'{"a":5}', "malformed"]


def test_a_field_that_was_sent_as_another_type_is_not_taken_for_its_default(tmp_path):
    kinds = classes(tmp_path, a="message Sent { string age = 1; } message Read { double age = 1; }")
    assert from_protobuf(kinds("Read"), kinds("Sent")(age="31").SerializeToString()) == ["malformed"]


def test_the_type_of_bare_messages_needs_a_name_only_if_there_is_a_choice(tmp_path):
    one = 'import "google/protobuf/timestamp.proto"; message In {} message View { In a = 1; View b = 2; '
    one += "google.protobuf.Timestamp at = 3; }"
    assert type_in_file(compiled(tmp_path, a=one), None, "--message-type").full_name == "shop.View"
    path = compiled(tmp_path, a=one + "message Click { message Inner {} }")
    for name in ("Click.Inner", "Inner", "shop.Click.Inner"):
        assert type_in_file(path, name, "--message-type").full_name == "shop.Click.Inner"
    for name in (None, "Clik"):
        with pytest.raises(Refusal, match=r"--message-type must name one .*shop\.Click"):
            type_in_file(path, name, "--message-type")


def test_a_file_that_is_no_whole_descriptor_set_says_how_to_make_one(tmp_path):
    compiled(tmp_path, part="message Part {}")
    lacking_imports = compiled(tmp_path, a='import "part.proto"; message View { Part part = 1; }')
    for path in (tmp_path / "a.proto", lacking_imports):
        with pytest.raises(Refusal, match="protoc --include_imports"):
            type_in_file(path, None, "--message-type")
