"""The mathematics in plain numpy: slow, dense, and with nothing put off. Column 0 is the intercept."""

import math
from collections import defaultdict

import numpy as np
from scipy.special import expit

RULES = {"sgd": (0.5, 0), "momentum": (0.5, 0), "adagrad": (0.7, 0.25), "adam": (0.05, 0.01)}  # c and ε
SCHEDULES = {"constant": lambda k: 1, "inverse": lambda k: 1 / k, "inverse-sqrt": lambda k: k**-0.5}
WIDTH = 600


def shrunk(value, amount):
    return np.sign(value) * np.maximum(np.abs(value) - amount, 0)


def log_loss(logit, label):
    return np.logaddexp(0, (1 - 2 * label) * logit)


class Rule:
    def __init__(self, name, width, epsilon, beta1=0.9, beta2=0.999):
        self.name, self.epsilon, self.beta1, self.beta2 = name, epsilon, beta1, beta2
        self.t, self.m, self.v, self.z = np.zeros((4, width))

    def move(self, at, g, ceiling=math.inf):
        """The direction and the scale, for these coordinates."""
        self.t[at] += 1
        self.m[at] = self.beta1 * self.m[at] + (1 - self.beta1) * g
        self.v[at] = self.beta2 * self.v[at] + (1 - self.beta2) * g**2
        z = self.z[at] + g**2
        self.z[at] = np.minimum(z, ceiling)
        m, v = self.m[at] / (1 - self.beta1 ** self.t[at]), self.v[at] / (1 - self.beta2 ** self.t[at])
        if self.name == "adagrad":
            return g / np.sqrt(z + self.epsilon), 1 / np.sqrt(z + self.epsilon)
        if self.name == "adam":
            return m / (np.sqrt(v) + self.epsilon), 1 / (np.sqrt(v) + self.epsilon)
        return (g if self.name == "sgd" else m), 1


class Numeric:
    """One numeric feature, for its first 10,000 values."""

    def __init__(self, now):
        self.values, self.frequent, self.bucketed = [], False, False
        self.census_start, self.sightings, self.ahead = now, 0, []

    def is_clock(self):
        return sum(self.ahead) / (len(self.ahead) + 2) >= 0.75

    def scaled(self, value):
        if self.is_clock():
            return 0.0
        inner = np.sort(self.values)[1:-1]
        center = inner.mean() if self.frequent and len(inner) else 0
        spread = math.sqrt(np.mean((inner - center) ** 2)) if len(inner) else 0
        return np.clip((value - center) / spread, -3, 3) if spread else np.sign(value - center)

    def observe(self, value, now):
        self.sightings += 1
        elapsed = now + 1 - self.census_start
        if elapsed >= max(8, min(now // 2, 1000)):
            self.frequent = self.sightings / elapsed > (0.4 if self.frequent else 0.6)
            self.bucketed = (self.bucketed or self.frequent) and not self.is_clock()
            self.census_start, self.sightings = now + 1, 0
        if len(self.values) >= 2:
            lowest, *inner, highest = sorted(self.values)
            mark = np.mean(inner) + 0.8 * np.std(inner) if inner else 0
            self.ahead.append(np.clip(value, lowest, highest) > mark)
        self.values.append(value)


def buckets(value):
    """Shares of the powers of two on either side."""
    if not value:
        return {0: 1.0}
    inner = math.copysign(2 ** math.floor(math.log2(abs(value))), value)
    return {inner: 2 - value / inner, 2 * inner: value / inner - 1}


class Features:
    def __init__(self, textbook):
        self.textbook, self.now, self.numerics = textbook, 0, {}
        self.columns = defaultdict(lambda: len(self.columns) + 1)

    def row(self, features):
        """The columns, and their values."""
        entries = {}
        for name, value in features.items():
            if isinstance(value, str):
                entries[name, "is", value] = 1.0
            elif self.textbook:
                entries[name] = value
            else:
                numeric = self.numerics.get(name) or Numeric(0)
                entries[name] = numeric.scaled(value)
                if numeric.bucketed:
                    entries |= {(name, edge): share for edge, share in buckets(value).items() if share}
                if abs(value) >= 3 and value == int(value):
                    entries[name, "is", int(value)] = 1.0
        return np.array([0, *(self.columns[key] for key in entries)]), np.array([1.0, *entries.values()])

    def observe(self, features):
        self.now += 1
        for name, value in features.items():
            if not isinstance(value, str):
                self.numerics.setdefault(name, Numeric(self.now)).observe(value, self.now)


class Member:
    """One rule, for its first 10,000 examples. It has a column pay its penalties when it is next touched."""

    def __init__(
        self, optimizer, learning_rate=None, schedule=None, l1=0, l2=0, textbook=False, recency=8, **rule
    ):
        self.default_rate, epsilon = RULES[optimizer]
        learns_rate = optimizer == "adagrad" and not learning_rate and not textbook
        self.schedule = schedule or ("adaptive" if learns_rate else "constant")
        self.rule = Rule(optimizer, WIDTH, **{"epsilon": epsilon} | rule)
        self.rate, self.l1, self.l2 = learning_rate or self.default_rate, l1, l2
        self.bounds = min(self.rate, self.default_rate / 2.8), max(self.rate, self.default_rate * 16 / 0.7)
        self.textbook, self.recency = textbook, recency
        self.raw, self.credit, self.scale, self.unpaid, self.trace, self.average = np.zeros((6, WIDTH))
        self.overshoots, self.squares, self.weights, self.importances = 0, [], [], []

    def paid(self):
        """The raw values and the credits, were all penalties paid now."""
        time = self.scale * self.unpaid
        return self.raw + shrunk(self.raw, self.credit) * np.expm1(
            -2 * self.l2 * time
        ), self.credit + self.l1 * time

    def served(self):
        weights = shrunk(*self.paid())
        if self.textbook:
            return weights
        return (self.average + weights - shrunk(self.raw, self.credit)) * ((weights != 0) | (not self.l1))

    def learn(self, at, x, label, weight):
        """The logit before the update, by the weights and by their average."""
        self.raw[at], self.credit[at] = (array[at] for array in self.paid())
        self.unpaid[at] = 0
        before = shrunk(self.raw, self.credit)
        logit, averaged = before[at] @ x, self.average[at] @ x
        importance, ceiling, divisor = (weight, math.inf, 1) if self.textbook else self._normalised(x, weight)
        error = importance * (expit(logit) - label)
        step_size = self._rate(error * (self.trace[at] @ x)) / divisor

        direction, self.scale[at] = self.rule.move(at, error * x, ceiling)
        self.scale[0] = 0
        self.raw[at] -= step_size * direction
        self.unpaid += step_size * importance
        after = shrunk(self.raw, self.credit)
        self.trace[at] = 0.95 * self.trace[at] + (after - before)[at]
        self.trace *= 1 - 1e-4
        self.average += (after - self.average) * self.recency / (self.rule.t[0] + self.recency)
        return logit, averaged

    def _normalised(self, x, weight):
        self.squares.append(x @ x)
        self.weights.append(weight)
        self.importances.append(weight / np.mean(self.weights))
        power = 0.5 if self.rule.name in ("adagrad", "adam") else 1
        return (
            self.importances[-1],
            1e4 * np.mean(np.square(self.importances)),
            np.mean(self.squares) ** power,
        )

    def _rate(self, overshoot):
        if self.schedule != "adaptive":
            return self.rate * SCHEDULES[self.schedule](self.rule.t[0] + 1)
        self.overshoots = (1 - 1e-5) * self.overshoots + overshoot**2
        self.rate = np.clip(
            self.rate * math.exp(-0.3 * overshoot / math.sqrt(self.overshoots + 1)), *self.bounds
        )
        return self.rate


class Reference:
    """It answers as a Learner does."""

    def __init__(self, optimizer="adagrad", textbook=False, **settings):
        self.features, self.losses, self.weights = Features(textbook), [], []
        self.members = [
            Member("adagrad" if optimizer == "auto" else optimizer, textbook=textbook, **settings)
        ]
        if optimizer == "auto":
            self.members += [Member("adagrad", 0.35), Member("adagrad", 4, recency=4), Member("sgd", 3)]
        self.coefficients, self.covariance = (
            np.full(len(self.members), 1 / len(self.members)),
            0.1 * np.eye(4),
        )

    def predict_one(self, features):
        at, x = self.features.row(features)
        return expit(self.coefficients @ [member.served()[at] @ x for member in self.members])

    def learn_one(self, features, label, weight=1):
        at, x = self.features.row(features)
        self.features.observe(features)
        logits = [member.learn(at, x, label, weight)[index == 2] for index, member in enumerate(self.members)]
        self.losses.append(log_loss(self.coefficients @ logits, label))
        self.weights.append(weight)
        if len(logits) > 1:
            self._blend(np.clip(logits, -12, 12), label)

    def log_loss(self):
        return np.average(self.losses, weights=self.weights)

    def _blend(self, s, label):
        fading = (1 - 1e-4) ** np.arange(len(self.weights))[::-1]
        importance = self.weights[-1] / np.average(self.weights, weights=fading)
        q, u = expit(self.coefficients @ s), self.covariance @ s
        k = 1 / (1 + importance * q * (1 - q) * (s @ u))
        self.coefficients -= k * importance * (q - label) * u
        self.covariance -= k * importance * q * (1 - q) * np.outer(u, u)
        self.covariance += np.diag(1e-7 * (np.diag(self.covariance) < 0.1))
