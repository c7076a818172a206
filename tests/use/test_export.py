import csv
import io
import json
import re

import pytest

from tests.support.cli import logitd
from tests.use.models import DOCS, examples, learn, output, predictions


def documented_scorer(model):
    (code,) = re.findall(r"```python\n(.*?)```", (DOCS / "export.md").read_text(), re.DOTALL)
    names = {}
    exec(code, names)
    return names["Scorer"](model)


def scored(state, messages, *flags):
    scorer = documented_scorer(json.loads(output("export", "--state-dir", state, *flags)))
    return [scorer.probability(message) for message in messages]


def test_the_documented_scorer_gives_our_probabilities(state, queries, expected):
    assert scored(state, queries) == pytest.approx(expected, abs=1e-9)


def test_so_it_does_for_the_best_model_and_odd_values(state, queries):
    odd = [{}, {"features": None}, {"age": 1e9, "balance": 1e-9, "rare": float("nan"), "price": 12.0}]
    flags = ("--model", "best", "--negative-rate", 0.25)
    messages = [*queries, *odd]
    assert scored(state, messages, *flags) == pytest.approx(predictions(state, messages, *flags), abs=1e-9)


@pytest.mark.parametrize(
    "flags",
    [
        "--cross country:age,tags:tags,age:balance,device.*:member --text-fields COUNTRY "
        "--categorical-fields features.device,pri* --ignore-fields rare --root-field after",
        "--max-features 80 --root-field after",
        "--textbook --root-field after",
        pytest.param("--optimizer auto --l1 1e-3 --l2 1e-4 --root-field after", marks=pytest.mark.soak),
    ],
)
def test_so_it_does_under_other_settings(tmp_path, queries, flags):
    learn(tmp_path, [{"after": one} for one in examples(2000, seed=5)], *flags.split())
    messages = [{"after": one} for one in queries]
    assert scored(tmp_path, messages) == pytest.approx(predictions(tmp_path, messages), abs=1e-9)


def test_the_csv_holds_the_same_weights(state, tmp_path):
    model = json.loads(output("export", "--state-dir", state))
    assert output("export", "--state-dir", state, "--output", tmp_path / "weights.csv") == ""
    rows = list(csv.DictReader(io.StringIO((tmp_path / "weights.csv").read_text())))
    weights = [
        model["intercept"],
        *(one["weight"] for key in ("categories", "derived") for one in model[key]["items"]),
    ]
    for number in model["numbers"]["items"]:
        weights += [number["slope"], *(weight for _, weight in number["buckets"] + number["grid"])]
    assert sorted(float(row["weight"]) for row in rows) == sorted(weights)
    assert float(next(row for row in rows if row["feature"] == "country=de")["weight"]) > 1


def test_names_stay_text_in_a_spreadsheet_and_a_terminal(tmp_path):
    names = [
        "=1+1",
        "+1",
        "-1",
        "@A1",
        "\t=1",
        "\r=1",
        "＝1",
        " =1",
        'a";=1\n=2',
        "[red]x[/]",
        "\x1b[2J\u202e",
    ]
    learn(tmp_path, [{"label": n % 2, names[n % len(names)]: "v"} for n in range(99)])
    table = output("export", "--state-dir", tmp_path, "--format", "csv")
    lines = table.splitlines()[2:]
    assert len(lines) == len(names)
    assert all(re.fullmatch(r""""['a]([^"]|"")*","category",[-.e\d]+(,"")+""", line) for line in lines)
    shown = output("inspect", "--state-dir", tmp_path)
    assert "[red]x[/]=v" in shown
    assert r"\x1b[2J\u202e=v" in shown
    assert (shown + table).replace("\n", "").isprintable()


def test_an_export_that_cannot_be_written_says_why(state, tmp_path):
    result = logitd("export", "--state-dir", state, "--output", tmp_path / "none" / "model.json")
    assert (result.returncode, "cannot be written" in result.stderr) == (2, True)
