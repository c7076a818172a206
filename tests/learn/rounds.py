"""A round of fuzzing for the kernels that encode, learn, evict, measure, score and explain."""

import io
import json
import math

import numpy as np

from logitd import limits
from logitd.checkpoint import format
from logitd.checkpoint.models import arrays_needed, take_model
from logitd.model.scorer import Scorer
from logitd.run.training import Training
from logitd.settings.model import ModelSettings
from logitd.watch.fields import LearningFieldWatch
from tests.decode import inputs
from tests.decode.reading import Reader
from tests.use.models import explained

# Between them, every rule, with and without penalties, in tables that are often full.
SETTINGS = [
    {"max_features": 16},
    {"max_features": 300, "optimizer": "adam", "l1": 1e-3, "l2": 1e-3, "cross": ["*:*"]},
    {"max_features": 5000, "optimizer": "auto"},
    {"optimizer": "momentum"},
]
# The most entries that a row can have: each number has a slope, two buckets and an id.
WIDEST = json.dumps({"label": 1, "x": [3 + number % 2 * 2 for number in range(limits.FEATURES - 3)]}).encode()


def try_learning(random, count):
    """A model in training, and the same one read from its checkpoint, predict and explain alike."""
    for chosen in SETTINGS:
        settings = ModelSettings(**chosen)
        training, reader = Training(settings), Reader(cross=settings.cross)
        fields = LearningFieldWatch({}, max_hold=0)
        texts = [inputs.json_message(random) for _ in range(count // len(SETTINGS))]
        widest = [] if settings.cross else [WIDEST] * 10  # numbers get their buckets after eight examples
        for part in (widest, texts[: len(texts) // 2], texts[len(texts) // 2 :]):
            for batch in reader.batches(part) if part else ():
                training.learn(batch.examples, batch.examples.size)
                fields.take(batch.examples, batch.examples.size)
            training = Training.resume(settings, _read_back(training, format.EVERYTHING))
        latest, best = (
            take_model(_read_back(training, arrays_needed(name)), 1, name) for name in ("latest", "best")
        )
        for batch in reader.batches(texts[:200] + widest[:1]):
            _compare(training.trainer.live_model(), latest, best, batch.examples)
        yield from ["learned"] * len(texts)


def _read_back(training, wanted):
    format.write(training.capture({})(), file := io.BytesIO())
    return format.read(io.BytesIO(file.getvalue()), wanted)


def _compare(live, latest, best, examples):
    scorer = Scorer()
    assert np.array_equal(scorer.probabilities(live, examples), scorer.probabilities(latest, examples))
    assert all(map(math.isfinite, scorer.probabilities(best, examples)))
    if examples.counts["numbers"] < 100_000:
        assert explained(live, examples) == explained(latest, examples)
