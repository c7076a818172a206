"""Schema Registry framing, as confluent-kafka's own serializers write it."""

import json
import sys
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet
import pytest
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from logitd.faults import Refusal
from tests.kafka.clients import Reading, producer, read, run, send
from tests.kafka.schemas import IN_HEADER, encoded, parsed, record
from tests.support.cli import Service
from tests.support.programs import eventually

CLICK = record(label="int", age="double")


@pytest.fixture
def write(broker, topic, registry):
    def write(schema, *values, serializer=AvroSerializer, conf=None):
        conf = {"subject.name.strategy": lambda *_: "clicks", **(conf or {})}
        encode = serializer(schema_registry_client=registry.client, schema_str=schema, conf=conf)
        sender = producer(broker)
        for value in values:
            context = SerializationContext(topic, MessageField.VALUE, [("trace", b"1")])
            encoded = encode(value, context)
            send(broker, topic, [encoded], through=sender, headers=context.headers)
        return encoded

    return write


@pytest.mark.parametrize("conf", [None, IN_HEADER], ids=["prefix", "header"])
def test_each_message_is_read_by_the_schema_that_wrote_it(broker, topic, registry, write, conf):
    old, new = {"label": 0, "age": 31.5}, {"label": 1, "city": "Köln", "tags": ["a"], "extra": {"x": 2}}
    evolved = record(
        label="int",
        city=["null", "string"],
        tags={"type": "array", "items": "string"},
        extra={"type": "map", "values": "long"},
    )
    for schema, value in [(CLICK, old), (evolved, new), (CLICK, old)]:
        write(schema, value, conf=conf)
    assert parsed(read(broker, topic, **registry.settings)) == [old, new, old]


def test_logical_types_and_bytes(broker, topic, registry, write):
    schema = record(
        price={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
        at=["null", {"type": "long", "logicalType": "timestamp-millis"}],
        day={"type": "int", "logicalType": "date"},
        id={"type": "string", "logicalType": "uuid"},
        raw="bytes",
        kind={"type": "enum", "name": "Kind", "symbols": ["A", "B"]},
        gap="double",
    )
    same = {"id": str(uuid.UUID(int=5)), "kind": "B"}
    when = {"at": datetime.fromtimestamp(86400, UTC), "day": date(1970, 1, 3)}
    write(schema, {"price": Decimal("-12.50"), "raw": b"\x12\x34", "gap": float("nan"), **when, **same})
    assert parsed(read(broker, topic, **registry.settings)) == [
        {
            "price": -12.5,
            "at": "1970-01-02T00:00:00.000",
            "day": "1970-01-03",
            "raw": "0x1234",
            "gap": None,
            **same,
        }
    ]


def test_a_schema_that_refers_to_another(broker, topic, registry, write):
    registry.client.register_schema("device", Schema(record("Device", os="string"), "AVRO"))
    value = {"label": 1, "device": {"os": "ios"}}
    write(
        Schema(record(label="int", device="Device"), "AVRO", [SchemaReference("Device", "device", 1)]), value
    )
    assert parsed(read(broker, topic, **registry.settings)) == [value]


def registered(registry, schema, *references):
    """The frame of a schema, for those that the serializer does not take."""
    references = [SchemaReference(name, name, 1) for name in references]
    return b"\0" + registry.client.register_schema("clicks", Schema(schema, "AVRO", references)).to_bytes(4)


def test_a_union_of_references_and_schemas_that_bend_the_rules(broker, topic, registry):
    view, click = record("View", page="string"), record("Buy", price="double")
    for name, schema in [("View", view), ("Buy", click)]:
        registry.client.register_schema(name, Schema(schema, "AVRO"))
    bent = json.loads(record(age="double", price={"type": "bytes", "logicalType": "decimal", "scale": 2}))
    bent["fields"][0]["default"] = None
    debezium = record(
        amount=json.loads(record("io.debezium.data.VariableScaleDecimal", scale="int", value="bytes"))
    )
    cents = (1250).to_bytes(2)
    values = [
        registered(registry, '["View", "Buy"]', "View", "Buy")
        + encoded(f"[{view}, {click}]", {"price": 2.5}),
        registered(registry, json.dumps(bent))
        + encoded(record(age="double", price="bytes"), {"age": 1, "price": cents}),
        registered(registry, debezium) + encoded(debezium, {"amount": {"scale": 3, "value": cents}}),
    ]
    send(broker, topic, values)
    assert parsed(read(broker, topic, **registry.settings)) == [
        {"price": 2.5},
        {"age": 1, "price": 12.5},
        {"amount": 1.25},
    ]
    assert registry.paths[-1].endswith(f"?subject={topic}-value")


def test_a_schema_that_cannot_be_read_is_named_once_with_why(broker, topic, registry, caplog):
    send(broker, topic, [registered(registry, record(device="Missing")) + b"\0"] * 3)
    assert sum(len(run.refused) for run in read(broker, topic, **registry.settings).runs) == 3
    (line,) = [message for message in caplog.messages if "schema 300" in message]
    assert "Missing" in line


def test_a_time_gives_the_same_model_as_in_parquet(broker, topic, registry, write, cli, tmp_path):
    rows = [{"label": n % 2, "at": datetime(2027, 1, 1 + n % 2, n % 5, tzinfo=UTC)} for n in range(12)]
    write(record(label="int", at={"type": "long", "logicalType": "timestamp-micros"}), *rows)
    pa.parquet.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    avro = "--format", "avro", "--schema-registry-url", registry.url, "--stop-at-end"
    found = cli.summary(*run(broker, topic, tmp_path / "state", *avro))
    assert found["fingerprint"] == cli.fingerprint(tmp_path / "a.parquet")


def test_bad_messages_are_refused_and_their_neighbours_read(broker, topic, registry, write):
    good = write(CLICK, {"label": 1, "age": 2.0})
    bad = [good[:-1], good + b"x", b"\0\0\0\0\7" + good[5:], b'{"label": 1}', b"\0", b""]
    send(broker, topic, [*bad, None, good])
    reading = read(broker, topic, **registry.settings)
    assert sorted(run.offsets[index] for run in reading.runs for index in run.refused) == [1, 2, 3, 4, 5, 6]
    assert reading.values[7:] == [b"", reading.values[0]]
    assert [run.raw.record(i).value for run in reading.runs for i in range(len(run.offsets))][1:7] == bad


def test_a_registry_that_is_away_pauses_reading_and_loses_nothing(broker, topic, registry, write, caplog):
    values = [{"label": 1, "age": float(age)} for age in range(3)]
    write(CLICK, *values)
    registry.away = True
    with Reading(broker, topic, **registry.settings) as reading:
        eventually(lambda: "Schema Registry" in caplog.text)
        assert (reading.runs, reading.source.ready()) == ([], False)
        registry.away = False
        reading.wait_for(3)
    assert parsed(reading) == values


def test_avro_labels_are_joined_to_avro_examples(broker, topic, registry, write, tmp_path):
    kind = record(id="long", type="string", age="double")
    write(kind, *({"id": n % 8, "type": "view" if n < 8 else "click", "age": 1.0} for n in range(10)))
    join = ["--label-topic", topic, "--join-on", "id", "--where", "type=view", "--label-where", "type=click"]
    avro = ["--format", "avro", "--schema-registry-url", registry.url, "--label-window", "3s", "--json"]
    with Service(*run(broker, topic, tmp_path, *join, *avro)) as worker:
        worker.wait_for_examples(8)
        assert worker.stop()["label_rate"] == 0.25


def test_a_wrong_registry_password_or_address_halts(broker, topic, registry, write):
    write(CLICK, {"label": 1, "age": 2.0})
    registry.credentials = "reader:open sesame"
    halt = read(
        broker, topic, halts="access_denied", schema_registry_auth="reader:guess", **registry.settings
    ).halt
    assert "--schema-registry-auth" in str(halt)
    assert "guess" not in str(halt)
    right = registry.settings | {"schema_registry_auth": registry.credentials}
    assert len(read(broker, topic, **right).values) == 1
    right["schema_registry_url"] += "/elsewhere"
    assert "--schema-registry-url" in str(read(broker, topic, halts="access_denied", **right).halt)


@pytest.mark.parametrize("conf", [None, IN_HEADER], ids=["prefix", "header"])
def test_framed_json_needs_no_setting(broker, topic, write, conf):
    value = {"label": 1, "age": 31}
    write('{"title": "Click", "type": "object"}', value, serializer=JSONSerializer, conf=conf)
    send(broker, topic, [json.dumps(value).encode()])
    assert parsed(read(broker, topic)) == [value, value]


def test_avro_says_what_it_needs(broker, monkeypatch):
    with pytest.raises(Refusal, match="needs --schema-registry-url"):
        Reading(broker, "clicks", format="avro")
    monkeypatch.setitem(sys.modules, "fastavro", None)
    with pytest.raises(Refusal, match=r'pip install "\.\[avro\]"'):
        Reading(broker, "clicks", format="avro")
