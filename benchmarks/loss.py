"""The log loss of what logitd serves, beside Vowpal Wabbit, River and LightGBM: `python -m benchmarks.loss FOLDER`.

Each *.jsonl or *.jsonl.gz file there is a stream of {"label": 0 or 1, "features": {...}}, with flat features. The
peers' losses are read from a peer-served.json there, as {stream: {way: {peer: loss}}}, or else measured.
"""

import argparse
import gzip
import json
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.served.nuisances import NUISANCES
from benchmarks.served.peers import peer_losses
from benchmarks.served.ways import WAYS, Losses, mean_loss, served_losses, tenths
from logitd import Learner

OPTIMIZERS = ("adagrad", "auto", "sgd", "momentum", "adam")
BASELINES = {
    "the better default": ("vw_default", "river_default"),
    "the best of all": ("vw_default", "river_default", "vw_tuned", "river_tuned", "trees"),
    "the base rate": ("base_rate",),
}


class Result(NamedTuple):
    ours: dict[str, Losses]  # by optimizer, and then by way; "reported" is its `log_loss`
    peers: dict[str, Losses]  # by way, and then by peer


def read(path: Path) -> tuple[list[dict[str, Any]], list[int]]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        messages = [json.loads(line) for line in file if line.strip()]
    return [one["features"] for one in messages], [int(one["label"] == 1) for one in messages]


def name_of(path: Path) -> str:
    return path.name.partition(".jsonl")[0]


def measure(path: Path, optimizers: list[str], recorded: dict[str, Any], tune: bool) -> Result:
    stream, ours = read(path), {}
    for optimizer in optimizers:
        learner = Learner(optimizer=optimizer)
        ours[optimizer] = served_losses(learner, *stream) | {"reported": learner.summary()["log_loss"]}
    return Result(ours, recorded.get(name_of(path)) or peer_losses(*stream, tune))


def nuisance_costs(path: Path) -> list[str]:
    """How much a field that says nothing adds to the frozen loss, and how many features it brings."""
    rows, labels = read(path)
    clean, known = frozen_loss(rows, labels)
    noisy = (
        frozen_loss([row | {"extra": value(index)} for index, row in enumerate(rows)], labels)
        for value in NUISANCES.values()
    )
    return [f"{loss / clean - 1:+.1%}, {features - known:+,}" for loss, features in noisy]


def frozen_loss(rows: list[dict[str, Any]], labels: list[int]) -> tuple[float, int]:
    learner, learned, answers = Learner(), 0, []
    for start, stop in tenths(len(rows)).items():
        learner.learn_many(rows[learned:start], labels[learned:start])
        answers.extend(learner.predict_many(rows[start:stop]))
        learned = start
    return mean_loss(answers, labels[len(labels) // 2 :]), learner.summary()["features"]


def print_table(titles: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    titles = list(titles)
    print(f"\n| {' | '.join(titles)} |\n|{'---|' * len(titles)}")
    for row in rows:
        cells = (f"{cell:#.3g}" if isinstance(cell, float) else cell or "–" for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)


def stream_row(name: str, result: Result) -> list[Any]:
    ours, late = next(iter(result.ours.values())), result.peers["late"]
    peers = map(late.get, ("vw_default", "river_default", "trees", "base_rate"))
    return [name, *(ours[way] for way in (*WAYS, "reported")), *peers]


def summary_row(results: list[Result], optimizer: str, baseline: str, way: str) -> list[str]:
    best = [min(filter(None, map(result.peers[way].get, BASELINES[baseline]))) for result in results]
    ratios = np.array([result.ours[optimizer][way] for result in results]) / best
    figures = (np.exp(np.log(ratios).mean()), np.median(ratios), ratios.max())
    ahead = f"{(ratios < 1).sum()} of {len(ratios)}"
    return [optimizer, baseline, way, *(f"{figure:.3f}" for figure in figures), ahead]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--optimizers", nargs="+", choices=OPTIMIZERS, default=OPTIMIZERS[:1])
    parser.add_argument("--peers", action="store_true", help="measure the peers even where they are recorded")
    parser.add_argument("--tune", action="store_true", help="also tune the peers that are measured")
    parser.add_argument(
        "--nuisance", action="store_true", help="measure what a timestamp or an id costs instead"
    )
    arguments = parser.parse_args()
    paths = sorted([*arguments.folder.glob("*.jsonl"), *arguments.folder.glob("*.jsonl.gz")])
    if not paths:
        parser.error(f"{arguments.folder} has no .jsonl or .jsonl.gz file")
    record = arguments.folder / "peer-served.json"
    recorded = json.loads(record.read_text()) if record.exists() and not arguments.peers else {}
    names = list(map(name_of, paths))
    with ProcessPoolExecutor() as pool:
        if arguments.nuisance:
            costs = zip(names, pool.map(nuisance_costs, paths), strict=True)
            print_table(["stream", *NUISANCES], ([name, *own] for name, own in costs))
            return
        job = partial(measure, optimizers=arguments.optimizers, recorded=recorded, tune=arguments.tune)
        results = list(pool.map(job, paths))
    print_table(
        ["stream", *WAYS, "reported", "Vowpal Wabbit", "River", "LightGBM", "base rate"],
        map(stream_row, names, results),
    )
    print_table(
        ["optimizer", "over", "way", "geometric mean", "median", "worst", "ahead on"],
        (
            summary_row(results, one, baseline, way)
            for one in arguments.optimizers
            for baseline in BASELINES
            for way in WAYS
        ),
    )


if __name__ == "__main__":
    main()
