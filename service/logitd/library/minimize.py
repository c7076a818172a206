"""`logitd.minimize`: the worker's rules, schedules and penalties, on any objective."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from logitd.compiled.jit import Array
from logitd.library.arguments import as_value_error
from logitd.library.point import Iterate
from logitd.settings.learning import FixedSchedule, LearningSettings, Rule
from logitd.settings.model import checked

Reason = Literal["steps", "gradient_norm", "step_norm", "diverged"]
RUNAWAY = 1e12  # f has diverged once it is this many times 1 + |f| at the start ...
RISES = 20  # ... or if it ends above the start, having risen ever faster so many times in a row


@dataclass(frozen=True, repr=False)
class Minimum:
    """The result of `minimize`. `history[i]` is f, with its penalties, after `measured_at[i]` steps."""

    x: Array
    best_x: Array
    history: Array
    measured_at: Array
    stopped_by: Reason

    @property
    def best_history(self) -> Array:
        """The lowest f so far, at each measurement."""
        return np.asarray(np.fmin.accumulate(self.history))

    @property
    def f(self) -> float:
        """The last value of the objective, with its penalties."""
        return float(self.history[-1])

    @property
    def best_f(self) -> float:
        return float(self.best_history[-1])

    @property
    def steps(self) -> int:
        return int(self.measured_at[-1])

    def __repr__(self) -> str:
        return f"Minimum(f={self.f:g}, best_f={self.best_f:g}, steps={self.steps}, stopped_by={self.stopped_by!r})"


def minimize(
    objective: Callable[[Array], Any],
    gradient: Callable[..., Any],
    start: ArrayLike,
    *,
    optimizer: Rule = "adagrad",
    learning_rate: float = 0.1,
    schedule: FixedSchedule = "constant",
    l1: float = 0.0,
    l2: float = 0.0,
    epsilon: float = 1e-8,
    beta1: float = 0.9,
    beta2: float = 0.999,
    steps: int = 1000,
    tolerance: float = 1e-9,
    samples: int | None = None,
    seed: int = 0,
    measure_every: int | None = None,
) -> Minimum:
    """Minimise objective(x) + l1·‖x‖₁ + l2·‖x‖₂².

    `gradient(x)` gives a gradient or subgradient of the objective alone. With `samples=m` it is called as
    `gradient(x, i)` for term i of the m that the objective is the mean of, in shuffled passes. It may return
    a tuple (indices, values) of two arrays; then a step costs in proportion to those entries.

    f is measured, and the tolerance tested, every `measure_every` steps: unset, after each step or pass.
    """
    chosen = {
        "optimizer": optimizer,
        "learning_rate": learning_rate,
        "schedule": schedule,
        "l1": l1,
        "l2": l2,
    }
    with as_value_error():
        settings = checked(LearningSettings, chosen | {"epsilon": epsilon, "beta1": beta1, "beta2": beta2})
    if settings.optimizer == "auto" or settings.schedule == "adaptive":
        raise ValueError('optimizer="auto" and schedule="adaptive" need examples, so only a Learner has them')
    for name, count in {"steps": steps, "samples": samples, "measure_every": measure_every}.items():
        if count is not None and not (isinstance(count, int | np.integer) and count >= 1):
            raise ValueError(f"{name} should be a whole number, 1 or more")
    with np.errstate(over="ignore", invalid="ignore"):  # divergence is reported, not warned of
        point = Iterate(start, settings)
        terms = _terms(samples, seed)
        trace = _Trace(objective, point)
        reason = None
        while not reason:
            for _ in range(min(measure_every or samples or 1, steps - point.steps)):
                if not point.step(gradient(point.x, *next(terms))):
                    break
            reason = trace.measure(tolerance, samples or 1)
            if not reason and point.steps == steps:
                reason = "diverged" if trace.keeps_rising() else "steps"
    return Minimum(point.x.copy(), trace.best_x, np.array(trace.history), np.array(trace.at), reason)


def _terms(samples: int | None, seed: int) -> Iterator[tuple[int, ...]]:
    """The gradient's further arguments, for each step."""
    random = np.random.default_rng(seed)
    while samples:
        yield from zip(random.permutation(samples).tolist())
    yield from repeat(())


class _Trace:
    """The values of f so far, the best point, and the tests for stopping."""

    def __init__(self, objective: Callable[[Array], Any], point: Iterate) -> None:
        self._objective = objective
        self._point = point
        self.best_x = point.x.copy()
        self._best = self._value()
        self.history = [self._best]
        self.at = [0]
        self._judged_at = 0
        if not math.isfinite(self._best):
            raise ValueError("the objective is not finite at the start")

    def measure(self, tolerance: float, shortest: int) -> Reason | None:
        """Record f, and say why to stop, if at all. Norms are judged over at least `shortest` steps."""
        point = self._point
        value = self._value()
        self.history.append(value)
        self.at.append(point.steps)
        if not (point.is_finite and -math.inf < value < RUNAWAY * (1 + abs(self.history[0]))):
            return "diverged"
        if value < self._best:
            self.best_x = point.x.copy()
            self._best = value
        if point.steps - self._judged_at < shortest:
            return None
        gradient_norm, step_norm = point.take_norms()
        self._judged_at = point.steps
        return (
            "gradient_norm" if gradient_norm <= tolerance else "step_norm" if step_norm <= tolerance else None
        )

    def keeps_rising(self) -> bool:
        rises = np.diff(self.history[-RISES - 1 :])
        faster = len(rises) == RISES and (np.diff(rises, prepend=0) > 0).all()
        return bool(faster and self.history[-1] > self.history[0])

    def _value(self) -> float:
        penalty = self._point.apply_penalties()
        return float(np.asarray(self._objective(self._point.x)).item() + penalty)
