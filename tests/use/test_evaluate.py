"""`logitd evaluate`."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score

from logitd.evaluate.comparison import mean_and_interval
from tests.state.streams import checkpoints, saved, visits

HELD = [row | {"shop": "ab"[n % 3 > 0], "w": 1 + n % 3} for n, row in enumerate(visits(3000, seed=9))]
LABELS = np.array([row["label"] for row in HELD])


@pytest.fixture
def learned(cli, tmp_path):
    def learned(name, *flags):
        cli.summary(
            "train", saved(tmp_path / "a.jsonl", visits(3000)), "--state-dir", tmp_path / name, *flags
        )
        return tmp_path / name

    return learned


@pytest.fixture
def held(tmp_path):
    return saved(tmp_path / "held.jsonl", HELD)


@pytest.mark.parametrize("weighted", [False, True])
def test_its_figures_are_scikit_learns_of_what_predict_answers_and_nothing_is_learned(
    cli, learned, held, weighted
):
    state = learned("a", "--negative-rate", 0.5)
    found = cli.summary("evaluate", held, "--state-dir", state, *["--weight-field", "w"] * weighted)
    scores = cli.predictions(held, "--state-dir", state)
    weights = [row["w"] if weighted else 1 for row in HELD]
    rate = np.average(LABELS, weights=weights)
    loss = log_loss(LABELS, scores, sample_weight=weights)
    expected = {
        "examples": 3000,
        "log_loss": loss,
        "normalised_entropy": loss / log_loss(LABELS, [rate] * 3000, sample_weight=weights),
        "roc_auc": roc_auc_score(LABELS, scores, sample_weight=weights),
        "pr_auc": average_precision_score(LABELS, scores, sample_weight=weights),
        "calibration_ratio": np.average(scores, weights=weights) / rate,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert len(checkpoints(state)) == 1


def test_two_models_are_compared_on_the_same_rows_each_read_by_its_own_settings(cli, learned, held):
    good, poor = (
        learned("a", "--cross", "site:ad"),
        learned("b", "--fields", "age", "--categorical-fields", "age"),
    )
    losses = [log_loss(LABELS, cli.predictions(held, "--state-dir", state)) for state in (good, poor)]
    found = cli.summary("evaluate", held, "--state-dir", good, "--against", poor)
    low, high = found["difference_interval"]
    assert [found["log_loss"], found["against"]["log_loss"]] == pytest.approx(losses)
    assert low < found["difference"] == pytest.approx(losses[0] - losses[1])
    assert found["difference"] < high < 0
    assert "The model is worse" in cli.run("evaluate", held, "--state-dir", poor, "--against", good).output


@pytest.mark.parametrize("run", [1, 100, 1000])
def test_the_interval_covers_the_truth_however_long_labels_run(run):
    dice = np.random.default_rng(0)
    covered = 0
    for _ in range(300):
        labels = np.repeat(dice.random(20_000 // run) < 0.5, run)
        differences = 0.1 * (labels - 0.5) + dice.normal(0, 0.05, len(labels))
        low, high = mean_and_interval(differences, labels, np.ones(len(labels)))[1]
        covered += low <= 0 <= high
    assert 0.91 < covered / 300 < 0.995


@pytest.mark.parametrize("shape", ["flat", "beside the features", "table"])
def test_segments_show_where_a_model_is_off_also_by_a_field_that_it_does_not_learn(
    cli, learned, tmp_path, shape
):
    rows = [row | {"label": row["label"] * (row["shop"] == "b" or n % 2)} for n, row in enumerate(HELD)]
    file = tmp_path / ("a.csv" if shape == "table" else "a.json")
    if shape == "table":
        file.write_text(
            "\n".join(",".join(map(str, row)) for row in [rows[0], *(row.values() for row in rows)])
        )
    else:
        saved(
            file,
            rows
            if shape == "flat"
            else [{"label": row.pop("label"), "shop": row.pop("shop"), "features": row} for row in rows],
        )
    arguments = (
        "evaluate",
        file,
        "--state-dir",
        learned("a", "--fields", "age,site,ad"),
        "--segment-by",
        "shop,site",
    )
    found = {(each["field"], each["value"]): each for each in cli.summary(*arguments)["segments"]}
    assert set(found) == {("shop", "a"), ("shop", "b"), ("site", "a"), ("site", "b")}
    assert found["shop", "a"]["examples"] == 1000
    assert found["shop", "a"]["calibration_ratio"] > 1.7 > 1.1 > found["shop", "b"]["calibration_ratio"]
    assert [
        line.split()[0]
        for line in cli.run(*arguments).output.splitlines()
        if "shop" in line and "too high" in line
    ] == ["shop=a"]


def test_rare_values_are_lumped_together(cli, learned, tmp_path):
    rows = [row | ({"user": f"u{n}" if n % 2 else "root"} if n % 3 else {}) for n, row in enumerate(HELD)]
    found = cli.summary(
        "evaluate", saved(tmp_path / "b.json", rows), "--state-dir", learned("a"), "--segment-by", "user"
    )
    assert {each["value"]: each["examples"] for each in found["segments"]} == {
        "root": 1000,
        "(other)": 1000,
        "(missing)": 1000,
    }


@pytest.mark.parametrize(
    ("rows", "flags", "cause"),
    [
        ([{"age": 31}], [], "most as missing_label"),
        ([{"label": 1, "agee": 31}], [], "the nearest is 'age'"),
        (HELD, ["--where", "site=z"], "were skipped"),
        (HELD, ["--weight-field", "ww"], "--weight-field ww matches no field"),
        (HELD, ["--segment-by", "shopp"], "--segment-by shopp matches no field"),
        (HELD, ["--until", "2027-01-01"], "--until is for a topic"),
        ([], [], "the input is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_figures_that_would_mislead_are_refused(cli, learned, tmp_path, rows, flags, cause):
    result = cli.run("evaluate", saved(tmp_path / "b.json", rows), "--state-dir", learned("a"), *flags)
    assert (result.code, cause in result.log) == (2, True)
