"""The three ways in which each row of a stream's second half is scored."""

from typing import Any, Protocol

import numpy as np

WAYS = ("next", "late", "frozen")
DELAY = 100  # rows that a late model has not learned yet

Losses = dict[str, float]


class Online(Protocol):
    def learn_one(self, row: Any, label: int, /) -> None: ...
    def predict_one(self, row: Any, /) -> float: ...


def tenths(count: int) -> dict[int, int]:
    """Where each of the last five tenths of a stream starts and stops."""
    return {count * tenth // 10: count * (tenth + 1) // 10 for tenth in range(5, 10)}


def mean_loss(probabilities: Any, labels: Any) -> float:
    right = np.where(labels, probabilities, 1 - np.asarray(probabilities))
    return float(-np.log(right.clip(1e-15)).mean())


def served_losses(model: Online, rows: list[Any], labels: list[int]) -> Losses:
    """Learn the whole stream, and score by the model that has learned all rows before, all but the last 100, or
    those before the tenth."""
    half, stops = len(rows) // 2, tenths(len(rows))
    answers: dict[str, list[float]] = {way: [] for way in WAYS}
    for learned, (row, label) in enumerate(zip(rows, labels, strict=True)):
        if learned >= half:
            answers["next"].append(model.predict_one(row))
        if half <= learned + DELAY < len(rows):
            answers["late"].append(model.predict_one(rows[learned + DELAY]))
        answers["frozen"] += map(model.predict_one, rows[learned : stops.get(learned, learned)])
        model.learn_one(row, label)
    return {way: mean_loss(answers[way], labels[half:]) for way in WAYS}
