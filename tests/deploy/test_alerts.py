"""promtool's unit tests of each alert. The quality alerts are fed what our own metrics make of scores."""

import subprocess

import numpy as np
import pytest
import yaml

from logitd.evaluate.label_rate import Shift
from logitd.evaluate.quality import Scores
from logitd.join_counts import JoinCounts
from logitd.observe.snapshot import FieldReading
from tests.deploy.files import ALERTS, ROOT, RULES
from tests.observe.snapshots import samples, scores, snapshot
from tests.support.programs import require

MINUTES = 100
CHANGE = 70  # the minute at which `then` takes over from `first`
EXAMPLES, LAG = "logitd_examples_total", 'logitd_consumer_lag{partition="0"}'
PREDICTIONS = "logitd_replica_predictions_total"
CAUGHT_UP = {"lag": {"0": 0}, "lag_seconds": {"0": 0.0}}
BEHIND = {"lag": {"0": 5000}, "lag_seconds": {"0": 600.0}}
IDLE = {EXAMPLES: f"5000x{MINUTES}"}
MATCHING = {"logitd_join_matched_labels_total": f"0+9000x{MINUTES}"}
SLOW = {EXAMPLES: f"0+10x{MINUTES}"}
GROWING = {LAG: f"2000+500x{MINUTES}"}
RARE = {"centre": -7.4, "spread": 1.0}  # about ten positives in 10,000


def worker(recent=None, frozen=None, examples=10**6, fields=(), label_shift=None, **activity):
    recent = recent or scores()
    return samples(
        snapshot(
            CAUGHT_UP | activity,
            fields,
            label_shift=label_shift,
            recent=recent,
            frozen=frozen or recent,
            examples=examples,
        )
    )


def series(first, then=None, **moving):
    """A healthy, busy worker's series unless told otherwise."""
    then = then or first
    steady = {
        name: f"{first[name]}x{CHANGE - 1} " if name in first else f"_x{CHANGE} " for name in first | then
    }
    after = {name: f"{then[name]}x{MINUTES - CHANGE}" if name in then else "stale" for name in steady}
    base = {"up": f"1x{MINUTES}", EXAMPLES: f"0+60000x{MINUTES}"}
    return {name: steady[name] + after[name] for name in steady} | base | moving


def backwards(good):
    return good._replace(logits=-2 - good.logits)


def leaking(good):
    return good._replace(logits=np.where(good.labels, 12.0, -12.0))


def rejecting(a_minute):
    return {'logitd_rejected_total{reason="bad_label"}': f"0+{a_minute}x{MINUTES}"}


def joining(waiting_for="window", **more):
    return worker(join=JoinCounts(1800.0, waiting_for=waiting_for), **more)


def labels_until(minute, a_minute=9000):
    return {"logitd_join_labels_total": f"0+{a_minute}x{minute} {a_minute * minute}x{MINUTES - minute}"}


def scorer(**moving):
    """A healthy scorer's series, beside a worker's."""
    own = {"logitd_replica_ready": f"1x{MINUTES}", PREDICTIONS: f"0+60000x{MINUTES}", LAG: f"0x{MINUTES}"}
    own |= rejecting(0) | {"logitd_skipped_total": f"0x{MINUTES}"} | moving
    return series(worker()) | {f"{name}@scorer": values for name, values in own.items()}


def one_label():
    return Scores(np.full(10_000, -9.0), np.zeros(10_000), np.ones(10_000))


# Each case lists every alert that fires: all the others must stay quiet.
CASES = {
    "healthy": (series(worker()), []),
    "scrapes fail": ({"up": f"0x{MINUTES}"}, ["Down"]),
    "the target is gone": ({"unrelated": f"1x{MINUTES}"}, ["Down"]),
    "a restart": (series(worker(), up="1x97 0 0 1", **{EXAMPLES: "0+60000x97 _ _ 0"}), []),
    "halted": (series(worker(halt_reason="gap", ready=False, **BEHIND), **IDLE, **GROWING), ["Halted"]),
    "no broker": (series(worker(ready=False), **IDLE), ["NotReady"]),
    "stalled": (series(worker(**BEHIND), **IDLE), ["Stalled"]),
    "an idle topic with an old checkpoint": (series(worker(), **IDLE), []),
    "all is skipped": (series(worker(**BEHIND), **IDLE, logitd_skipped_total=f"0+9x{MINUTES}"), []),
    "falling behind": (series(worker(**BEHIND), **GROWING), ["LagGrowing"]),
    "catching up": (series(worker(**BEHIND), **{LAG: f"900000-500x{MINUTES}"}), []),
    "labels come": (series(joining(), **labels_until(MINUTES)), []),
    "labels stopped two minutes ago": (series(joining(), **labels_until(MINUTES - 2)), ["LabelsSilent"]),
    "labels stopped on a slow topic": (series(joining(), **labels_until(30), **SLOW), ["LabelsSilent"]),
    "a pause in the labels of a slow topic": (series(joining(), **labels_until(90), **SLOW), []),
    "a backlog whose labels are read": (series(joining(None, **BEHIND), **labels_until(5), **MATCHING), []),
    "the first window is open": (series(joining(**BEHIND), **labels_until(0), **IDLE), []),
    "labels are held up": (series(joining("labels", **BEHIND), **labels_until(0), **IDLE), ["Stalled"]),
    "unsaved for long": (series(worker(unsaved_since=1.0)), ["CheckpointStale"]),
    "a tenth rejected": (series(worker(), **rejecting(6000)), ["RejectionsHigh"]),
    "all rejected": (series(worker(**BEHIND), **IDLE, **rejecting(50)), ["RejectionsHigh"]),
    "a few rejected": (series(worker(), **rejecting(60)), []),
    "a stray message on an idle topic": (series(worker(), **IDLE, **rejecting(0.1)), []),
    "the frozen model ranks backwards": (series(worker(frozen=backwards(scores()))), ["WorseThanBaseRate"]),
    "the frozen model predicts too much": (series(worker(frozen=scores(bias=0.6))), ["Miscalibrated"]),
    "a rare label predicted tenfold": (
        series(worker(scores(**RARE), scores(**RARE, bias=2.3))),
        ["Miscalibrated", "WorseThanBaseRate"],
    ),
    "a young, bad model": (series(worker(scores(300, bias=4), examples=300)), []),
    "the label rate falls": (series(worker(), worker(scores(centre=-3))), ["LabelRateShifted"]),
    "positives stop": (series(worker(), worker(one_label())), ["LabelRateShifted"]),
    "negatives become rare": (
        series(worker(scores(centre=3)), worker(scores(centre=6))),
        ["LabelRateShifted"],
    ),
    "the label rate drifts": (series(worker(), worker(scores(centre=-1.3))), []),
    "a young model's first labels": (series(worker(scores(5, centre=1), examples=5), worker()), []),
    "no positive yet": (series(worker(one_label())), []),
    "labels collapsed a minute ago": (
        series(worker(), **{'logitd_label_shift{kind="collapse"}': f"0x{MINUTES - 2} 1 1"}),
        ["LabelsCollapsed"],
    ),
    "labels explode": (series(worker(), worker(label_shift=Shift(1, 0.01, 0.9))), ["LabelsCollapsed"]),
    "a field drifts": (series(worker(fields=[FieldReading("age", 1.0, 0.1, 0.3, None)])), []),
    "a field is gone": (
        series(worker(fields=[FieldReading("age", 0.0, 1.0, 0.3, "dropped")])),
        ["FieldChanged"],
    ),
    "a replica holds": (
        series(worker(), **{'logitd_replica_holding{reason="young_lineage"}': f"1x{MINUTES}"}),
        ["ReplicaHolding"],
    ),
    "a healthy scorer": (scorer(**rejecting(60)), []),
    "a scorer with no model": (scorer(logitd_replica_ready=f"0x{MINUTES}"), ["NotReady"]),
    "a scorer that is stuck": (scorer(**{PREDICTIONS: f"5x{MINUTES}", LAG: f"9x{MINUTES}"}), ["Stalled"]),
    "a scorer that rejects a tenth": (scorer(**rejecting(6000)), ["RejectionsHigh"]),
    "only a replica is left": ({"up": f"1x{MINUTES}"}, ["Down"]),
    "a leak": (series(worker(leaking(scores()))), ["TooGoodToBeTrue"]),
    "three positives ranked first": (series(worker(leaking(scores(centre=-8.5, spread=1)))), []),
    **{
        f"a rare label, draw {seed}": (
            series(worker(scores(**RARE, seed=seed + 1)), worker(scores(**RARE, seed=seed))),
            [],
        )
        for seed in range(10)
    },
}


def with_job(name):
    name, _, instance = name.partition("@")
    metric, _, labels = name.rstrip("}").partition("{")
    return f'{metric}{{job="logitd",instance="{instance or "worker"}",{labels}}}'


@pytest.mark.parametrize("case", CASES)
def test_alerts(case, tmp_path):
    given, firing = CASES[case]
    test = {
        "interval": "1m",
        "input_series": [{"series": with_job(name), "values": values} for name, values in given.items()],
        "promql_expr_test": [
            {
                "expr": 'group by (alertname) (ALERTS{alertstate="firing"})',
                "eval_time": f"{MINUTES}m",
                "exp_samples": [{"labels": f'{{alertname="Logitd{name}"}}', "value": 1} for name in firing],
            }
        ],
    }
    path = tmp_path / "test.yml"
    path.write_text(yaml.safe_dump({"rule_files": [str(ALERTS)], "tests": [test]}))
    command = [require("promtool", "prometheus"), "test", "rules", path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_every_alert_fires_in_some_case_and_has_a_runbook_entry():
    assert {f"Logitd{name}" for _, firing in CASES.values() for name in firing} == set(RULES)
    runbook = (ROOT / "docs/runbook.md").read_text()
    assert [name for name in RULES if f"## {name}\n" not in runbook] == []
