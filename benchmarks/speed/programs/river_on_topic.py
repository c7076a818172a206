"""River behind kafka-python: COUNT BROKER TOPIC FORMAT [SCHEMA]."""

import io
import operator
import sys
import time
from collections.abc import Callable
from typing import Any

import fastavro
import orjson
from kafka import KafkaConsumer

from benchmarks.speed.programs.protobuf_class import protobuf_class
from benchmarks.speed.programs.result import report
from benchmarks.speed.programs.river_model import RiverModel


def reader(format: str, schema: str) -> Callable[[bytes], tuple[dict[str, Any], int]]:
    """From a message to its features and its label."""
    parts = operator.itemgetter("features", "label")
    if format == "json":
        return lambda value: parts(orjson.loads(value))
    if format == "avro":
        parsed = fastavro.parse_schema(orjson.loads(schema))
        return lambda value: parts(fastavro.schemaless_reader(io.BytesIO(value[5:]), parsed))
    click_class = protobuf_class(schema)
    names = [field.name for field in click_class().features.DESCRIPTOR.fields]
    values = operator.attrgetter(*names)  # several times faster than `MessageToDict`

    def read(value: bytes) -> tuple[dict[str, Any], int]:
        click = click_class.FromString(value[6:])
        return dict(zip(names, values(click.features), strict=True)), click.label

    return read


def main(count: int, broker: str, topic: str, format: str, schema: str = "") -> None:
    read = reader(format, schema)
    consumer = KafkaConsumer(
        topic, bootstrap_servers=broker, auto_offset_reset="earliest", max_poll_records=5000
    )
    model, started = RiverModel(), 0.0
    while model.examples < count:
        for records in consumer.poll(1000).values():
            started = started or time.perf_counter()
            for record in records[: count - model.examples]:
                model.learn(*read(record.value))
    report(model.examples, started, model.log_loss)


if __name__ == "__main__":
    main(int(sys.argv[1]), *sys.argv[2:])
