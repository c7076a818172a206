"""The update rules, each written once, for one coordinate.

A rule takes a coordinate's gradient g and gives (d, p): the weight moves by −η·d, and p is the scale of that
step, at which penalties act too. All state starts at zero, and t counts the coordinate's own steps.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from numba.extending import overload

from logitd.compiled.jit import INLINED, Record

Move = tuple[float, float]


class Sgd(NamedTuple):
    """d = g: the stochastic subgradient method."""

    unit: float = 1.0


def _sgd(rule: Sgd, state: Record, gradient: float, cap: float) -> Move:
    return gradient, rule.unit


class Momentum(NamedTuple):
    """v ← β₁v + (1−β₁)g;  d = v / (1−β₁ᵗ)."""

    beta1: float


def _momentum(rule: Momentum, state: Record, gradient: float, cap: float) -> Move:
    state.velocity = rule.beta1 * state.velocity + (1 - rule.beta1) * gradient
    state.velocity_mass = rule.beta1 * state.velocity_mass + (1 - rule.beta1)  # 1 − β₁ᵗ
    return state.velocity / state.velocity_mass, 1.0


class AdaGrad(NamedTuple):
    """z ← z + g²;  d = g / √(z+ε). The stored z stops at a cap, so that an old model still learns."""

    epsilon: float


def _adagrad(rule: AdaGrad, state: Record, gradient: float, cap: float) -> Move:
    squares = state.squares + gradient * gradient
    state.squares = min(squares, cap)
    scale = 1 / math.sqrt(squares + rule.epsilon)
    return gradient * scale, scale


class Adam(NamedTuple):
    """m ← β₁m + (1−β₁)g;  v ← β₂v + (1−β₂)g²;  d = m̂ / (√v̂ + ε), with m̂ and v̂ bias-corrected."""

    beta1: float
    beta2: float
    epsilon: float


def _adam(rule: Adam, state: Record, gradient: float, cap: float) -> Move:
    state.mean = rule.beta1 * state.mean + (1 - rule.beta1) * gradient
    state.mean_mass = rule.beta1 * state.mean_mass + (1 - rule.beta1)  # 1 − β₁ᵗ
    state.square = rule.beta2 * state.square + (1 - rule.beta2) * gradient * gradient
    state.square_mass = rule.beta2 * state.square_mass + (1 - rule.beta2)  # 1 − β₂ᵗ
    spread = math.sqrt(state.square / state.square_mass) + rule.epsilon
    return state.mean / (state.mean_mass * spread), 1 / spread


Rule = Sgd | Momentum | AdaGrad | Adam


class RuleSpec(NamedTuple):
    """All that differs from one rule to the next."""

    rule: Any
    move: Callable[..., Move]
    state: tuple[str, ...]  # the float64 fields that it keeps for each coordinate
    learning_rate: float
    epsilon: float
    scale_free: bool  # whether d keeps its size when the gradient is scaled

    def make(self, beta1: float, beta2: float, epsilon: float | None) -> Rule:
        """The rule with these constants."""
        known = {"beta1": beta1, "beta2": beta2, "epsilon": epsilon or self.epsilon}
        rule: Rule = self.rule(**{name: float(known[name]) for name in self.rule._fields if name in known})
        return rule


RULES = {
    "sgd": RuleSpec(Sgd, _sgd, (), 0.5, 0.0, False),
    "momentum": RuleSpec(Momentum, _momentum, ("velocity", "velocity_mass"), 0.5, 0.0, False),
    "adagrad": RuleSpec(AdaGrad, _adagrad, ("squares",), 0.7, 0.25, True),
    "adam": RuleSpec(Adam, _adam, ("mean", "mean_mass", "square", "square_mass"), 0.05, 0.01, True),
}


def move(rule: Rule, state: Record, gradient: float, cap: float) -> Move:
    """Apply the rule. Only kernels can call this: the rule's class picks its function at compile time."""
    raise NotImplementedError


@overload(move, strict=False, jit_options=INLINED)
def _pick(rule: Any, state: Any, gradient: Any, cap: Any) -> Any:
    return next(spec.move for spec in RULES.values() if spec.rule is rule.instance_class)
