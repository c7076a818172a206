"""Learning from dicts that are already in memory: COUNT FILE WAY."""

import gc
import itertools
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import orjson

from benchmarks.speed.programs.result import report

Rows = list[dict[str, Any]]
Outcome = tuple[int, float]  # examples, and their progressive log loss
BATCH = 1000


def learn_one(rows: Rows, labels: list[int]) -> Outcome:
    from logitd import Learner

    learner = Learner()
    for row, label in zip(rows, labels, strict=True):
        learner.learn_one(row, label)
    return _outcome(learner.summary())


def alternating(rows: Rows, labels: list[int]) -> Outcome:
    """As River is used, and as it is timed here."""
    from logitd import Learner

    learner = Learner()
    for row, label in zip(rows, labels, strict=True):
        learner.predict_one(row)
        learner.learn_one(row, label)
    return _outcome(learner.summary())


def learn_many(rows: Rows, labels: list[int]) -> Outcome:
    from logitd import Learner

    learner = Learner()
    for start in range(0, len(rows), BATCH):
        learner.learn_many(rows[start : start + BATCH], labels[start : start + BATCH])
    return _outcome(learner.summary())


def _outcome(summary: dict[str, Any]) -> Outcome:
    return summary["examples"], summary["log_loss"]


def river(rows: Rows, labels: list[int]) -> Outcome:
    from benchmarks.speed.programs.river_model import RiverModel

    model = RiverModel()
    for row, label in zip(rows, labels, strict=True):
        model.learn(row, label)
    return model.examples, model.log_loss


def scikit_learn(rows: Rows, labels: list[int]) -> Outcome:
    """Each batch is scored before it is learned. It diverges on raw counts, so it gets their logarithms."""
    from sklearn.feature_extraction import FeatureHasher
    from sklearn.linear_model import SGDClassifier

    hasher, losses = FeatureHasher(2**18, alternate_sign=False), []
    model = SGDClassifier("log_loss", learning_rate="constant", eta0=0.01, shuffle=False)
    for start in range(0, len(rows), BATCH):
        batch, wanted = (
            hasher.transform(rows[start : start + BATCH]).log1p(),
            np.array(labels[start : start + BATCH]),
        )
        logits = model.decision_function(batch) if start else np.zeros(len(wanted))
        losses.append(np.logaddexp(0, (1 - 2 * wanted) * logits))
        model.partial_fit(batch, wanted, classes=[0, 1])
    return sum(map(len, losses)), float(np.concatenate(losses).mean())


WAYS: dict[str, Callable[[Rows, list[int]], Outcome]] = {
    "learn_one": learn_one,
    "alternating": alternating,
    "learn_many": learn_many,
    "River": river,
    "scikit-learn": scikit_learn,
}


def main(count: int, path: str, way: str) -> None:
    gc.disable()  # or it would walk the rows, which are no part of the work, again and again
    with open(path, "rb") as lines:
        examples = [orjson.loads(line) for line in itertools.islice(lines, count)]
    rows, labels = [each["features"] for each in examples], [each["label"] for each in examples]
    WAYS[way](rows[: 2 * BATCH], labels[: 2 * BATCH])  # imports, and loads compiled code
    started = time.perf_counter()
    learned, log_loss = WAYS[way](rows, labels)
    report(learned, started, log_loss)


if __name__ == "__main__":
    main(int(sys.argv[1]), *sys.argv[2:])
