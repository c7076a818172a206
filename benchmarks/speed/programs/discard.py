"""The limit of the main path, which is to fetch and check the records and do nothing more: COUNT BROKER TOPIC."""

import sys
import time
from threading import Event

from benchmarks.speed.programs.result import report
from logitd import process
from logitd.messages import Messages, Position
from logitd.settings.model import load
from logitd.sources.kafka.source import KafkaSource


def main(broker: str, topic: str) -> None:
    process.prepare(stoppable=False)
    settings = load({"bootstrap_servers": broker, "topic": topic, "stop_at_end": True})
    warm_up = KafkaSource(settings).read(Position(), Event())
    next(run for run in warm_up if isinstance(run, Messages))
    warm_up.close()
    started, runs = time.perf_counter(), KafkaSource(settings).read(Position(), Event())
    report(sum(len(run.offsets) for run in runs if isinstance(run, Messages)), started)
    process.leave(0)


if __name__ == "__main__":
    main(*sys.argv[2:])
