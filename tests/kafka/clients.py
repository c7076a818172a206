"""Other people's clients, and a way to watch our source."""

import contextlib
import copy
import json
import threading
import time
from collections import defaultdict

import confluent_kafka
from kafka import KafkaConsumer, TopicPartition

from logitd.faults import Halt
from logitd.messages import Position
from logitd.settings.model import Settings
from logitd.sources.kafka.source import KafkaSource
from tests.support.cli import Service, summary
from tests.support.programs import eventually


def examples(count, first=0):
    return [
        json.dumps({"label": int(n % 3 == 0), "features": {"n": n / 7, "kind": f"k{n % 6}"}}).encode()
        for n in range(first, first + count)
    ]


def producer(broker, **config):
    """librdkafka's; write `linger.ms` as `linger_ms`."""
    config = {key.replace("_", "."): value for key, value in config.items()}
    return confluent_kafka.Producer(
        {"bootstrap.servers": broker.address, "enable.idempotence": True, **config}
    )


def send(broker, topic, values, partition=0, through=None, **fields):
    sender, failures = through if through is not None else producer(broker), []
    sender.list_topics(topic, timeout=30)
    for value in values:
        sender.produce(
            topic, value, partition=partition, on_delivery=lambda error, _: failures.append(error), **fields
        )
    assert sender.flush(60) == 0
    assert not any(failures)
    return values


def send_timed(broker, topic, records, **config):
    """Each record is a partition, a time in milliseconds, and a value or an object."""
    sender, failures = producer(broker, queue_buffering_max_messages=0, **config), []
    eventually(lambda: sender.list_topics(topic, timeout=30).topics[topic].partitions)
    for partition, moment, value in records:
        sender.produce(
            topic,
            value if isinstance(value, bytes) else json.dumps(value).encode(),
            partition=int(partition),
            timestamp=int(moment),
            on_delivery=lambda error, _: failures.append(error),
        )
    assert sender.flush(60) == 0
    assert not any(failures)


def hours_ago(hours):
    return int(1000 * (time.time() - 3600 * hours))


def run(broker, topic, state, *flags):
    """The arguments of `logitd run`."""
    return "run", "--bootstrap-servers", broker.address, "--topic", topic, "--state-dir", state, *flags


def trained(values, path):
    """The fingerprint of a model that has learned these messages from a file."""
    path.write_bytes(
        b"\n".join(each if isinstance(each, bytes) else json.dumps(each).encode() for each in values)
    )
    return summary("train", path, "--order", "given")["fingerprint"]


def through_kills(command, total, kills):
    """The summary of a run that is killed at several points on its way."""
    for kill in range(1, kills + 1):
        with Service(*command, "--checkpoint-interval", 0.01) as worker:
            goal = total * kill / (kills + 2)
            eventually(lambda: (worker.metric("logitd_model_examples") or 0) >= goal, pause=0.001)  # noqa: B023
    return summary(*command, "--stop-at-end")


def consume(broker, topic):
    """Each partition's records, as kafka-python's consumer gives them with read_committed."""
    consumer = KafkaConsumer(
        bootstrap_servers=broker.address,
        isolation_level="read_committed",
        auto_offset_reset="earliest",
        fetch_max_wait_ms=20,
    )
    partitions = [
        TopicPartition(topic, number) for number in eventually(lambda: consumer.partitions_for_topic(topic))
    ]
    consumer.assign(partitions)
    found, ends = defaultdict(list), consumer.end_offsets(partitions)
    while any(consumer.position(partition) < end for partition, end in ends.items()):
        for partition, records in consumer.poll(200).items():
            found[str(partition.partition)] += records
    consumer.close()
    return found


def reference(broker, topic):
    return {
        name: [(each.offset, each.value or b"") for each in records]
        for name, records in consume(broker, topic).items()
    }


def log_start(broker, topic):
    with contextlib.closing(KafkaConsumer(bootstrap_servers=broker.address)) as consumer:
        return min(consumer.beginning_offsets([TopicPartition(topic, 0)]).values())


def delete_before(broker, topic, offset, partition=0):
    with broker.admin() as admin:
        admin.delete_records({TopicPartition(topic, partition): offset})


def values_of(run):
    return [run.data[start:end].tobytes() for start, end in zip(run.starts, run.ends, strict=True)]


class Reading:
    """Reads a topic on a thread, and keeps the position as the worker does."""

    def __init__(self, broker, topic, position=None, **settings):
        self.source = KafkaSource(
            Settings(**{"bootstrap_servers": broker.address, "topic": topic, **settings})
        )
        self.position = copy.deepcopy(position) or Position()
        self.runs, self.halt, self._error = [], None, None
        self.stop = threading.Event()
        self.thread = threading.Thread(target=self._read, daemon=True)
        self.thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop.set()
        self.thread.join(60)
        self.source.close()
        assert not self.thread.is_alive()
        if self._error:
            raise self._error

    @property
    def records(self):
        found = defaultdict(list)
        for run in list(self.runs):
            for index, value in enumerate(values_of(run)):
                found[run.partition_of(index).name].append((int(run.offsets[index]), value))
        return dict(found)

    @property
    def in_order(self):
        return [value for run in list(self.runs) for value in values_of(run)]

    @property
    def values(self):
        return [value for _, records in sorted(self.records.items()) for _, value in records]

    def wait_for(self, count):
        eventually(lambda: sum(len(run.offsets) for run in self.runs) >= count or not self.thread.is_alive())
        assert self.halt is None, self.halt

    def wait_for_end(self):
        eventually(lambda: not self.thread.is_alive())

    def _read(self):
        try:
            for entry in self.source.read(copy.deepcopy(self.position), self.stop):
                if isinstance(entry, Position):
                    self.position = entry
                else:
                    self.position.cursors |= entry.cursors_after(0, len(entry.offsets))
                    self.runs.append(entry)
        except Halt as halt:
            self.halt = halt
        except Exception as error:
            self._error = error


def read(broker, topic, position=None, halts=None, **settings):
    """To the end of the topic, or to a halt for the reason `halts`."""
    with Reading(broker, topic, position, stop_at_end=True, **settings) as reading:
        reading.wait_for_end()
    assert (reading.halt and reading.halt.reason) == halts, reading.halt
    return reading
