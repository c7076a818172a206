"""Progressive log loss of logitd, Vowpal Wabbit and River: `python -m benchmarks.loss FOLDER`.

Each *.jsonl or *.jsonl.gz file there is a stream of {"label": 0 or 1, "features": {...}}, with flat features.
A peer-loss.json there, {stream: {"vw_default", "river_default", "vw_tuned", "river_tuned"}}, is compared with too.
"""

import argparse
import gzip
import json
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from logitd import Learner

Row = dict[str, Any]
Losses = dict[str, float]
OURS = {"default": {}} | {name: {"optimizer": name} for name in ("auto", "sgd", "momentum", "adam")}
VW_TUNING = [*(f"-l {rate}" for rate in (0.05, 0.15, 0.5, 1.5, 5, 15)), "--coin", "--ftrl"]
RIVER_TUNING = {"SGD": (0.003, 0.03, 0.3, 3), "AdaGrad": (0.03, 0.1, 0.3, 1, 3), "Adam": (0.001, 0.01, 0.1)}
NUISANCES: dict[str, Callable[[int], Any]] = {
    "serial number": lambda index: index + 1,
    "Unix ms": lambda index: 1_700_000_000_000 + 137 * index,
    "Unix seconds": lambda index: 1_700_000_000 + index // 7,
    "jittered ms": lambda index: 1_700_000_000_000 + 137 * index + hash((index, 0)) % 1000,
    "ISO time": lambda index: datetime.fromtimestamp(1_700_000_000 + 0.137 * index, UTC).isoformat(),
    "unique id": lambda index: f"id-{index * 0x9E3779B97F4A7C15 % 2**64:x}",
}


class Stream(NamedTuple):
    rows: list[Row]
    labels: list[int]


def read(path: Path, seed: int | None) -> Stream:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        messages = [json.loads(line) for line in file if line.strip()]
    if seed is not None:
        np.random.default_rng(seed).shuffle(messages)
    return Stream([one["features"] for one in messages], [int(one["label"] == 1) for one in messages])


def ours(stream: Stream, **settings: Any) -> dict[str, Any]:
    learner = Learner(**settings)
    learner.learn_many(*stream)
    return learner.summary()


def typed(rows: list[Row]) -> list[tuple[Row, Row]]:
    """For the peers, which must be told: each row's numbers, and its categories and words as indicators."""
    wordy = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            if isinstance(value, str):
                wordy[name].append(len(value.split()) >= 3)
    text = {name for name, flags in wordy.items() if np.mean(flags) > 0.5}

    def split(row: Row) -> tuple[Row, Row]:
        numbers, indicators = {}, {}
        for name, value in row.items():
            if isinstance(value, str):
                parts = re.findall(r"\w+", value.lower()) if name in text else [value]
                indicators |= {f"{name}={part}": 1 for part in parts}
            elif value is not None:
                numbers[name] = float(value)
        return numbers, indicators

    return list(map(split, rows))


def mean_loss(probabilities: Any, labels: list[int]) -> float:
    right = np.where(labels, probabilities, 1 - np.asarray(probabilities))
    return float(-np.log(right.clip(1e-15)).mean())


def vowpal_wabbit(rows: list[tuple[Row, Row]], labels: list[int], options: str = "") -> float:
    unsafe = str.maketrans(" :|\t\n", "_____")
    lines = (
        f"{2 * label - 1} | "
        + " ".join(f"{name.translate(unsafe)}:{x}" for name, x in (numbers | indicators).items())
        for (numbers, indicators), label in zip(rows, labels, strict=True)
    )
    flags = f"-m vowpalwabbit --quiet --loss_function logistic -b 22 -d examples -p logits {options}".split()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "examples").write_text("\n".join(lines) + "\n", encoding="utf-8")
        subprocess.run([sys.executable, *flags], cwd=folder, check=True)
        return mean_loss(1 / (1 + np.exp(-np.loadtxt(Path(folder, "logits")))), labels)


def river(
    rows: list[tuple[Row, Row]],
    labels: list[int],
    optimizer: str = "SGD",
    rate: float = 0.01,
    scale: bool = True,
) -> float:
    from river import linear_model, optim, preprocessing

    scaler, probabilities = preprocessing.StandardScaler(), []
    model = linear_model.LogisticRegression(getattr(optim, optimizer)(rate))
    scaled = scaler.transform_one if scale else dict
    for (numbers, indicators), label in zip(rows, labels, strict=True):
        probabilities.append(model.predict_proba_one(scaled(numbers) | indicators)[True])
        scaler.learn_one(numbers)
        model.learn_one(scaled(numbers) | indicators, label)
    return mean_loss(probabilities, labels)


def measure(stream: Stream, tune: bool) -> Losses:
    told = typed(stream.rows), stream.labels
    losses = {name: ours(stream, **settings)["log_loss"] for name, settings in OURS.items()}
    losses |= {"constant": mean_loss(np.mean(stream.labels), stream.labels)}
    losses |= {"vw_default": vowpal_wabbit(*told), "river_default": river(*told)}
    if tune:
        tried = [
            river(*told, name, rate, scale)
            for name, rates in RIVER_TUNING.items()
            for rate in rates
            for scale in (True, False)
        ]
        losses["vw_tuned"] = min(
            losses["vw_default"], *(vowpal_wabbit(*told, options) for options in VW_TUNING)
        )
        losses["river_tuned"] = min(losses["river_default"], *tried)
    return losses


def nuisance_costs(stream: Stream) -> Losses:
    """Percent more loss with a field that says nothing; "full" has room for twice the other features."""
    clean, costs = ours(stream), {}
    for name, value in NUISANCES.items():
        noisy = stream._replace(rows=[row | {"extra": value(index)} for index, row in enumerate(stream.rows)])
        for title, settings in (
            (name, {}),
            (f"{name}, full", {"max_features": max(1024, 2 * clean["features"])}),
        ):
            costs[title] = 100 * (ours(noisy, **settings)["log_loss"] / clean["log_loss"] - 1)
    return costs


def compare(table: dict[str, Losses], peers: dict[str, Losses], source: str) -> None:
    for kind in ("default", "tuned"):
        best = {
            stream: min(losses[f"vw_{kind}"], losses[f"river_{kind}"])
            for stream, losses in peers.items()
            if stream in table and f"vw_{kind}" in losses
        }
        for name in ("default", "auto") if best else ():
            ratios = np.array([table[stream][name] / loss for stream, loss in best.items()])
            print(
                f"{name} / better {kind} peer ({source}): geometric mean {np.exp(np.log(ratios).mean()):.3f}, "
                f"median {np.median(ratios):.3f}, ahead on {(ratios < 1).sum()} of {len(ratios)}, "
                f"worst {ratios.max():.3f}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shuffle", type=int, metavar="SEED", help="shuffle each stream first")
    parser.add_argument(
        "--tune", action="store_true", help="also tune the peers on each stream; 20 times as slow"
    )
    parser.add_argument(
        "--nuisance", action="store_true", help="measure what a timestamp or an id costs instead"
    )
    arguments, table = parser.parse_args(), {}
    paths = sorted([*arguments.folder.glob("*.jsonl"), *arguments.folder.glob("*.jsonl.gz")])
    if not paths:
        parser.error(f"{arguments.folder} has no .jsonl or .jsonl.gz file")
    for path in paths:
        name, stream = path.name.partition(".jsonl")[0], read(path, arguments.shuffle)
        table[name] = nuisance_costs(stream) if arguments.nuisance else measure(stream, arguments.tune)
        if len(table) == 1:
            print(f"| stream | examples | {' | '.join(table[name])} |\n|{'---|' * (len(table[name]) + 2)}")
        cells = (
            f"{value:+.1f}%" if arguments.nuisance else f"{value:#.4g}" for value in table[name].values()
        )
        print(f"| {name} | {len(stream.labels):,} | {' | '.join(cells)} |", flush=True)
    if not arguments.nuisance:
        compare(table, table, "this run")
        if (recorded := arguments.folder / "peer-loss.json").exists() and arguments.shuffle is None:
            compare(table, json.loads(recorded.read_text()), recorded.name)


if __name__ == "__main__":
    main()
