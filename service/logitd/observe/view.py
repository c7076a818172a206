"""What the live page draws: numbers and one status line, never a feature's value."""

import time
from typing import Any

from logitd.evaluate.quality import SIGNIFICANT_Z, Quality
from logitd.observe.history import point_of
from logitd.observe.snapshot import Activity, Learning, Snapshot
from logitd.outcomes import commonest_cause

# The same bounds as the alerts, so that the page and a pager agree.
WARM_UP_EXAMPLES = 50_000
FEWEST_REJECTED, REJECTED_SHARE = 10, 0.05
NAMED_FIELDS = 3

Status = tuple[str, str]  # a tone, and a sentence or two


def view(snapshot: Snapshot, history: dict[str, Any]) -> dict[str, Any]:
    """The JSON object that the live page polls."""
    activity = snapshot.activity
    learning = snapshot.learning
    tone, status = _status(snapshot)
    return {
        "time": time.time(),
        "started": activity.started,
        "source": activity.source,
        "topic": activity.topic,
        "tone": tone,
        "status": status,
        "examples_this_run": activity.examples,
        "rejected": {reason: count for reason, count in dict(activity.rejected).items() if count},
        "skipped": activity.skipped,
        "lag_seconds": max(dict(activity.lag_seconds).values(), default=None),
        "checkpoint_time": activity.checkpoint_time,
        "model": learning and point_of(learning, activity) | _details(learning),
        **history,
    }


def _details(learning: Learning) -> dict[str, Any]:
    """The headline figures are the frozen model's, since that is how a checkpoint or an export does."""
    frozen = Quality(learning.frozen)
    return {
        "optimizer": learning.optimizer,
        "features": learning.features,
        "frozen_base_rate_log_loss": frozen.base_rate_log_loss,
        "roc_auc": frozen.roc_auc,
        "calibration": frozen.calibration,
        "calibration_curve": frozen.calibration_curve(),
    }


def _status(snapshot: Snapshot) -> Status:
    activity = snapshot.activity
    learning = snapshot.learning
    if activity.halt_reason:
        return "bad", f"Halted: {activity.halt_advice or activity.halt_reason}"
    if activity.stuck:
        return "bad", "Stuck: the learning loop has stopped coming round. Restart the worker."
    if learning is None:
        return "waiting", "Loading the model."
    if trouble := _trouble(activity):
        return trouble
    if not learning.examples:
        return "waiting", f"Waiting for {_first_need(activity)}."
    if learning.label_shift:
        return "bad", f"Replicas hold back this model, since {learning.label_shift}."
    verdict = _verdict(learning)
    changed = [f"{field.name} ({field.change})" for field in snapshot.fields if field.change]
    if changed and verdict[0] != "bad":
        more = f" and {len(changed) - NAMED_FIELDS} more" * (len(changed) > NAMED_FIELDS)
        return "warning", f"Fields have changed: {', '.join(changed[:NAMED_FIELDS])}{more}. The log says how."
    return verdict


def _trouble(activity: Activity) -> Status | None:
    by_reason = activity.recent.rejected
    rejected, messages = sum(by_reason.values()), activity.recent.counts.sum()
    if not activity.ready:
        source = f"the topic {activity.topic}" if activity.topic else "the source"
        return "waiting", f"Waiting for {source}: {activity.source_trouble or 'it has not answered yet'}."
    if rejected > max(FEWEST_REJECTED, REJECTED_SHARE * messages):
        cause = commonest_cause(by_reason, activity.hints)
        return "bad", f"{rejected / messages:.0%} of the last messages were rejected, {cause}."
    if activity.checkpoint_error:
        return "warning", f"Checkpoints fail, so what is learned is not saved: {activity.checkpoint_error}."
    return None


def _first_need(activity: Activity) -> str:
    if activity.join and activity.join.waiting_for == "labels":
        return "the label topic"
    if activity.join and activity.join.waiting_for:
        return "the label window of the first example to close"
    return "the first example"


def _verdict(learning: Learning) -> Status:
    """The worse of the live model and the frozen one decides. Runs of labels flatter the live one."""
    qualities = [Quality(learning.frozen), Quality(learning.recent)]
    entropies = [quality.normalised_entropy or 0 for quality in qualities]
    z_scores = [quality.excess_loss_z_score for quality in qualities]
    for quality, entropy in zip(qualities, entropies, strict=True):
        if quality.is_worse_than_base_rate and learning.examples >= WARM_UP_EXAMPLES:
            return (
                "bad",
                f"Served log loss is {entropy - 1:.1%} above that of always predicting the base rate.",
            )
    if None in z_scores:
        return "waiting", "Waiting to see both labels among the recent examples."
    if all((z_score or 0) < -SIGNIFICANT_Z for z_score in z_scores):
        return (
            "good",
            f"Served log loss is {1 - entropies[0]:.1%} below that of always predicting the base rate.",
        )
    return "waiting", "Not yet clearly better than always predicting the base rate."
