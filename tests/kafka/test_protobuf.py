"""Protobuf on a topic, as confluent-kafka's own serializer writes it, and bare."""

import json
import random
from datetime import UTC, datetime

import pytest
from confluent_kafka.schema_registry import Schema
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from tests.kafka.clients import hours_ago, producer, read, run, send, send_timed, trained
from tests.kafka.protos import classes, compiled
from tests.kafka.schemas import IN_HEADER, parsed, record

DEVICE = "enum Os { UNKNOWN = 0; IOS = 1; ANDROID = 2; } message Device { Os os = 1; float inches = 2; }"
CLICK = """import "device.proto"; import "google/protobuf/timestamp.proto";
message Other { message First {} message Second { int32 label = 1; string kind = 2; } }
message Click {
  int32 label = 1; int64 age = 2; Device device = 3; google.protobuf.Timestamp at = 4;
  map<string, double> scores = 5; repeated string tags = 6; optional bool member = 7;
}"""


@pytest.fixture(scope="module")
def kinds(tmp_path_factory):
    return classes(tmp_path_factory.mktemp("protos"), device=DEVICE, click=CLICK)


@pytest.fixture
def write(broker, topic, registry):
    registry.settings["format"] = "protobuf"
    sender = producer(broker)

    def write(*messages, conf=None):
        serializers = {type(each): ProtobufSerializer(type(each), registry.client, conf) for each in messages}
        for message in messages:
            context = SerializationContext(topic, MessageField.VALUE, [])
            sender.produce(topic, serializers[type(message)](message, context), headers=context.headers)
        assert sender.flush(60) == 0

    return write


def clicks(count):
    dice = random.Random(0)
    for number in range(count):
        yield {
            "label": number % 2,
            "age": dice.choice([0, 31, 2**40]),
            "device": {"os": dice.choice(["UNKNOWN", "IOS"]), "inches": dice.choice([0, 6.1])},
            "at": datetime(2027, 1, 1 + number % 9, number % 24, tzinfo=UTC),
            "scores": {dice.choice("abc"): dice.random()},
            "tags": dice.sample(["x", "y", "z"], number % 3),
            **({"member": False} if number % 5 else {}),
        }


def test_it_gives_the_same_model_as_the_equal_json(broker, topic, registry, write, kinds, cli, tmp_path):
    write(*(kinds("Click")(**click) for click in clicks(300)))
    flags = "--format", "protobuf", "--schema-registry-url", registry.url, "--stop-at-end"
    found = cli.summary(*run(broker, topic, tmp_path / "state", *flags))
    as_json = [click | {"at": click["at"].isoformat()} for click in clicks(300)]
    assert (found["examples"], found["fingerprint"]) == (300, trained(as_json, tmp_path / "a.jsonl"))
    assert all("format=serialized" in path for path in registry.paths if path.startswith("/schemas/ids"))


@pytest.mark.parametrize("conf", [None, IN_HEADER], ids=["prefix", "header"])
def test_each_message_is_read_as_the_type_and_the_version_that_wrote_it(
    broker, topic, registry, write, kinds, tmp_path, conf
):
    evolved = classes(tmp_path, click="message Click { int32 label = 1; reserved 2; string city = 8; }")(
        "Click"
    )
    second = kinds("Other.Second")
    write(second(label=1, kind="a"), evolved(city="Köln"), second(), evolved(), conf=conf)
    assert parsed(read(broker, topic, **registry.settings)) == [
        {"label": 1, "kind": "a"},
        {"label": 0, "city": "Köln"},
        {"label": 0, "kind": ""},
        {"label": 0, "city": ""},
    ]


def test_confluent_s_own_types_need_not_be_registered(broker, topic, registry, write):
    from confluent_kafka.schema_registry.confluent.types.decimal_pb2 import Decimal
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    field = {"name": "price", "number": 1, "type_name": ".confluent.type.Decimal"}
    file = descriptor_pb2.FileDescriptorProto(
        name="priced.proto",
        dependency=[Decimal.DESCRIPTOR.file.name],
        message_type=[{"name": "Priced", "field": [field]}],
    )
    pool = descriptor_pool.Default()
    pool.Add(file)
    priced = message_factory.GetMessageClass(pool.FindMessageTypeByName("Priced"))
    write(priced(price=Decimal(value=(-1250).to_bytes(2, signed=True), precision=4, scale=2)))
    assert parsed(read(broker, topic, **registry.settings)) == [{"price": -12.5}]


def test_bare_messages_are_read_by_a_descriptor_set(broker, topic, kinds, tmp_path):
    second = kinds("Other.Second")
    good = second(label=1, kind="a").SerializeToString()
    send(broker, topic, [good, b"", None, good[:-1], b'{"label": 1}', b"\0\0\0\0\1\0" + good])
    path = compiled(tmp_path, device=DEVICE, click=CLICK)
    reading = read(broker, topic, format="protobuf", descriptor_set=path, message_type="Second")
    assert reading.values == [b'{"label":1,"kind":"a"}', b'{"label":0,"kind":""}', b"", b"", b"", b""]
    hints = [run.hint(index, "malformed") for run in reading.runs for index in run.refused]
    assert hints == [
        *["it is not a Protobuf message of the type shop.Other.Second"] * 2,
        "it has a Schema Registry frame; set --schema-registry-url",
    ]


def test_bare_labels_have_a_type_of_their_own(broker, topic, name, cli, tmp_path):
    text = "message View { double age = 1; string id = 2; } message Click { string id = 1; }"
    kinds, labels = classes(tmp_path, a=text), broker.create_topic(f"{name}-labels")
    views = [kinds("View")(age=number / 3, id=f"v{number}") for number in range(8)]
    send_timed(broker, topic, [(0, hours_ago(2), view.SerializeToString()) for view in views])
    clicked = [kinds("Click")(id=view.id).SerializeToString() for view in views[:2]]
    send_timed(broker, labels, [(0, hours_ago(2), click) for click in clicked])
    flags = ["--format", "protobuf", "--descriptor-set", tmp_path / "types.desc", "--message-type", "View"]
    flags += ["--label-topic", labels, "--join-on", "id", "--label-message-type", "Click", "--stop-at-end"]
    assert cli.summary(*run(broker, topic, tmp_path / "state", *flags))["label_rate"] == 0.25


def test_messages_that_grow_manyfold_come_in_runs_of_a_bounded_size(broker, topic, tmp_path):
    fields = " ".join(f"int32 a_rather_long_name_{number} = {number};" for number in range(1, 1000))
    send(broker, topic, [b"\x08%c" % (number % 100) for number in range(500)])
    path = compiled(tmp_path, a=f"message Wide {{ {fields} }}")
    reading = read(broker, topic, format="protobuf", descriptor_set=path)
    assert [json.loads(value[:60].split(b",")[0] + b"}") for value in reading.values] == [
        {"a_rather_long_name_1": number % 100} for number in range(500)
    ]
    assert max(len(run.data) for run in reading.runs) < 5 * 2**20 < sum(map(len, reading.values))


@pytest.mark.parametrize("format", ["avro", "protobuf", "bare"])
def test_a_topic_that_is_read_as_json_says_what_it_looks_like(
    broker, topic, registry, write, kinds, cli, tmp_path, format
):
    click = kinds("Click")(label=1, age=31)
    if format == "avro":
        encode = AvroSerializer(registry.client, record(label="int"))
        send(broker, topic, [encode({"label": 1}, SerializationContext(topic, MessageField.VALUE))])
    elif format == "bare":
        send(broker, topic, [click.SerializeToString()])
    else:
        write(click)
    where = "--bootstrap-servers", broker.address, "--topic", topic
    advice = "--format protobuf and --descriptor-set" if format == "bare" else "looks like Avro or Protobuf"
    result = cli.run("run", *where, "--state-dir", tmp_path, "--stop-at-end")
    assert result.code == 1
    assert advice in next(line for line in result.log.splitlines() if line.startswith("Halted"))
    assert advice in str(json.loads(cli.run("check", *where, "--json").output)["findings"])


def test_the_wrong_one_of_the_two_formats_names_the_right_one(broker, topic, registry, write, kinds, caplog):
    write(kinds("Click")(label=1))
    read(broker, topic, **registry.settings | {"format": "avro"})
    assert "set --format protobuf" in caplog.text


def test_a_registry_that_gives_only_text_is_named_as_the_cause(broker, topic, registry, caplog):
    number = registry.client.register_schema("a", Schema('syntax = "proto3"; message A {}', "PROTOBUF"))
    send(broker, topic, [b"\0" + number.to_bytes(4) + b"\0"])
    read(broker, topic, **registry.settings | {"format": "protobuf"})
    assert "format=serialized" in caplog.text
