"""What is timed beside what, and the goal for each ratio."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.speed import contenders as who
from benchmarks.speed import serving, shapes
from benchmarks.speed.lab import Data, Lab
from benchmarks.speed.shapes import CLICKS
from benchmarks.speed.timing import Contender
from tests.kafka.stand_in import StandIn

MAIN_EXAMPLES, OTHER_EXAMPLES, RIVER_EXAMPLES = 2_000_000, 600_000, 20_000
REAL_BYTES = 300 * 2**20  # of JSON, for each real stream
Pair = tuple[Contender, Contender]


class Comparison(NamedTuple):
    work: str
    goal: float | None
    prepare: Callable[[ExitStack], Pair]  # ours and the other; the stack holds their servers


def comparisons(lab: Lab, real: list[Path]) -> Iterator[Comparison]:
    yield from _on_topics(lab)
    yield from _on_files(lab)
    yield from _in_use(lab)
    for path in real:
        yield Comparison(f"run, {path.name.split('.')[0]} (real)", 2, partial(_real_stream, lab, path))


def _on_topics(lab: Lab) -> Iterator[Comparison]:
    main, other = lab.data(CLICKS, MAIN_EXAMPLES), lab.data(CLICKS, OTHER_EXAMPLES)
    yield Comparison("run, click log", 3, partial(_beside_vw, lab, main))
    for work, goal, peer in [
        (
            "the limit",
            None,
            lambda: who.program("fetch and discard", main.count, "discard", *_where(lab, main)),
        ),
        ("vw on JSON", 4, lambda: who.vw_on_topic(lab, other, "vw.json")),
        ("River", 40, lambda: _river_on(lab, "River", main, "json")),
    ]:
        yield Comparison(f"run, click log, to {work}", goal, lambda _, p=peer: (who.our_run(lab, main), p()))
    for work, data in {
        "200 dense floats": lab.data(shapes.DENSE, 80_000),
        "short raw text": lab.data(shapes.TEXT, 1_500_000),
        "five small fields": lab.data(shapes.SMALL, MAIN_EXAMPLES),
        **{codec: other._replace(codec=codec) for codec in ("lz4", "snappy", "zstd", "gzip")},
        "one record a batch": other._replace(batch_records=1),
        "12 partitions": other._replace(partitions=12),
        "TLS": other._replace(tls=True),
    }.items():
        yield Comparison(f"run, {work}", 2, partial(_beside_vw, lab, data))
    yield Comparison("run, Avro", 3, partial(_avro, lab))


def _on_files(lab: Lab) -> Iterator[Comparison]:
    data = lab.data(CLICKS, OTHER_EXAMPLES)
    for work, layout in [("JSON Lines", "json"), ("CSV", "csv"), ("vw text", "vw")]:
        yield Comparison(f"train, {work}", 2, partial(_train, lab, data, layout))
    for flags in ["--optimizer sgd", "--optimizer momentum", "--optimizer adam", "--l1 1e-6 --l2 1e-6"]:
        yield Comparison(f"train {flags}", 0.75, partial(_beside_default, lab, data, flags))
    yield Comparison("train --optimizer auto", 0.4, partial(_beside_default, lab, data, "--optimizer auto"))
    yield Comparison("train --cross", 2, partial(_cross, lab, data))


def _in_use(lab: Lab) -> Iterator[Comparison]:
    yield Comparison("predict FILE", 2, partial(_predict, lab, lab.data(CLICKS, OTHER_EXAMPLES)))
    river, idle = serving.PEERS
    for work, goal, sizes in [("one example", 2, (1, 3000)), ("100 examples", 10, (100, 300))]:
        yield Comparison(f"POST /predict, {work}", goal, partial(serving.contenders, lab, *sizes, river))
        yield Comparison(
            f"POST /predict, {work}, to the limit", None, partial(serving.contenders, lab, *sizes, idle)
        )
    yield Comparison("Learner.learn_one", 2, partial(_library, lab, "learn_one", "River"))
    yield Comparison("Learner.learn_many", 2, partial(_library, lab, "learn_many", "scikit-learn"))
    yield Comparison("produce", 1, partial(_produce, lab))


def _where(lab: Lab, data: Data, layout: str = "json") -> tuple[str, str]:
    return lab.broker.address, lab.topic(data, layout)


def _beside_vw(lab: Lab, data: Data, _: ExitStack) -> Pair:
    return who.our_run(lab, data), who.vw_on_topic(lab, data)


def _real_stream(lab: Lab, path: Path, stack: ExitStack) -> Pair:
    shape = shapes.real(path)
    count = REAL_BYTES * 1000 // len(shape.text(0, 1000, "json"))
    return _beside_vw(lab, lab.data(shape, count), stack)


def _river_on(lab: Lab, name: str, data: Data, layout: str, *schema: Any) -> Contender:
    return who.program(
        name, lab.scaled(RIVER_EXAMPLES), "river_on_topic", *_where(lab, data, layout), *schema
    )


def _avro(lab: Lab, stack: ExitStack) -> Pair:
    data, schema = lab.data(CLICKS, 100_000), json.dumps(shapes.avro_schema())
    registry = stack.enter_context(StandIn(lambda *_: (200, {"schema": schema})))
    ours = who.our_run(lab, data, "--format", "avro", "--schema-registry-url", registry.url, layout="avro")
    return ours, _river_on(lab, "fastavro with River", data, "avro", schema)


def _train(lab: Lab, data: Data, layout: str, _: ExitStack) -> Pair:
    return who.our_train(lab, data, layout), who.vw_on_file(lab, data, *who.VW_BITS)


def _beside_default(lab: Lab, data: Data, flags: str, _: ExitStack) -> Pair:
    return who.our_train(lab, data, "json", *flags.split()), who.our_train(lab, data, "json")


def _cross(lab: Lab, data: Data, _: ExitStack) -> Pair:
    peer = who.vw_on_file(lab, data, *who.VW_BITS, "-q", "ab", layout="namespaces.vw", name="vw -q")
    return who.our_train(lab, data, "json", "--cross", shapes.CROSSES), peer


def _predict(lab: Lab, data: Data, _: ExitStack) -> Pair:
    state, model = lab.folder / "trained", lab.folder / "model.vw"
    who.learn("train", lab.file(data, "json"), "--state-dir", state)
    who.vw([*who.VW, *who.VW_BITS, "-d", lab.file(data, "vw"), "-f", model])
    flags = ["-t", "-i", model, "-p", lab.folder / "predictions"]
    return who.our_predict(lab, data, state), who.vw_on_file(lab, data, *flags, name="vw -t")


def _library(lab: Lab, method: str, peer: str, _: ExitStack) -> Pair:
    data = lab.data(CLICKS, 100_000)
    count, path = lab.scaled(RIVER_EXAMPLES) if peer == "River" else data.count, lab.file(data, "json")
    return who.program("logitd", data.count, "library", path, method), who.program(
        peer, count, "library", path, peer
    )


def _produce(lab: Lab, _: ExitStack) -> Pair:
    data = lab.data(CLICKS, OTHER_EXAMPLES)
    where = lab.file(data, "json"), lab.broker.address, lab.empty_topic()
    return who.our_produce(lab, data), who.program("kafka-python", lab.scaled(30_000), "send_loop", *where)
