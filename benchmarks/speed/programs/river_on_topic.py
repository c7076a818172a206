"""River behind kafka-python: COUNT BROKER TOPIC [AVRO_SCHEMA]."""

import io
import sys
import time

import fastavro
import orjson
from kafka import KafkaConsumer

from benchmarks.speed.programs.result import report
from benchmarks.speed.programs.river_model import RiverModel


def main(count: int, broker: str, topic: str, schema_text: str = "") -> None:
    schema = fastavro.parse_schema(orjson.loads(schema_text)) if schema_text else None
    consumer = KafkaConsumer(
        topic, bootstrap_servers=broker, auto_offset_reset="earliest", max_poll_records=5000
    )
    model, started = RiverModel(), 0.0
    while model.examples < count:
        for records in consumer.poll(1000).values():
            started = started or time.perf_counter()
            for record in records[: count - model.examples]:
                value = record.value
                example = (
                    fastavro.schemaless_reader(io.BytesIO(value[5:]), schema)
                    if schema
                    else orjson.loads(value)
                )
                model.learn(example["features"], example["label"])
    report(model.examples, started, model.log_loss)


if __name__ == "__main__":
    main(int(sys.argv[1]), *sys.argv[2:])
