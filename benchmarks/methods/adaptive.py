"""Experiments 1 and 2: a narrow valley, a flat point and a saddle."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from logitd import minimize
from logitd.library.minimize import Minimum

RULES = ("sgd", "momentum", "adagrad", "adam")
Vector = NDArray[Any]


def traced(
    objective: Callable[[Vector], float],
    gradient: Callable[[Vector], Any],
    start: list[float],
    **options: Any,
) -> tuple[Minimum, Vector]:
    """The result, and every point on the way."""
    path = []

    def noting(x: Vector) -> float:
        path.append(x.copy())
        return objective(x)

    return minimize(noting, gradient, start, **options), np.array(path)


def valley(rule: str, flatness: float, rate: float = 0.1, steps: int = 100) -> tuple[Minimum, Vector]:
    """w₁² + flatness·w₂²."""
    curvature = np.array([1, flatness])
    options = {"optimizer": rule, "learning_rate": rate, "epsilon": 1e-8, "steps": steps}
    return traced(lambda w: curvature @ w**2, lambda w: 2 * curvature * w, [1, 1], **options)


def cubic(rule: str, steps: int = 300) -> tuple[Minimum, Vector]:
    return traced(
        lambda x: x[0] ** 3, lambda x: 3 * x**2, [1], optimizer=rule, learning_rate=0.1, steps=steps
    )


def saddle(rule: str, off_ridge: float = 0.0, steps: int = 2000) -> tuple[Minimum, Vector]:
    """x² − y²."""
    signs, options = np.array([1, -1]), {"optimizer": rule, "learning_rate": 0.1, "steps": steps}
    return traced(lambda p: signs @ p**2, lambda p: 2 * signs * p, [1, off_ridge], **options)
