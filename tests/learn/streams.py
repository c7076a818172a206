"""Synthetic streams, and ways to learn them."""

import json

import numpy as np
from scipy.special import expit, logit

from logitd import Learner
from logitd.checkpoint.models import take_model
from logitd.decode.batches import batches
from logitd.decode.decoder import Decoder
from logitd.decode.examples import Examples
from logitd.messages import run_of
from logitd.model.scorer import Scorer
from logitd.run.training import Training
from logitd.settings.model import ModelSettings
from logitd.sources.clicks import ClickLog
from tests.learn.reference import log_loss


def mixed(count, seed=0):
    """Rows and labels: frequent and rare numbers of several sizes, zeros, whole numbers, categories, a clock."""
    random, rows, labels = np.random.default_rng(seed), [], []
    for index in range(count):
        row = {
            "size": random.normal(5, 2),
            "count": int(random.poisson(2)),
            "colour": str(random.choice([*"rgbcmyk"])),
        }
        row |= {"rare": random.normal(0, 0.1)} if random.random() < 0.2 else {}
        row |= {"fading": random.normal(-1, 1)} if random.random() < 1 - index / count else {}
        log_odds = (
            0.5 * (row["size"] - 5) + (row["colour"] in "rg") - 0.3 * row["count"] + 10 * row.get("rare", 0)
        )
        rows.append(row | {"clock": 1000.5 + index})
        labels.append(int(random.random() < expit(log_odds)))
    return rows, labels


def clicks(count, start=0, **options):
    lines = ClickLog(**{"drift_period": None} | options).lines(start, start + count).splitlines()
    messages = list(map(json.loads, lines))
    return [one["features"] for one in messages], [one["label"] for one in messages]


def learned(rows, labels, weights=None, **settings):
    learner = Learner(**settings)
    learner.learn_many(rows, labels, weights)
    return learner


def held_out_loss(learner, rows, labels):
    probabilities = learner.predict_many(rows)
    return log_loss(np.log(probabilities) - np.log1p(-probabilities), np.array(labels)).mean()


def drawn(logits):
    """Labels with these log odds."""
    return (np.random.default_rng(99).logistic(size=len(logits)) < logits).astype(int)


def excess_loss(learner, rows, logits):
    """By how much the expected loss on these rows passes that of their true logits."""
    truth, ours = expit(logits), logit(learner.predict_many(rows))
    return (
        truth * (log_loss(ours, 1) - log_loss(logits, 1))
        + (1 - truth) * (log_loss(ours, 0) - log_loss(logits, 0))
    ).mean()


def written(path, rows, labels):
    lines = (json.dumps({"label": label, "features": row}) for row, label in zip(rows, labels, strict=True))
    path.write_text("\n".join(lines) + "\n")
    return path


class Feed:
    """Trains on lines of JSON."""

    def __init__(self, state=None, **settings):
        self.training, self._examples = Training(ModelSettings(**settings), state), Examples()
        self._decoder = Decoder(self.training.settings, self.training.settings.textbook)

    def decoded(self, lines):
        data = np.frombuffer(lines, np.uint8)
        ends = np.flatnonzero(data == ord("\n"))
        messages = run_of(data, np.append(0, ends[:-1] + 1), ends, ends)
        return (batch.examples for batch in batches(self._decoder, messages, lambda: self._examples))

    def learn(self, log, start, stop):
        """The mean loss of these examples of a click log, each scored before it is learned."""
        before = (self.training.progress.log_loss or 0) * self.training.examples
        for first in range(start, stop, 2**16):
            for examples in self.decoded(log.lines(first, min(first + 2**16, stop))):
                self.training.learn(examples, examples.size)
        return (self.training.progress.log_loss * self.training.examples - before) / (stop - start)

    def model(self, which="latest"):
        return take_model(self.training.capture({})(), 1, which)

    def logits(self, lines, which="latest"):
        model, scorer = self.model(which), Scorer()
        return logit(
            np.concatenate([scorer.probabilities(model, examples) for examples in self.decoded(lines)])
        )
