"""What the live page draws: numbers and one status line, never a feature's name."""

import time
from typing import Any

from logitd.evaluate.quality import Quality
from logitd.observe.history import point_of
from logitd.observe.snapshot import Learning, Snapshot

# The same bounds as the alerts, so that the page and a pager agree.
SIGNIFICANT_Z = 4  # standard errors
WARM_UP_EXAMPLES = 50_000  # examples


def view(snapshot: Snapshot, history: dict[str, Any]) -> dict[str, Any]:
    """The JSON object that the live page polls."""
    activity = snapshot.activity
    learning = snapshot.learning
    tone, status = _status(snapshot)
    return {
        "time": time.time(),
        "started": activity.started,
        "source": activity.source,
        "tone": tone,
        "status": status,
        "examples_this_run": activity.examples,
        "rejected": sum(dict(activity.rejected).values()),
        "lag_seconds": max(dict(activity.lag_seconds).values(), default=None),
        "checkpoint_time": activity.checkpoint_time,
        "model": learning and point_of(learning, activity) | _details(learning),
        "points": history["points"],
    }


def _details(learning: Learning) -> dict[str, Any]:
    frozen = Quality(learning.frozen)
    return {
        "optimizer": learning.optimizer,
        "features": learning.features,
        "roc_auc": Quality(learning.recent).roc_auc,
        "calibration": frozen.calibration,
        "calibration_curve": frozen.calibration_curve(),
    }


def _status(snapshot: Snapshot) -> tuple[str, str]:
    activity = snapshot.activity
    learning = snapshot.learning
    rejected = dict(activity.rejected)
    if activity.halt_reason:
        return "bad", f"Halted: {activity.halt_advice or activity.halt_reason}"
    if activity.stuck:
        return "bad", "Stuck: the learning loop has stopped coming round. Restart the worker."
    if learning is None:
        return "waiting", "Loading the model."
    if not activity.ready:
        return "waiting", "Waiting for the source; the log says why."
    if sum(rejected.values()) > max(10, 0.05 * activity.examples):
        reason = max(rejected, key=rejected.__getitem__)
        return "bad", f"Many messages were rejected, most as {reason}; the log says what to check."
    if activity.join and activity.join.waiting_for == "labels" and not learning.examples:
        return "waiting", "Waiting for the label topic."
    if activity.join and activity.join.waiting_for and not learning.examples:
        return "waiting", "Waiting for the label window of the first example to close."
    if not learning.examples:
        return "waiting", "Waiting for the first example."
    return _verdict(learning)


def _verdict(learning: Learning) -> tuple[str, str]:
    recent = Quality(learning.recent)
    entropy = recent.normalised_entropy
    z_score = recent.excess_loss_z_score
    if entropy is None or z_score is None:
        return "waiting", "Waiting to see both labels among the recent examples."
    if z_score < -SIGNIFICANT_Z:
        return "good", f"Recent log loss is {1 - entropy:.1%} below that of always predicting the base rate."
    if z_score > SIGNIFICANT_Z and entropy > 1.01 and learning.examples >= WARM_UP_EXAMPLES:
        return "bad", f"Recent log loss is {entropy - 1:.1%} above that of always predicting the base rate."
    return "waiting", "Not yet clearly better than always predicting the base rate."
