"""The mathematics in plain numpy: slow, dense, and with nothing put off. Column 0 is the intercept."""

import math

import numpy as np
from scipy.special import expit

RULES = {"sgd": (0.5, 0), "momentum": (0.5, 0), "adagrad": (0.7, 0.25), "adam": (0.05, 0.01)}  # c and ε
SCHEDULES = {"constant": lambda k: 1, "inverse": lambda k: 1 / k, "inverse-sqrt": lambda k: k**-0.5}
WIDTH = 600
REACHED = set()  # the rare branches that were taken, so that a test can tell that it ran long enough


def shrunk(value, amount):
    return np.sign(value) * np.maximum(np.abs(value) - amount, 0)


def log_loss(logit, label):
    return np.logaddexp(0, (1 - 2 * label) * logit)


class Rule:
    def __init__(self, name, width, epsilon, beta1=0.9, beta2=0.999):
        self.name, self.epsilon, self.beta1, self.beta2 = name, epsilon, beta1, beta2
        self.t, self.m, self.v, self.z = np.zeros((4, width))

    def move(self, at, g, cap=math.inf):
        """The direction and the scale, for these coordinates."""
        self.t[at] += 1
        self.m[at] = self.beta1 * self.m[at] + (1 - self.beta1) * g
        self.v[at] = self.beta2 * self.v[at] + (1 - self.beta2) * g**2
        z = self.z[at] + g**2
        self.z[at] = np.minimum(z, cap)
        if self.name == "adagrad" and z.max() > cap:
            REACHED.add("cap")
        m, v = self.m[at] / (1 - self.beta1 ** self.t[at]), self.v[at] / (1 - self.beta2 ** self.t[at])
        if self.name == "adagrad":
            return g / np.sqrt(z + self.epsilon), 1 / np.sqrt(z + self.epsilon)
        if self.name == "adam":
            return m / (np.sqrt(v) + self.epsilon), 1 / (np.sqrt(v) + self.epsilon)
        return (g if self.name == "sgd" else m), 1


class Mean:
    """The plain mean of the first `memory` values, and a fading one after that."""

    def __init__(self, memory):
        self.memory, self.count, self.value = memory, 0, 0.0

    def add(self, value):
        self.count += 1
        self.value += (value - self.value) / min(self.count, self.memory)


class Member:
    """One rule. A column's penalties are applied when it is next touched."""

    def __init__(
        self,
        optimizer,
        learning_rate=None,
        schedule=None,
        l1=0,
        l2=0,
        textbook=False,
        recency=3,
        horizon=1e5,
        **rule,
    ):
        default_rate, epsilon = RULES[optimizer]
        self.schedule = schedule or ("constant" if learning_rate or textbook else "adaptive")
        self.rule = Rule(optimizer, WIDTH, **{"epsilon": epsilon} | rule)
        self.rate, self.l1, self.l2 = learning_rate or default_rate, l1, l2
        self.textbook, self.recency, self.horizon = textbook, recency, horizon
        self.raw, self.credit, self.scale, self.unpaid, self.trace, self.moved, self.average = np.zeros(
            (7, WIDTH)
        )
        self.factor, self.hypergradient, self.squares = np.zeros((3, WIDTH))  # by group
        self.steps = self.step_size = self.curvature = 0

    def start_term(self, term, is_cross):
        groups = slice(4 * term, 4 * term + 4)
        self.factor[groups] = 1 if self.schedule != "adaptive" else 0.4 if is_cross else 0.7
        self.hypergradient[groups] = self.squares[groups] = 0

    def paid(self):
        """The raw values and the credits, were all penalties paid now."""
        time = self.scale * self.unpaid
        decay = shrunk(self.raw, self.credit) * np.expm1(-2 * self.l2 * time)
        return self.raw + decay, self.credit + self.l1 * time

    def served(self):
        """The last weights and their average."""
        weights = shrunk(*self.paid())
        average = self.average + weights - shrunk(self.raw, self.credit)
        return np.array([weights, average]) * ((weights != 0) | (not self.l1))

    def learn(self, at, x, groups, label, importance, row_square):
        """The logit before the update, by the last snapshot and by the average."""
        self.steps += 1
        self.raw[at], self.credit[at] = (array[at] for array in self.paid())
        self.unpaid[at] = 0
        if self.l1:
            self._spend_credit(at)
        before = shrunk(self.raw[at], self.credit[at])
        logits = (before - self.moved[at]) @ x, self.average[at] @ x
        error = importance * (expit(before @ x) - label)
        divisor = row_square ** (0.5 if self.rule.name in ("adagrad", "adam") else 1)
        self.step_size = self.rate * SCHEDULES.get(self.schedule, lambda _: 1)(self.steps) / divisor

        direction, scale = self.rule.move(at, error * x, math.inf if self.textbook else 1e4)
        self.raw[at] -= self.step_size * self.factor[groups] * direction
        self.scale[at] = self.factor[groups] * scale
        self.scale[0] = 0
        self.unpaid += self.step_size * importance
        self.moved[at] += shrunk(self.raw[at], self.credit[at]) - before
        self.curvature += error**2
        if self.schedule == "adaptive":
            self._adapt(at, groups, error * x, direction)
        return logits

    def take_snapshot(self, age):
        while_young = age * self.recency / (self.steps + self.recency)
        share = max(while_young, min(age / self.horizon, self.curvature / 200))
        self.average += share * (shrunk(self.raw, self.credit) - self.average)
        self.moved[:] = self.curvature = 0

    def _spend_credit(self, at):
        """What is beyond 100,000 examples' worth shrinks the raw value for good."""
        excess = np.maximum(self.credit[at] - self.l1 * self.scale[at] * self.step_size * 100_000, 0)
        self.raw[at] = shrunk(self.raw[at], excess)
        self.credit[at] -= excess
        if excess.any():
            REACHED.add("spent credit")

    def _adapt(self, at, groups, gradient, direction):
        np.add.at(self.hypergradient, groups, gradient * self.trace[at])
        self.trace[at] = 0.9999 * self.trace[at] - direction
        self.trace *= 1 - 1e-5
        if self.steps % 32 == 0:
            used = np.flatnonzero(self.hypergradient)
            self.squares[used] = (1 - 32e-4) * self.squares[used] + self.hypergradient[used] ** 2
            change = np.exp(-0.3 * self.hypergradient[used] / np.sqrt(self.squares[used] + 1))
            self.factor[used] = np.clip(self.factor[used] * change, 0.03, 60)
            self.hypergradient[:] = 0


class Blend:
    """Of each member's two logits, and a constant."""

    def __init__(self, members, textbook):
        self.coefficients, self.prior, self.means = np.zeros((3, 2 * members + 1))
        if textbook:
            self.coefficients[0], self.prior[:-1:2] = 1, 0.03 * (members > 1)
        else:
            self.coefficients[:2], self.prior[:] = 0.5, 0.03
            self.prior[2:-1] /= 4
        self.in_snapshot, self.covariance = self.coefficients.copy(), np.diag(self.prior)

    def learn(self, logits, label, importance):
        s = np.clip(logits, -12, 12)
        self.means += (s - self.means) / 10_000
        q, u = expit(self.coefficients @ s), self.covariance @ s
        error, curvature = importance * (q - label), importance * q * (1 - q)
        self.coefficients -= error * u / (1 + max(curvature, abs(error) / 2) * (s @ u))
        self.covariance -= curvature * np.outer(u, u) / (1 + curvature * (s @ u))
        for k in range(0, len(s) - 1, 2):
            if self.coefficients[k] < 0:
                self.coefficients -= self.covariance[k] * self.coefficients[k] / self.covariance[k, k]
        for k, direction in enumerate(np.eye(len(s))):
            if k < len(s) - 1 and self.prior[-1]:
                direction[-1] = -self.means[k]
            if self.covariance[k, k] < self.prior[k]:
                self.covariance += 3e-7 * curvature * np.outer(direction, direction)


class Reference:
    """It learns from rows as a Trainer does. Importance weights must lie within a factor of 100."""

    def __init__(self, optimizer="adagrad", textbook=False, **settings):
        self.members = [
            Member("adagrad" if optimizer == "auto" else optimizer, textbook=textbook, **settings)
        ]
        if optimizer == "auto":
            self.members += [
                Member("adagrad", 0.35, textbook=textbook),
                Member("adagrad", 4, textbook=textbook, recency=4, horizon=1e6),
                Member("sgd", textbook=textbook),
            ]
        self.blend, self.textbook = Blend(len(self.members), textbook), textbook
        self.square, self.weight, self.weight_square = Mean(10_000), Mean(10_000), Mean(10_000)
        self.examples = self.snapshot_at = 0

    def weights(self):
        weights = self.blend.coefficients[:-1] @ np.concatenate([member.served() for member in self.members])
        weights[0] += self.blend.coefficients[-1]
        return weights

    def learn(self, at, x, groups, label, weight):
        """The logit that is reported for this row."""
        self.examples += 1
        for mean, value in (self.square, x @ x), (self.weight, weight), (self.weight_square, weight**2):
            mean.add(value)
        importance = weight if self.textbook else weight * self.weight.value / self.weight_square.value
        square = 1 if self.textbook else self.square.value
        pairs = [member.learn(at, x, groups, label, importance, square) for member in self.members]
        logits = np.append(pairs, 1)
        reported = self.blend.in_snapshot @ logits
        self.blend.learn(logits, label, importance)
        age = self.examples - self.snapshot_at
        if self.textbook or age >= min(self.snapshot_at // 16, 384):
            self.snapshot_at, self.blend.in_snapshot = self.examples, self.blend.coefficients.copy()
            for member in self.members:
                member.take_snapshot(age)
        return reported
