"""River's scaler and logistic regression. Categories are one-hot encoded by hand, which beats its encoder."""

import math
from typing import Any

from river import linear_model, preprocessing


class RiverModel:
    def __init__(self) -> None:
        self._scaler, self._regression = preprocessing.StandardScaler(), linear_model.LogisticRegression()
        self._loss, self.examples = 0.0, 0

    @property
    def log_loss(self) -> float:
        return self._loss / self.examples

    def learn(self, features: dict[str, Any], label: int) -> None:
        """Scores the example first, as logitd and vw do."""
        row = self._row(features, learning=True)
        self._loss -= math.log(max(self._regression.predict_proba_one(row)[bool(label)], 1e-15))
        self._regression.learn_one(row, bool(label))
        self.examples += 1

    def predict(self, features: dict[str, Any]) -> float:
        return float(self._regression.predict_proba_one(self._row(features, learning=False))[True])

    def _row(self, features: dict[str, Any], learning: bool) -> dict[Any, Any]:
        numbers = {name: value for name, value in features.items() if type(value) is not str}
        if learning:
            self._scaler.learn_one(numbers)
        categories = {f"{name}={value}": 1 for name, value in features.items() if type(value) is str}
        return self._scaler.transform_one(numbers) | categories
