"""Experiment 3: functions with corners."""

from typing import Any

import numpy as np
from scipy.optimize import linprog

from benchmarks.methods.adaptive import Vector
from logitd import minimize
from logitd.library.minimize import Minimum

SCHEDULES = {
    "0.05": (0.05, "constant"),
    "0.01": (0.01, "constant"),
    "0.002": (0.002, "constant"),
    "1/k": (1.0, "inverse"),
    "0.1/√k": (0.1, "inverse-sqrt"),
}
NOISY_STEPS = (100, 500, 2000)
CORNER, CORNER_SUBGRADIENT = np.array([1.0, 0.0]), np.array([1.0, 2.0])


def diamond(x: Vector) -> Any:
    return abs(x[0]) + 2 * abs(x[1])


def diamond_descent(steps: int = 500) -> Minimum:
    """At x₂ = 0 it takes the subgradient (1, 2)."""
    options = {"optimizer": "sgd", "learning_rate": 0.1, "schedule": "inverse-sqrt", "steps": steps}
    return minimize(diamond, lambda x: np.copysign([1, 2], x), CORNER, **options)


class Pieces:
    """max(aᵢᵀx + bᵢ) with m = 100 and n = 20."""

    def __init__(self, seed: int = 0) -> None:
        random = np.random.default_rng(seed)
        self.a, self.b = random.normal(size=(100, 20)), random.normal(size=100)
        below_t = np.hstack([self.a, -np.ones((100, 1))])
        self.optimum = linprog([0] * 20 + [1], below_t, -self.b, bounds=(None, None)).fun

    def value(self, x: Vector) -> Any:
        return (self.a @ x + self.b).max()

    def subgradient(self, x: Vector) -> Vector:
        return self.a[(self.a @ x + self.b).argmax()]

    def descend(self, name: str, steps: int = 30_000) -> Minimum:
        rate, schedule = SCHEDULES[name]
        options = {"optimizer": "sgd", "learning_rate": rate, "schedule": schedule, "steps": steps}
        return minimize(self.value, self.subgradient, np.zeros(20), **options)

    def noisy_gaps(self, runs: int = 100) -> Vector:
        """f_best − f* for each run and each of NOISY_STEPS, with noise of variance ½ and steps of 1/k."""
        random = np.random.default_rng(1)

        def noisy(x: Vector) -> Vector:
            return self.subgradient(x) + random.normal(0, 0.5**0.5, 20)

        options = {"optimizer": "sgd", "learning_rate": 1, "schedule": "inverse", "steps": NOISY_STEPS[-1]}
        results = (minimize(self.value, noisy, np.zeros(20), **options) for _ in range(runs))
        return np.array([result.best_history[list(NOISY_STEPS)] for result in results]) - self.optimum
