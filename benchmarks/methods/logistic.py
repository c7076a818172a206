"""Experiment 5: penalised logistic regression on 5,000 × 500 Gaussian data of density 0.02."""

import tempfile
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import scipy.sparse
from scipy.special import expit, logit
from sklearn.datasets import dump_svmlight_file
from sklearn.linear_model import LogisticRegression

from benchmarks.methods.adaptive import Vector
from logitd import Learner, minimize
from logitd.checkpoint.series import checkpoints_at
from logitd.library.minimize import Minimum
from logitd.messages import Position
from logitd.run.worker import Worker
from logitd.settings.model import Settings
from logitd.sources.files.source import FileSource

M, N, STRENGTH = 5000, 500, 1e-3
RATES = {"sgd": 0.01, "momentum": 0.01, "adagrad": 0.1, "adam": 0.003}


class Logistic:
    """`penalty` is "l1" or "l2"."""

    def __init__(self, penalty: str) -> None:
        random = np.random.default_rng(0)
        self.x = scipy.sparse.csr_array(random.normal(size=(M, N)) * (random.random((M, N)) < 0.02))
        self.y = (random.random(M) < expit(self.x @ random.normal(size=N))).astype(int)
        self.penalty = penalty

    def loss(self, w: Vector, intercept: float = 0.0) -> Any:
        return np.logaddexp(0, (1 - 2 * self.y) * (self.x @ w + intercept)).mean()

    def gradient(self, w: Vector) -> Vector:
        return self.x.T @ (expit(self.x @ w) - self.y) / M

    def value(self, w: Vector, intercept: float = 0.0) -> Any:
        return self.loss(w, intercept) + STRENGTH * (np.abs(w).sum() if self.penalty == "l1" else w @ w)

    def optimum(self, with_intercept: bool) -> Any:
        """f at scikit-learn's solution."""
        ratio, strength = (1, M * STRENGTH) if self.penalty == "l1" else (0, 2 * M * STRENGTH)
        options = {
            "solver": "saga",
            "tol": 1e-6 if with_intercept else 1e-10,
            "max_iter": 2000,
            "random_state": 0,
        }
        model = LogisticRegression(C=1 / strength, l1_ratio=ratio, fit_intercept=with_intercept, **options)
        return self.value(model.fit(self.x, self.y).coef_[0], model.intercept_[0])

    def by_full_gradient(self) -> Minimum:
        options = {"optimizer": "sgd", "learning_rate": 100, self.penalty: STRENGTH}
        return minimize(self.loss, self.gradient, np.zeros(N), **options)

    def by_worker(self, rule: str, passes: int = 20) -> Any:
        """f at the end of `logitd train --textbook --passes`, worked out from the model's predictions."""
        chosen = {"optimizer": rule, "learning_rate": RATES[rule], self.penalty: STRENGTH}
        settings, stop = Settings(textbook=True, passes=passes, **chosen), Event()
        with tempfile.TemporaryDirectory() as folder:
            files = [f"{folder}/examples.libsvm"]
            dump_svmlight_file(self.x, self.y, files[0])
            worker = Worker(settings, FileSource(settings, files), checkpoints_at(Path(folder)), stop)
            worker.load()
            worker.run(lambda: None, FileSource(settings, files).read(Position(), stop))
            logits = logit(Learner.load(folder).predict_many(scipy.sparse.eye_array(N + 1, N)))
        return self.value(logits[:N] - logits[N], logits[N])
