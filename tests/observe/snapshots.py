"""Made-up snapshots."""

from dataclasses import replace

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from logitd.evaluate.quality import Scores
from logitd.http.monitoring import worker_routes
from logitd.http.server import HttpServer
from logitd.learn.ensemble import Member
from logitd.observe.history import History
from logitd.observe.metrics import exposition
from logitd.observe.recent_outcomes import RecentOutcomes
from logitd.observe.snapshot import Activity, Learning, Requests, Snapshot
from logitd.outcomes import Outcome

NO_SCORES = Scores(np.zeros(0), np.zeros(0), np.zeros(0))


def scores(count=10_000, centre=-1.0, spread=1.5, bias=0.0, seed=0, weighted=False):
    """Labels drawn from the logits, which are then shifted by `bias`."""
    random = np.random.default_rng(seed)
    logits = random.normal(centre, spread, count)
    labels = (random.random(count) < 1 / (1 + np.exp(-logits))).astype(np.uint8)
    return Scores(logits + bias, labels, random.lognormal(size=count) if weighted else np.ones(count))


NEWBORN = Learning(
    "adagrad", 0, None, None, NO_SCORES, NO_SCORES, None, None, None, None, None, None, 0, 99, 0
)
GROWN = Learning(
    optimizer="auto",
    examples=1_000_000,
    log_loss=0.5,
    label_rate=0.3,
    recent=scores(),
    frozen=scores(bias=0.05),
    objective=0.48,
    best_objective=0.47,
    gradient_norm=0.01,
    step_norm=0.2,
    step_size=0.7,
    nonzero_weights=40,
    features=50,
    max_features=99,
    dropped_features=0,
    members=(Member("default", 0.49, 0.6), Member("slow", None, 0.4)),
)
BUSY = Activity(
    source="kafka",
    started=1.0,
    examples=5000,
    rejected={"malformed": 3, "bad_label": 0},
    ready=True,
    lag={"0": 7, "1": 5},
    lag_seconds={"0": 1.5, "1": 0.0},
    checkpoint_time=2.0,
    checkpoint_bytes=4096,
)


def snapshot(activity=None, fields=(), **learning):
    return Snapshot(replace(BUSY, **activity or {}), replace(GROWN, **learning), fields)


def recently(**counts):
    return RecentOutcomes(np.array([counts.get(outcome.name.lower(), 0) for outcome in Outcome], float))


def samples(shown):
    """Our metrics, as {'name{label="value"}': number}."""
    return {
        sample.name + _labels(sample.labels): sample.value
        for family in text_string_to_metric_families(exposition(shown).decode())
        for sample in family.samples
        if sample.name.startswith("logitd_")
    }


def _labels(labels):
    return "{" + ",".join(f'{name}="{value}"' for name, value in labels.items()) + "}" if labels else ""


class Showing:
    """Stands in for a worker whose snapshots `current` gives."""

    def __init__(self, current, history=None):
        self.snapshot = current
        self.history = history or History()

    def is_stuck(self):
        return self.snapshot().activity.stuck

    def is_loaded(self):
        return self.snapshot().learning is not None

    def is_ready(self):
        activity = self.snapshot().activity
        return activity.ready or bool(activity.halt_reason)


def serving(current, history=None):
    return HttpServer("127.0.0.1", 0, worker_routes(Showing(current, history), Requests()))
