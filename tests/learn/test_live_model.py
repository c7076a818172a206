"""Predicting with a model in training, wherever learning lets others in."""

import json
import random
from contextlib import contextmanager, nullcontext

import numpy as np

from logitd.checkpoint.models import take_model
from logitd.learn.trainer import fingerprint
from logitd.model.scorer import Scorer
from logitd.run.training import Training
from logitd.settings.model import ModelSettings
from tests.decode.reading import Reader


def messages(count):
    """They need a cross, and bring enough tags to outgrow the first hash table."""
    dice = random.Random(0)
    for _ in range(count):
        left, right = dice.choice("ab"), dice.choice("ab")
        tags = [f"t{dice.randrange(60_000)}" for _ in range(40)]
        features = {"left": left, "right": right, "size": dice.gauss(0, 1), "tags": tags}
        yield json.dumps({"features": features, "label": left == right}).encode()


def learn(training, unlocked):
    for batch in Reader().batches(list(messages(2500))):
        training.learn(batch.examples, batch.examples.size, unlocked=unlocked)


def test_while_learning_is_unlocked_the_model_is_whole_and_asking_it_changes_nothing():
    settings = ModelSettings()
    asked, left_alone = Training(settings), Training(settings)
    queries = next(iter(Reader().batches(list(messages(20))))).examples
    ages = []

    @contextmanager
    def ask():
        stored = take_model(asked.capture({})(), 1, "latest")
        live = asked.trainer.live_model()
        assert np.array_equal(Scorer().probabilities(live, queries), Scorer().probabilities(stored, queries))
        ages.append(live.identity.examples)
        yield

    learn(asked, ask)
    learn(left_alone, nullcontext)
    assert len(asked.trainer.table.layout.derived) > 0
    assert np.diff([0, *ages, 2500]).max() < 500
    assert fingerprint(asked.state()) == fingerprint(left_alone.state())
