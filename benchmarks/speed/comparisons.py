"""What is timed beside what. Each workload is timed once, with all that it is compared with."""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.speed import contenders as who
from benchmarks.speed import join, serving, shapes
from benchmarks.speed.lab import Data, Lab
from benchmarks.speed.shapes import CLICKS
from benchmarks.speed.timing import Contender
from tests.kafka.stand_in import StandIn
from tests.support.s3 import s3_server

MAIN_EXAMPLES, OTHER_EXAMPLES, RIVER_EXAMPLES = 2_000_000, 600_000, 20_000
REAL_BYTES = 300 * 2**20  # of JSON, for each real stream
Contenders = tuple[Contender, ...]  # logitd, and then what it is compared with
VARIANTS = [*(f"--optimizer {name}" for name in ("sgd", "momentum", "adam", "auto")), "--l1 1e-6 --l2 1e-6"]


class Comparison(NamedTuple):
    work: str
    prepare: Callable[[ExitStack], Contenders]  # the stack holds their servers


def comparisons(lab: Lab, real: list[Path]) -> Iterator[Comparison]:
    yield from _on_topics(lab)
    yield from _on_files(lab)
    yield from _in_use(lab)
    for path in real:
        yield Comparison(f"run, {path.name.split('.')[0]} (real)", partial(_real_stream, lab, path))


def _on_topics(lab: Lab) -> Iterator[Comparison]:
    other = lab.data(CLICKS, OTHER_EXAMPLES)
    yield Comparison("run, click log", partial(_click_log, lab))
    for work, data in {
        "200 dense floats": lab.data(shapes.DENSE, 80_000),
        "short raw text": lab.data(shapes.TEXT, 1_500_000),
        "five small fields": lab.data(shapes.SMALL, MAIN_EXAMPLES),
        **{codec: other._replace(codec=codec) for codec in ("lz4", "snappy", "zstd", "gzip")},
        "one record a batch": other._replace(batch_records=1),
        "TLS": other._replace(tls=True),
    }.items():
        yield Comparison(f"run, {work}", partial(_beside_vw, lab, data))
    for partitions in (48, 1000):
        yield Comparison(
            f"run, {partitions:,} partitions in time order", partial(_partitions, lab, partitions)
        )
    yield Comparison("run --label-topic", partial(join.contenders, lab))
    yield Comparison("run, Avro", partial(_with_schema, lab, "avro"))
    yield Comparison("run, Protobuf", partial(_with_schema, lab, "protobuf"))


def _on_files(lab: Lab) -> Iterator[Comparison]:
    data = lab.data(CLICKS, OTHER_EXAMPLES)
    yield Comparison("train, JSON Lines", partial(_train, lab, data))
    yield Comparison("train --cross", partial(_cross, lab, data))
    if shutil.which("weed"):
        yield Comparison("train, checkpoint to S3", partial(_to_bucket, lab, data))


def _in_use(lab: Lab) -> Iterator[Comparison]:
    yield Comparison("predict FILE", partial(_predict, lab, lab.data(CLICKS, OTHER_EXAMPLES)))
    yield Comparison("evaluate FILE", partial(_evaluate, lab, lab.data(CLICKS, OTHER_EXAMPLES)))
    for work, data in {
        "click log": lab.data(CLICKS, OTHER_EXAMPLES),
        "48 partitions": lab.data(CLICKS, OTHER_EXAMPLES)._replace(partitions=48),
        "five small fields": lab.data(shapes.SMALL, MAIN_EXAMPLES),
    }.items():
        yield Comparison(f"score, {work}", partial(_score, lab, data))
    yield Comparison("POST /predict, one example", partial(serving.contenders, lab, 1, 3000))
    yield Comparison("POST /predict, 100 examples", partial(serving.contenders, lab, 100, 300))
    yield Comparison("Learner.learn_one", partial(_library, lab, "learn_one", "River"))
    yield Comparison("Learner.predict_one, then learn_one", partial(_library, lab, "alternating", "River"))
    yield Comparison("Learner.learn_many", partial(_library, lab, "learn_many", "scikit-learn"))
    yield Comparison("produce", partial(_produce, lab))


def _click_log(lab: Lab, _: ExitStack) -> Contenders:
    data = lab.data(CLICKS, MAIN_EXAMPLES)
    return (
        who.our_run(lab, data),
        *who.fw_on_topic(lab, data),
        who.vw_on_topic(lab, data),
        who.vw_on_topic(lab, lab.data(CLICKS, OTHER_EXAMPLES), "vw.json"),
        _river_on(lab, "River", data, "json"),
        who.program("limit: fetch and discard", data.count, "discard", *_where(lab, data)),
    )


def _where(lab: Lab, data: Data, layout: str = "json") -> tuple[str, str]:
    return lab.broker.address, lab.topic(data, layout)


def _beside_vw(lab: Lab, data: Data, _: ExitStack) -> Contenders:
    return who.our_run(lab, data), who.vw_on_topic(lab, data)


def _partitions(lab: Lab, partitions: int, _: ExitStack) -> Contenders:
    data = lab.data(CLICKS, MAIN_EXAMPLES)
    one = replace(who.our_run(lab, data), name="logitd on one partition")
    return who.our_run(lab, data._replace(partitions=partitions)), one


def _real_stream(lab: Lab, path: Path, stack: ExitStack) -> Contenders:
    shape = shapes.real(path)
    count = REAL_BYTES * 1000 // len(shape.text(0, 1000, "json"))
    return _beside_vw(lab, lab.data(shape, count), stack)


def _river_on(lab: Lab, name: str, data: Data, layout: str, *schema: Any) -> Contender:
    return who.program(
        name, lab.scaled(RIVER_EXAMPLES), "river_on_topic", *_where(lab, data, layout), layout, *schema
    )


def _with_schema(lab: Lab, format: str, stack: ExitStack) -> Contenders:
    data = lab.data(CLICKS, OTHER_EXAMPLES)
    schema = json.dumps(shapes.avro_schema()) if format == "avro" else shapes.protobuf_schema()
    registry = stack.enter_context(
        StandIn(lambda *_: (200, {"schema": schema, "schemaType": format.upper()}))
    )
    return (
        who.our_run(lab, data, "--format", format, "--schema-registry-url", registry.url, layout=format),
        _river_on(lab, f"{'fastavro' if format == 'avro' else 'protobuf'} with River", data, format, schema),
        replace(who.our_run(lab, data), name="logitd on JSON"),
    )


def _train(lab: Lab, data: Data, _: ExitStack) -> Contenders:
    formats = {"CSV": "csv", "Parquet": "parquet", "vw text": "vw"}
    return (
        who.our_train(lab, data, "json"),
        *who.fw_on_file(lab, data),
        who.vw_on_file(lab, data, *who.VW_BITS),
        *(
            replace(who.our_train(lab, data, layout), name=f"logitd on {name}")
            for name, layout in formats.items()
        ),
        *(
            replace(who.our_train(lab, data, "json", *flags.split()), name=f"logitd {flags}")
            for flags in VARIANTS
        ),
    )


def _cross(lab: Lab, data: Data, _: ExitStack) -> Contenders:
    peer = who.vw_on_file(lab, data, *who.VW_BITS, "-q", "ab", layout="namespaces.vw", name="vw -q")
    return who.our_train(lab, data, "json", "--cross", shapes.CROSSES), peer


def _to_bucket(lab: Lab, data: Data, stack: ExitStack) -> Contenders:
    (folder := lab.folder / "s3").mkdir()
    variables = stack.enter_context(s3_server(folder))
    plain = replace(who.our_train(lab, data, "json"), name="logitd with a folder")
    return who.our_train(lab, data, "json", s3=variables), plain


def _trained(lab: Lab, data: Data) -> tuple[Path, Path]:
    """Our state folder, and Vowpal Wabbit's model."""
    state, model = lab.folder / f"trained-{data.shape.name}", lab.folder / "model.vw"
    who.learn("train", lab.file(data, "json"), "--state-dir", state)
    who.vw([*who.VW, *who.VW_BITS, "-d", lab.file(data, "vw"), "-f", model])
    return state, model


def _score(lab: Lab, data: Data, _: ExitStack) -> Contenders:
    state, model = _trained(lab, lab.data(data.shape, OTHER_EXAMPLES))
    return who.our_score(lab, data, state), who.vw_between_topics(lab, data, model)


def _predict(lab: Lab, data: Data, _: ExitStack) -> Contenders:
    state, model = _trained(lab, data)
    flags = ["-t", "-i", model, "-p", lab.folder / "predictions"]
    return who.our_predict(lab, data, state), who.vw_on_file(lab, data, *flags, name="vw -t")


def _evaluate(lab: Lab, data: Data, _: ExitStack) -> Contenders:
    state, model = _trained(lab, data)
    return who.our_evaluate(lab, data, state), who.vw_on_file(lab, data, "-t", "-i", model, name="vw -t")


def _library(lab: Lab, method: str, peer: str, _: ExitStack) -> Contenders:
    data = lab.data(CLICKS, 100_000)
    count, path = lab.scaled(RIVER_EXAMPLES) if peer == "River" else data.count, lab.file(data, "json")
    return who.program("logitd", data.count, "library", path, method), who.program(
        peer, count, "library", path, peer
    )


def _produce(lab: Lab, _: ExitStack) -> Contenders:
    data = lab.data(CLICKS, OTHER_EXAMPLES)
    where = lab.file(data, "json"), lab.broker.address, lab.empty_topic()
    return who.our_produce(lab, data), who.program("kafka-python", lab.scaled(30_000), "send_loop", *where)
