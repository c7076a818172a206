"""What must stay small as the worker grows or idles."""

import itertools
import json
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from kafka import KafkaProducer

from benchmarks.speed import contenders as who
from benchmarks.speed import cpu, join, shapes
from benchmarks.speed.comparisons import MAIN_EXAMPLES, Comparison, Contenders
from benchmarks.speed.lab import FEW, Data, Lab
from benchmarks.speed.serving import PATIENCE_SECONDS, Server, unlabelled
from benchmarks.speed.shapes import CLICKS
from benchmarks.speed.timing import Failure, Timing, timed
from tests.support.cli import command

MANY_FEATURES = 10_000_000
ROOM = ["--max-features", 2**24]
LEARNED = "logitd_examples_total"


class Bound(NamedTuple):
    work: str
    unit: str
    measure: Callable[[], float]
    once: bool = False  # too slow to repeat


def bounds(lab: Lab) -> Iterator[Bound]:
    for partitions in (1, 48, 1000):
        work = f"idle topic of {partitions:,} partition(s), from send to learned, 99th percentile"
        yield Bound(work, "ms", partial(_idle_delay, lab, partitions))
    for path in ("/metrics", "/predict"):
        yield Bound(f"{path} while learning flat out, 99th percentile", "ms", partial(_busy_delay, lab, path))
    yield Bound("10 million features, longest stall at a checkpoint", "s", partial(_stall, lab), True)
    yield Bound("10 million features, restart until ready", "s", partial(_restart, lab))
    yield Bound("--help", "s", lambda: timed(command("--help"))[0])
    yield Bound("a settings error", "s", lambda: timed(command("train", "-", "--l1", "x"), status=2)[0])
    yield Bound("first compile, with its notice", "s", partial(_first_compile, lab), True)
    clicks = lab.data(CLICKS, MAIN_EXAMPLES)._replace(partitions=4)
    work = "CPU for each example"
    yield Bound(
        f"{work}, two shards over one worker", "times", partial(_cpu_ratio, lab, clicks, itertools.count())
    )
    for who_learns, shards in {"one worker": 1, "two shards": 2}.items():
        for part in cpu.Cost._fields:
            measure = partial(_cpu_time, lab, clicks, shards, part, itertools.count())
            yield Bound(f"{work}, {who_learns}, {part.replace('_', ' ')}", "µs", measure)
    small = lab.data(shapes.SMALL, MAIN_EXAMPLES)
    for work, data in {"": small, " on 1,000 partitions": small._replace(partitions=1000)}.items():
        yield Bound(
            f"a small model's worker{work}, peak memory", "MB", partial(_topic_memory, lab, data), True
        )
    for work, joined in {"--label-topic": True, "joined beforehand": False}.items():
        yield Bound(
            f"20 million examples, {work}, peak memory", "MB", partial(_join_memory, lab, joined), True
        )


def large_beside_small(lab: Lab) -> Comparison:
    def prepare(_: ExitStack) -> Contenders:
        state, learned = _large_model(lab)

        def run(data: Data) -> Timing:
            """From the end of loading, which takes several times as long as the learning and varies more."""
            words = command(
                "train", lab.file(data, "json"), "--state-dir", lab.fresh_state(state), *ROOM, "--json"
            )
            done, ended = timed(words)[1], datetime.now(UTC)
            loaded = next(json.loads(line) for line in done.stderr.splitlines() if "Going on from" in line)
            seconds = (ended - datetime.fromisoformat(loaded["time"])).total_seconds()
            return Timing(json.loads(done.stdout)["examples"] - learned, seconds)

        large = who.from_command(
            "logitd", lab.data(shapes.with_ids(learned), MAIN_EXAMPLES // 2), run, "large"
        )
        small = who.our_train(lab, lab.data(shapes.with_ids(1000), MAIN_EXAMPLES // 2), "json")
        return large, replace(small, name="logitd with a small model")

    return Comparison("train, 10 million features", prepare)


@cache
def _large_model(lab: Lab) -> tuple[Path, int]:
    """Its folder, and its examples, nearly all of which brought new ids."""
    features, state = lab.scaled(MANY_FEATURES), lab.folder / "large"
    count = features // shapes.ID_FIELDS * shapes.RETURN_PERIOD // (shapes.RETURN_PERIOD - 1)
    path = lab.file(Data(shapes.with_ids(count, in_order=True), count), "json")
    summary = json.loads(timed(command("train", path, "--state-dir", state, "--json", *ROOM))[1].stdout)
    if summary["features"] < features:
        raise Failure(f"the large model has only {summary['features']} features")
    return state, count


def _worker(lab: Lab, stack: ExitStack, topic: str, *flags: Any, start: Path | None = None) -> Server:
    where = ["--bootstrap-servers", lab.broker.address, "--topic", topic]
    return Server(stack, command("run", *where, "--state-dir", lab.fresh_state(start), *flags))


def _wait_for(worker: Server, examples: int, pause: float = 0) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while worker.metric(LEARNED) < examples:
        if time.monotonic() > deadline:
            raise Failure(f"the worker never learned {examples} examples")
        time.sleep(pause)


def _delays(lab: Lab, worker: Server, topic: str) -> Iterator[float]:
    """From each send until /metrics shows it learned, so the send and a scrape are counted too."""
    with closing(KafkaProducer(bootstrap_servers=lab.broker.address, linger_ms=0)) as producer:
        for number, line in enumerate(shapes.SMALL.text(0, 10_000, "json").splitlines(), 1):
            time.sleep(0.01)
            started = time.perf_counter()
            producer.send(topic, line).get(PATIENCE_SECONDS)
            _wait_for(worker, number)
            if number > 5:  # the first also wait for the producer to connect
                yield time.perf_counter() - started


def _idle_delay(lab: Lab, partitions: int) -> float:
    with ExitStack() as stack:
        topic = lab.empty_topic(partitions)
        delays = stack.enter_context(closing(_delays(lab, _worker(lab, stack, topic), topic)))
        return 1000 * float(np.percentile([next(delays) for _ in range(150)], 99))


def _busy_delay(lab: Lab, path: str) -> float:
    data, delays = lab.data(CLICKS, MAIN_EXAMPLES), []
    body = json.dumps(unlabelled(1)[0]).encode() if path == "/predict" else b""
    with ExitStack() as stack:
        worker = _worker(lab, stack, lab.topic(data, "json"))
        _wait_for(worker, 1)
        while worker.metric(LEARNED) < data.count:
            started = time.perf_counter()
            worker.ask(path, body)
            delays.append(time.perf_counter() - started)
            time.sleep(0.01)
    return 1000 * float(np.percentile(delays, 99)) if delays else float("nan")


def _cpu_ratio(lab: Lab, data: Data, repeats: Iterator[int]) -> float:
    repeat = next(repeats)
    return cpu.cost(lab, data, 2, repeat).total / cpu.cost(lab, data, 1, repeat).total


def _cpu_time(lab: Lab, data: Data, shards: int, part: str, repeats: Iterator[int]) -> float:
    return float(getattr(cpu.cost(lab, data, shards, next(repeats)), part))


def _stall(lab: Lab) -> float:
    """The longest wait of a trickle of messages, while two checkpoints are written."""
    topic, longest = lab.empty_topic(), 0.0
    with ExitStack() as stack:
        worker = _worker(lab, stack, topic, "--checkpoint-interval", 2, *ROOM, start=_large_model(lab)[0])
        delays = stack.enter_context(closing(_delays(lab, worker, topic)))
        next(delays)  # the first messages are not timed, so checkpoints among them must not count
        folder = lab.folder / "state"
        before = set(folder.glob("*.logitd"))
        while len(set(folder.glob("*.logitd")) - before) < 2:
            longest = max(longest, next(delays))
    return longest


def _restart(lab: Lab) -> float:
    with ExitStack() as stack:
        return _worker(lab, stack, lab.empty_topic(), *ROOM, start=_large_model(lab)[0]).seconds_to_ready


def _first_compile(lab: Lab) -> float:
    nothing_cached = {**os.environ, "NUMBA_CACHE_DIR": str(lab.folder / "compiled")}
    seconds, done = timed(command("train", lab.file(Data(CLICKS, FEW), "json")), env=nothing_cached)
    if "Compiling" not in done.stderr:
        raise Failure("the first compile gave no notice")
    return seconds


def _topic_memory(lab: Lab, data: Data) -> float:
    who.our_run(lab, data.few()).run()  # compiling is not what is measured
    return _peak_memory(lab, who.topic_flags(lab, data), data.count)


def _join_memory(lab: Lab, joined: bool) -> float:
    who.learn("run", *join.filled(lab, FEW, joined), "--state-dir", lab.fresh_state(), "--stop-at-end")
    count = lab.scaled(join.EXAMPLES)
    return _peak_memory(lab, join.filled(lab, count, joined), count)


def _peak_memory(lab: Lab, topic_flags: list[Any], examples: int) -> float:
    with ExitStack() as stack:
        worker = Server(stack, command("run", *topic_flags, "--state-dir", lab.fresh_state()))
        _wait_for(worker, examples, pause=0.1)
        status = Path(f"/proc/{worker.process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6
