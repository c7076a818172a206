"""kafka-python's plain loop of `send`: COUNT FILE BROKER TOPIC."""

import itertools
import sys
import time

from kafka import KafkaProducer

from benchmarks.speed.programs.result import report


def main(count: int, path: str, broker: str, topic: str) -> None:
    producer = KafkaProducer(bootstrap_servers=broker, linger_ms=20, batch_size=2**19)
    producer.send(topic, b"{}").get(60)  # connects
    started = time.perf_counter()
    with open(path, "rb") as lines:
        sent = [producer.send(topic, line.rstrip()) for line in itertools.islice(lines, count)]
    producer.flush()
    report(sum(future.succeeded() for future in sent), started)


if __name__ == "__main__":
    main(int(sys.argv[1]), *sys.argv[2:])
