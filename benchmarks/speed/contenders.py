"""logitd as a user runs it, and each peer with its best settings."""

import json
import os
import re
import shlex
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.speed.lab import FEW, Data, Lab
from benchmarks.speed.timing import Contender, Timing, timed
from tests.support.cli import command
from tests.support.s3 import BUCKET

VW = [sys.executable, "-m", "vowpalwabbit", "--loss_function", "logistic"]
VW_BITS = ["-b", "20"]
VW_JSON = ["--json", "--chain_hash"]
FW_FLAGS = (
    "--keep f -b 22 --adaptive --sgd -l 0.1 --power_t 0.5 --loss_function logistic --link logistic --hash all"
)
# With its defaults, kcat stalls for a second whenever its queue is full.
KCAT_TUNING = ["fetch.wait.max.ms=10", "queued.min.messages=10000000", "queued.max.messages.kbytes=2000000"]


def from_command(name: str, data: Data, run: Callable[[Data], Timing], *key: Any) -> Contender:
    return Contender(name, data.count, lambda: run(data), lambda: run(data.few()), (name, data.tls, *key))


def learn(*arguments: Any, **options: Any) -> Timing:
    seconds, done = timed(command(*arguments, "--json"), **options)
    summary = json.loads(done.stdout)
    return Timing(summary["examples"], seconds, summary["log_loss"])


def topic_flags(lab: Lab, data: Data, layout: str = "json") -> list[Any]:
    tls = ["--security-protocol", "SSL", "--ssl-ca-file", lab.authority] if data.tls else []
    return ["--bootstrap-servers", lab.address(data), "--topic", lab.topic(data, layout), *tls]


def our_run(lab: Lab, data: Data, *flags: Any, layout: str = "json") -> Contender:
    def run(data: Data) -> Timing:
        topic = topic_flags(lab, data, layout)
        return learn("run", *topic, "--state-dir", lab.fresh_state(), "--stop-at-end", *flags)

    lab.topic(data, layout)
    return from_command("logitd", data, run, "run", *flags)


def our_train(lab: Lab, data: Data, layout: str, *flags: Any, s3: dict[str, str] | None = None) -> Contender:
    """With the variables that reach an `s3` server, it keeps its checkpoint there."""

    def run(data: Data) -> Timing:
        state = f"s3://{BUCKET}/{uuid.uuid4().hex}" if s3 else lab.fresh_state()
        return learn(
            "train", lab.file(data, layout), "--state-dir", state, *flags, env=os.environ | (s3 or {})
        )

    lab.file(data, layout)
    return from_command("logitd", data, run, "train", layout, *flags)


def our_predict(lab: Lab, data: Data, state: Path) -> Contender:
    def run(data: Data) -> Timing:
        with (out := lab.folder / "predictions").open("w") as file:
            seconds, _ = timed(command("predict", lab.file(data, "json"), "--state-dir", state), stdout=file)
        return Timing(out.read_bytes().count(b"\n"), seconds)

    return from_command("logitd", data, run, "predict")


def our_evaluate(lab: Lab, data: Data, state: Path) -> Contender:
    def run(data: Data) -> Timing:
        return learn("evaluate", lab.file(data, "json"), "--state-dir", state)

    return from_command("logitd", data, run, "evaluate")


def our_score(lab: Lab, data: Data, state: Path) -> Contender:
    """The label stands for an id, as a field to keep."""

    def run(data: Data) -> Timing:
        output = ["--output-topic", lab.empty_topic(data.partitions), "--keep", "label"]
        seconds, done = timed(
            command(
                "score", *topic_flags(lab, data), *output, "--state-dir", state, "--stop-at-end", "--json"
            )
        )
        return Timing(json.loads(done.stdout)["predictions"], seconds)

    lab.topic(data, "json")
    few = data._replace(count=FEW)  # of the same shape, since a scorer rejects what its model does not know
    return Contender("logitd", data.count, lambda: run(data), lambda: run(few), "score")


def our_produce(lab: Lab, data: Data) -> Contender:
    def run(data: Data) -> Timing:
        topic = ["--bootstrap-servers", lab.broker.address, "--topic", lab.empty_topic()]
        seconds, done = timed(command("produce", lab.file(data, "json"), *topic))
        return Timing(int(re.findall(r"(\d+) messages were written", done.stderr)[0]), seconds)

    return from_command("logitd", data, run, "produce")


def vw(words: list[Any]) -> Timing:
    seconds, done = timed(words)
    report = dict(re.findall(r"^(.+) = (\S+)", done.stderr + done.stdout, re.MULTILINE))
    return Timing(int(report["number of examples"]), seconds, float(report["average loss"]))


def vw_on_file(lab: Lab, data: Data, *flags: Any, layout: str = "vw", name: str = "vw") -> Contender:
    lab.file(data, layout)
    return from_command(name, data, lambda data: vw([*VW, *flags, "-d", lab.file(data, layout)]), *flags)


def _kcat_reading(lab: Lab, data: Data, layout: str) -> list[str]:
    tls = ["security.protocol=ssl", f"ssl.ca.location={lab.authority}"] if data.tls else []
    kcat = ["kcat", "-C", "-e", "-q", "-b", lab.address(data), "-t", lab.topic(data, layout)]
    return kcat + [f"-X{setting}" for setting in KCAT_TUNING + tls]


def vw_between_topics(lab: Lab, data: Data, model: Path) -> Contender:
    def run(data: Data) -> Timing:
        scorer = [*VW, "-t", "-i", str(model), "--link", "logistic", "-d", "/dev/stdin", "-p", "/dev/fd/3"]
        writer = ["kcat", "-P", "-b", lab.broker.address, "-t", lab.empty_topic(data.partitions)]
        stages = (
            shlex.join(_kcat_reading(lab, data, "vw")),
            f"{shlex.join(scorer)} 3>&1 1>&2",
            shlex.join(writer),
        )
        return vw(["bash", "-o", "pipefail", "-c", " | ".join(stages)])._replace(log_loss=None)

    lab.topic(data, "vw")
    return from_command("kcat | vw -t | kcat", data, run)


def vw_on_topic(lab: Lab, data: Data, layout: str = "vw") -> Contender:
    def run(data: Data) -> Timing:
        kcat = _kcat_reading(lab, data, layout)
        learner = VW + VW_BITS + ["-d", "/dev/stdin"] + (VW_JSON if layout == "vw.json" else [])
        return vw(["sh", "-c", f"{shlex.join(kcat)} | {shlex.join(learner)}"])

    lab.topic(data, layout)
    return from_command("kcat | vw --json" if layout == "vw.json" else "kcat | vw", data, run)


def _fw(lab: Lab, source: Path, before: str = "") -> Timing:
    """Fwumious Wabbit reads only a file named *.vw, with a list of its namespaces beside it."""
    (lab.folder / "vw_namespace_map.csv").write_text("f,f\n")
    link = lab.folder / "in.vw"
    link.unlink(missing_ok=True)
    link.symlink_to(source)
    learner = shlex.join([str(lab.fw), "--data", str(link), *FW_FLAGS.split()])
    seconds, done = timed(["sh", "-c", before + learner])
    return Timing(int(re.findall(r"rows: (\d+)", done.stderr)[0]), seconds)


def fw_on_file(lab: Lab, data: Data) -> list[Contender]:
    """This and the next give no contender without --fw."""
    if not lab.fw:
        return []
    lab.file(data, "fw.vw")
    return [from_command("fw", data, lambda data: _fw(lab, lab.file(data, "fw.vw")))]


def fw_on_topic(lab: Lab, data: Data) -> list[Contender]:
    def run(data: Data) -> Timing:
        return _fw(lab, Path("/dev/stdin"), f"{shlex.join(_kcat_reading(lab, data, 'fw.vw'))} | ")

    if not lab.fw:
        return []
    lab.topic(data, "fw.vw")
    return [from_command("kcat | fw", data, run)]


def program_command(module: str, *arguments: Any) -> list[str]:
    return [sys.executable, "-m", f"benchmarks.speed.programs.{module}", *map(str, arguments)]


def program(name: str, count: int, module: str, *arguments: Any) -> Contender:
    words = program_command(module, count, *arguments)
    return Contender(name, count, lambda: Timing(**json.loads(timed(words)[1].stdout)))
