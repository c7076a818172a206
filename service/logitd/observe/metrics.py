"""Every metric, declared once. A value that does not exist yet is left out, never shown as zero."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from prometheus_client import PROCESS_COLLECTOR, Metric, generate_latest
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector

from logitd.evaluate.quality import Quality, finite
from logitd.evaluate.segments import Segment
from logitd.join_counts import DELAY_BOUNDS, JoinCounts
from logitd.observe.snapshot import (
    Activity,
    FieldReading,
    Learning,
    ReplicaSnapshot,
    Requests,
    ScorerSnapshot,
    ShardCounts,
    Snapshot,
)

Subject = TypeVar("Subject")
HOLD_REASONS = ("young_lineage", "worse_than_base_rate", "label_shift")
NAMING_SETTINGS = ("fields", "text_fields", "categorical_fields", "cross", "weight_field", "where")


class Declared(NamedTuple, Generic[Subject]):
    """`read` gives a number, or with a `label`, a number for each of its values. `_total` makes a counter."""

    name: str
    help: str
    read: Callable[[Subject], Any]
    label: str | None = None


def _age(moment: float | None) -> float | None:
    return None if moment is None else max(0.0, time.time() - moment)


# fmt: off
ACTIVITY: list[Declared[Activity]] = [
    Declared("examples_total", "Examples learned by this process.", lambda a: a.examples),
    Declared("learning_cpu_seconds_total", "CPU time of the one thread that learns.", lambda a: a.learning_seconds),
    Declared("skipped_total", "Messages that this process passed over on purpose.", lambda a: a.skipped),
    Declared("rejected_total", "Messages that this process rejected.", lambda a: a.rejected, "reason"),
    Declared("compacted_total", "Messages that compaction removed before this process read them.",
             lambda a: a.compacted),
    Declared("unmatched_names", "Fields that a setting names, and that no message has ever had.",
             lambda a: dict.fromkeys(NAMING_SETTINGS, 0) | a.unmatched_names, "setting"),
    Declared("ready", "1 once the model is loaded and the source can be read.", lambda a: a.ready),
    Declared("halted", "1 while learning waits for a person; absent otherwise.",
             lambda a: {a.halt_reason: 1} if a.halt_reason else {}, "reason"),
    Declared("consumer_lag", "Records not yet learned, or scored.", lambda a: a.lag, "partition"),
    Declared("consumer_lag_seconds", "How far reading is behind in time; 0 when caught up.",
             lambda a: a.lag_seconds, "partition"),
    Declared("checkpoint_age_seconds", "Time since the last checkpoint; it grows on an idle topic.",
             lambda a: _age(a.checkpoint_time)),
    Declared("unsaved_seconds", "Age of the oldest change that no checkpoint holds; 0 if there is none.",
             lambda a: _age(a.unsaved_since) or 0),
    Declared("checkpoint_size_bytes", "Size of the last checkpoint.", lambda a: a.checkpoint_bytes),
    Declared("checkpoint_failures_total", "Checkpoints that this process could not write.",
             lambda a: a.checkpoint_failures),
]

JOIN: list[Declared[JoinCounts]] = [
    Declared("join_window_seconds", "The label window.", lambda j: j.window_seconds),
    Declared("join_labels_total", "Label messages that were read, and that count.", lambda j: j.read),
    Declared("join_unreadable_labels_total", "Label messages that were rejected.", lambda j: j.unreadable),
    Declared("join_matched_labels_total", "Labels that made an example positive.", lambda j: j.matched.total),
    Declared("join_late_labels_total", "Labels whose example was learned as negative.", lambda j: j.late.total),
    Declared("join_unmatched_labels_total", "Labels that name no recent example.", lambda j: j.unmatched),
    Declared("join_held_labels", "Labels in memory.", lambda j: j.held),
    Declared("join_skipped_examples_total", "Examples passed over because their labels were lost.",
             lambda j: j.skipped_examples),
    Declared("join_waiting", "1 while the next example waits for its window to close, or for its labels.",
             lambda j: {reason: j.waiting_for == reason for reason in ("window", "labels")}, "reason"),
]

SHARDS: list[Declared[ShardCounts]] = [
    Declared("shards", "Shards in use.", lambda s: s.shards),
    Declared("shard_rounds_total", "Rounds that were merged.", lambda s: s.rounds),
    Declared("shard_examples_total", "Examples that the shards learned in them.", lambda s: s.examples),
    Declared("shard_redone_rounds_total", "Rounds done again because a shard was lost.", lambda s: s.redone),
    Declared("shard_refused_rounds_total", "Rounds dropped as making the model worse.", lambda s: s.refused),
]

LEARNING: list[Declared[Learning]] = [
    Declared("model_info", "Always 1.", lambda m: {m.optimizer: 1}, "optimizer"),
    Declared("model_examples", "Examples learned in the model's whole life.", lambda m: m.examples),
    Declared("log_loss", "Mean log loss of the served model over its whole life.", lambda m: m.log_loss),
    Declared("label_rate", "Share of positives over the model's whole life.", lambda m: m.label_rate),
    Declared("objective", "Loss plus penalties of frozen models on unseen examples.", lambda m: m.objective),
    Declared("best_objective", "The lowest objective so far.", lambda m: m.best_objective),
    Declared("gradient_norm", "Norm of the least-norm subgradient over the last window.",
             lambda m: m.gradient_norm),
    Declared("step_norm", "Distance between the last two frozen models.", lambda m: m.step_norm),
    Declared("step_size", "The step size now, as a mean over the fields.", lambda m: m.step_size),
    Declared("nonzero_weights", "Weights that are not zero.", lambda m: m.nonzero_weights),
    Declared("features", "Features in the table.", lambda m: m.features),
    Declared("max_features", "The most features that the table holds.", lambda m: m.max_features),
    Declared("dropped_features", "Features dropped from a full table in the model's whole life.",
             lambda m: m.dropped_features),
    Declared("label_shift", "1 from a collapse or an explosion of the label rate until the model has recovered.",
             lambda m: {name: bool(m.label_shift and m.label_shift.direction == direction)
                        for name, direction in (("collapse", -1), ("explosion", 1))}, "kind"),
    Declared("member_log_loss", "Recent log loss of each learner of `auto`.",
             lambda m: {member.name: member.log_loss for member in m.members}, "member"),
    Declared("member_coefficient", "Each learner's coefficient in the blend of `auto`.",
             lambda m: {member.name: member.coefficient for member in m.members}, "member"),
]

# Over the recent scores, once for model="learning" and once for model="frozen".
QUALITY: list[Declared[Quality]] = [
    Declared("recent_log_loss", "Recent log loss.", lambda q: q.log_loss),
    Declared("base_rate_log_loss", "Log loss of always predicting the recent label rate.",
             lambda q: q.base_rate_log_loss),
    Declared("normalised_entropy", "Recent log loss over the base rate's; below 1 is better than it.",
             lambda q: q.normalised_entropy),
    Declared("excess_loss_z_score", "Recent log loss minus the base rate's, in standard errors.",
             lambda q: q.excess_loss_z_score),
    Declared("roc_auc", "Recent area under the ROC curve.", lambda q: q.roc_auc),
    Declared("calibration_ratio", "Recent predicted positives over observed ones.", lambda q: q.calibration),
    Declared("calibration_z_score", "Recent predicted positives minus observed ones, in standard errors.",
             lambda q: q.calibration_z_score),
    Declared("recent_label_rate", "Recent share of positives.", lambda q: q.label_rate),
    Declared("recent_examples", "Examples behind the recent figures; uneven weights count for fewer.",
             lambda q: {"0": q.effective_examples(False), "1": q.effective_examples(True)}, "label"),
]

# For each common field: of a worker's examples, and of a replica's requests.
FIELD: list[Declared[FieldReading]] = [
    Declared("field_present_ratio", "Share of the recent examples that have the field.", lambda f: f.presence),
    Declared("field_drift", "Distance from what is usual in learning, from 0 to 1.", lambda f: f.drift),
    Declared("field_contribution", "Standard deviation of its share of the logit.", lambda f: f.contribution),
    Declared("field_changed", "1 while the field is dropped, or its values are shifted.",
             lambda f: {change: f.change == change for change in ("dropped", "shifted")}, "change"),
]

# For each common value of the fields of --segment-by.
SEGMENT: list[Declared[Segment]] = [
    Declared("segment_examples", "Scores behind the segment's figures.", lambda s: s.examples),
    Declared("segment_label_rate", "Recent share of positives.", lambda s: s.quality.label_rate),
    Declared("segment_log_loss", "Recent log loss.", lambda s: s.quality.log_loss),
    Declared("segment_normalised_entropy", "Recent log loss over that of the segment's base rate.",
             lambda s: s.quality.normalised_entropy),
    Declared("segment_roc_auc", "Recent area under the ROC curve.", lambda s: s.quality.roc_auc),
    Declared("segment_calibration_ratio", "Recent predicted positives over observed ones.",
             lambda s: s.quality.calibration),
    Declared("segment_calibration_z_score", "Recent predicted positives minus observed ones, in standard errors.",
             lambda s: s.quality.calibration_z_score),
]

REQUESTS: list[Declared[Requests]] = [
    Declared("replica_requests_total", "Answers to /predict.", lambda r: r.by_status, "status"),
    Declared("replica_predictions_total", "Examples scored.", lambda r: r.predictions),
]

PREDICTIONS: list[Declared[Requests]] = [
    Declared("unknown_field_predictions_total", "Examples scored that had a field which the model does not know.",
             lambda r: r.with_unknown_fields),
]

REPLICA: list[Declared[ReplicaSnapshot]] = [
    Declared("replica_failures_total", "Failed looks for a new model.", lambda r: r.failures),
    Declared("replica_checkpoint", "Its model's number.", lambda r: r.model and r.model.checkpoint),
    Declared("replica_examples", "What that had learned.", lambda r: r.model and r.model.examples),
    Declared("replica_model_age_seconds", "Since it was taken up.", lambda r: r.model and r.model_age),
    Declared("replica_holding", "1 while it refuses newer models.",
             lambda r: {reason: r.held_for == reason for reason in HOLD_REASONS}, "reason"),
    Declared("replica_held_seconds", "For how long it has refused them.", lambda r: r.held_seconds),
]

# A scorer has these, those of a replica's model, and the worker's that are about reading a topic.
SCORER: list[Declared[ScorerSnapshot]] = [
    Declared("replica_ready", "1 while it has a model and can read and write its topics.",
             lambda s: s.activity.ready),
    Declared("replica_partitions", "Partitions that its consumer group has given it.", lambda s: s.partitions),
    Declared("replica_assignments_total", "Times that it has joined its group.", lambda s: s.assignments),
    Declared("unmatched_names", "Fields that a setting names, and that no message has ever had.",
             lambda s: s.activity.unmatched_names, "setting"),
]
# fmt: on
_OF_READING = ("skipped_total", "rejected_total", "consumer_lag", "consumer_lag_seconds")


def exposition(snapshot: Snapshot, requests: Requests | None = None) -> bytes:
    """A worker's metrics, in Prometheus's text format."""
    families = list(_families(ACTIVITY, [({}, snapshot.activity)]))
    families += _families(PREDICTIONS, [({}, requests or Requests())])
    if join := snapshot.activity.join:
        families += [*_families(JOIN, [({}, join)]), _delay_histogram(join)]
    if shards := snapshot.activity.shards:
        families += _families(SHARDS, [({}, shards)])
    if learning := snapshot.learning:
        scores = {"learning": learning.recent, "frozen": learning.frozen}
        families += _families(LEARNING, [({}, learning)])
        families += _families(QUALITY, [({"model": name}, Quality(each)) for name, each in scores.items()])
    families += _field_families(snapshot.fields)
    segments = [segment for each in snapshot.segments for segment in each.segments()]
    families += _families(SEGMENT, [({"field": each.field, "value": each.value}, each) for each in segments])
    return generate_latest(_WithProcessMetrics(families))


def replica_exposition(snapshot: ReplicaSnapshot, requests: Requests) -> bytes:
    """A replica's metrics, in the same format. A scorer is a replica too."""
    families = [*_families(REQUESTS + PREDICTIONS, [({}, requests)]), *_families(REPLICA, [({}, snapshot)])]
    if scorer := snapshot.scorer:
        families += _families(SCORER, [({}, scorer)])
        families += _families(
            [each for each in ACTIVITY if each.name in _OF_READING], [({}, scorer.activity)]
        )
    return generate_latest(_WithProcessMetrics([*families, *_field_families(snapshot.fields)]))


def _field_families(fields: Sequence[FieldReading]) -> Iterator[Metric]:
    return _families(FIELD, [({"field": field.name}, field) for field in fields])


class _WithProcessMetrics(Collector):
    def __init__(self, families: list[Metric]) -> None:
        self._families = families

    def collect(self) -> list[Metric]:
        return [*self._families, *PROCESS_COLLECTOR.collect()]


def _delay_histogram(join: JoinCounts) -> Metric:
    family = HistogramMetricFamily(
        "logitd_join_delay_seconds", "Time from an example to its label.", labels=["result"]
    )
    bounds = [*map(str, map(float, DELAY_BOUNDS)), "+Inf"]
    for result, delays in ("matched", join.matched), ("late", join.late):
        family.add_metric(
            [result], list(zip(bounds, delays.counts.cumsum().tolist(), strict=True)), delays.seconds
        )
    return family


def _families(
    declarations: list[Declared[Subject]], subjects: list[tuple[dict[str, str], Subject]]
) -> Iterator[Metric]:
    for declared in declarations:
        name = f"logitd_{declared.name}"
        kind = "counter" if name.endswith("_total") else "gauge"
        family = Metric(name.removesuffix("_total"), declared.help, kind)
        for labels, subject in subjects:
            for own_labels, value in _readings(declared, subject):
                if (number := finite(value)) is not None:
                    family.add_sample(name, labels | own_labels, number)
        if family.samples:
            yield family


def _readings(declared: Declared[Subject], subject: Subject) -> list[tuple[dict[str, str], Any]]:
    reading = declared.read(subject)
    if declared.label is None:
        return [({}, reading)]
    return [({declared.label: str(key)}, value) for key, value in dict(reading).items()]
