"""The mathematics in plain numpy: slow, dense, and with nothing put off. Column 0 is the intercept."""

import math
from collections import defaultdict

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


def is_sampled(now):
    """One example in 16, by the golden ratio's multiples."""
    return now * 0x9E3779B97F4A7C15 % 2**64 < 2**60


class Mean:
    """The plain mean of the first `memory` values, and a fading one after that."""

    def __init__(self, memory):
        self.memory, self.count, self.value = memory, 0, 0.0

    def add(self, value):
        self.count += 1
        self.value += (value - self.value) / min(self.count, self.memory)


class Numeric:
    """One numeric feature. Its moments leave out the lowest and the highest value."""

    def __init__(self, now):
        self.extremes, self.mean, self.square = [], Mean(100_000), Mean(100_000)
        self.frequent = self.bucketed = False
        self.period_start, self.occurrences, self.times_above = now, 0, 0

    def keeps_rising(self):
        return self.times_above / (self.mean.count + 2) >= 0.75

    def spread_around(self, center):
        return math.sqrt(max(self.square.value - 2 * center * self.mean.value + center**2, 0))

    def scaled(self, value):
        if self.keeps_rising():
            return 0.0
        center = self.mean.value if self.frequent else 0
        spread = self.spread_around(center)
        return max(-3, min((value - center) / spread, 3)) if spread else np.sign(value - center)

    def observe(self, value, now):
        stands_for = 1 if self.mean.count < 10_000 else 16
        if stands_for > 1:
            REACHED.add("sampled statistics")
            if not is_sampled(now):
                return
        self.occurrences += stands_for
        elapsed = now + 1 - self.period_start
        if elapsed >= max(8, min(now // 2, 1000 * stands_for)):
            self.frequent = self.occurrences / elapsed > (0.4 if self.frequent else 0.6)
            self.bucketed = (self.bucketed or self.frequent) and not self.keeps_rising()
            self.period_start, self.occurrences = now + 1, 0
        self.extremes = sorted([*self.extremes, value])
        if len(self.extremes) == 3:
            inner = self.extremes.pop(1)
            self.times_above += inner > self.mean.value + 0.8 * self.spread_around(self.mean.value)
            self.mean.add(inner)
            self.square.add(inner**2)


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
    """One rule. A column's penalties are applied when it is next touched."""

    def __init__(
        self,
        optimizer,
        learning_rate=None,
        schedule=None,
        l1=0,
        l2=0,
        textbook=False,
        recency=8,
        horizon=1e4,
        **rule,
    ):
        self.default_rate, epsilon = RULES[optimizer]
        learns_rate = optimizer == "adagrad" and not learning_rate and not textbook
        self.schedule = schedule or ("adaptive" if learns_rate else "constant")
        self.rule = Rule(optimizer, WIDTH, **{"epsilon": epsilon} | rule)
        self.rate, self.l1, self.l2 = learning_rate or self.default_rate, l1, l2
        self.bounds = min(self.rate, self.default_rate / 2.8), max(self.rate, self.default_rate * 16 / 0.7)
        self.textbook, self.recency, self.horizon = textbook, recency, horizon
        self.raw, self.credit, self.scale, self.unpaid, self.trace, self.average = np.zeros((6, WIDTH))
        self.overshoots = self.step_size = 0
        self.square, self.weight, self.importance_square = Mean(10_000), Mean(10_000), Mean(10_000)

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
        if self.l1:
            self._spend_credit(at)
        before = shrunk(self.raw, self.credit)
        logit, averaged = before[at] @ x, self.average[at] @ x
        importance, cap, divisor = (weight, math.inf, 1) if self.textbook else self._normalised(x, weight)
        error = importance * (expit(logit) - label)
        step_size = self.step_size = self._rate(error * (self.trace[at] @ x)) / divisor

        direction, self.scale[at] = self.rule.move(at, error * x, cap)
        self.scale[0] = 0
        self.raw[at] -= step_size * direction
        self.unpaid += step_size * importance
        after = shrunk(self.raw, self.credit)
        self.trace[at] = 0.95 * self.trace[at] + (after - before)[at]
        self.trace *= 1 - 1e-4
        self.average += (after - self.average) * max(
            self.recency / (self.rule.t[0] + self.recency), 1 / self.horizon
        )
        return logit, averaged

    def _spend_credit(self, at):
        """What is beyond 100,000 examples' worth shrinks the raw value for good."""
        excess = np.maximum(self.credit[at] - self.l1 * self.scale[at] * self.step_size * 100_000, 0)
        self.raw[at] = shrunk(self.raw[at], excess)
        self.credit[at] -= excess
        if excess.any():
            REACHED.add("spent credit")

    def _normalised(self, x, weight):
        self.square.add(x @ x)
        self.weight.add(weight)
        importance = weight / self.weight.value
        self.importance_square.add(importance**2)
        power = 0.5 if self.rule.name in ("adagrad", "adam") else 1
        return importance, 1e4 * self.importance_square.value, self.square.value**power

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
            self.members += [
                Member("adagrad", 0.35),
                Member("adagrad", 4, recency=4, horizon=1e6),
                Member("sgd", 3),
            ]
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
