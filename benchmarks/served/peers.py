"""Vowpal Wabbit, River and LightGBM. They are told the types of the fields, and the hour and weekday of a time."""

import re
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np

from benchmarks.served.ways import WAYS, Losses, mean_loss, served_losses, tenths

VW_TUNING = ("-l 0.1", "-l 2", "-l 10", "--coin", "--ftrl")
RIVER_TUNING = (("SGD", 0.1), ("AdaGrad", 0.1))
MOST_TREE_COLUMNS = 1000  # a stream with more is text, for which trees are not tried
_UNSAFE = str.maketrans(" :|\t\n", "_____")


class Typed(NamedTuple):
    numbers: dict[str, float]
    categories: dict[str, str]
    tokens: list[str]  # words and tags

    @property
    def indicators(self) -> dict[str, float]:
        return dict.fromkeys([*map("=".join, self.categories.items()), *self.tokens], 1)


def typed(rows: list[dict[str, Any]]) -> list[Typed]:
    wordy = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            if isinstance(value, str):
                wordy[name].append(len(value.split()) >= 3)
    text = {name for name, flags in wordy.items() if np.mean(flags) > 0.5}
    return [_typed_row(row, text) for row in rows]


def _typed_row(row: dict[str, Any], text: set[str]) -> Typed:
    found = Typed({}, {}, [])
    for name, value in row.items():
        if time := _as_time(name, value):
            found.categories.update({f"{name}.hour": str(time.hour), f"{name}.weekday": str(time.weekday())})
        elif name in text or isinstance(value, list):
            parts = re.findall(r"\w+", value.lower()) if name in text else value
            found.tokens.extend(f"{name}={part}" for part in parts)
        elif isinstance(value, str) or name.endswith("Id"):
            found.categories[name] = str(value)
        elif value is not None:
            found.numbers[name] = float(value)
    return found


def _as_time(name: str, value: Any) -> datetime | None:
    if name == "timestamp" and isinstance(value, int):
        return datetime.fromtimestamp(value, UTC)
    with suppress(ValueError, TypeError):
        return datetime.fromisoformat(value) if ":" in value else None
    return None


class BaseRate:
    """It predicts the share of positives so far."""

    def __init__(self) -> None:
        self.positives, self.examples = 0.5, 1

    def learn_one(self, _: Any, label: int) -> None:
        self.positives += label
        self.examples += 1

    def predict_one(self, _: Any) -> float:
        return self.positives / self.examples


class VowpalWabbit:
    def __init__(self, options: str = "") -> None:
        from vowpalwabbit import Workspace

        self._model = Workspace(f"--quiet --loss_function logistic --link logistic -b 22 {options}")

    @staticmethod
    def line(row: Typed) -> str:
        return "| " + " ".join(
            f"{name.translate(_UNSAFE)}:{x}" for name, x in (row.numbers | row.indicators).items()
        )

    def learn_one(self, line: str, label: int) -> None:
        self._model.learn(f"{2 * label - 1} {line}")

    def predict_one(self, line: str) -> float:
        return self._model.predict(line)


class River:
    def __init__(self, optimizer: str = "SGD", rate: float = 0.01) -> None:
        from river import linear_model, optim, preprocessing

        self._scaler = preprocessing.StandardScaler()
        self._model = linear_model.LogisticRegression(getattr(optim, optimizer)(rate))

    def learn_one(self, row: Typed, label: int) -> None:
        self._scaler.learn_one(row.numbers)
        self._model.learn_one(self._scaler.transform_one(row.numbers) | row.indicators, label)

    def predict_one(self, row: Typed) -> float:
        return self._model.predict_proba_one(self._scaler.transform_one(row.numbers) | row.indicators)[True]


def trees(rows: list[Typed], labels: list[int]) -> float | None:
    """LightGBM, fitted afresh before each tenth and stopped early on a random tenth of what it may learn."""
    import lightgbm
    import pandas as pd

    if len({name for row in rows for name in (*row.numbers, *row.tokens)}) > MOST_TREE_COLUMNS:
        return None
    numbers = pd.DataFrame([row.numbers | dict.fromkeys(row.tokens, 1.0) for row in rows])
    frame = pd.concat([numbers, pd.DataFrame([row.categories for row in rows]).astype("category")], axis=1)
    frame.columns, targets, answers = range(frame.shape[1]), np.array(labels), []
    settings = {"objective": "binary", "learning_rate": 0.05, "verbose": -1, "early_stopping_round": 50}
    settings["num_threads"] = 1  # streams already run side by side
    for start, stop in tenths(len(rows)).items():
        parts = np.split(np.random.default_rng(0).permutation(start), [start // 10])
        check, learn = (lightgbm.Dataset(frame.iloc[part], targets[part]) for part in parts)
        answers.extend(
            lightgbm.train(settings, learn, 2000, [check]).predict(frame.iloc[start:stop], num_threads=1)
        )
    return mean_loss(answers, labels[len(labels) // 2 :])


def peer_losses(rows: list[dict[str, Any]], labels: list[int], tune: bool) -> dict[str, Losses]:
    """By way, and then by peer. A tuned figure is the best of its settings for that stream and way."""
    told = typed(rows)
    lines = list(map(VowpalWabbit.line, told))
    runs = {
        "base_rate": [served_losses(BaseRate(), rows, labels)],
        "vw_default": [served_losses(VowpalWabbit(), lines, labels)],
        "river_default": [served_losses(River(), told, labels)],
    }
    if tune:
        runs["vw_tuned"] = runs["vw_default"] + [
            served_losses(VowpalWabbit(each), lines, labels) for each in VW_TUNING
        ]
        runs["river_tuned"] = runs["river_default"] + [
            served_losses(River(*each), told, labels) for each in RIVER_TUNING
        ]
    if loss := trees(told, labels):
        runs["trees"] = [dict.fromkeys(WAYS, loss)]
    return {way: {peer: min(run[way] for run in own) for peer, own in runs.items()} for way in WAYS}
