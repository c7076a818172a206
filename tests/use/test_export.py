import csv
import io
import json
import random
import re
from datetime import UTC, datetime

import pytest

from tests.state.test_released_formats import RELEASED, as_released, orders
from tests.support.cli import logitd
from tests.use.models import DOCS, examples, learn, output, predictions


def documented_scorer(model):
    (code,) = re.findall(r"```python\n(.*?)```", (DOCS / "export.md").read_text(), re.DOTALL)
    names = {}
    exec(code, names)
    return names["Scorer"](model)


def passes_its_tests(model):
    scorer = documented_scorer(model)
    return all(abs(scorer.probability(one["message"]) - one["probability"]) < 1e-9 for one in model["tests"])


def scored(state, messages, *flags):
    model = json.loads(output("export", "--state-dir", state, *flags))
    assert len(model["tests"]) > 30
    assert passes_its_tests(model)
    return list(map(documented_scorer(model).probability, messages))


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


def trips(count, seed):
    """Its label needs times, every kind of cross, and a sparse vector."""
    dice = random.Random(seed)
    for _ in range(count):
        time = datetime.fromtimestamp(1.8e9 + dice.uniform(0, 5e6), UTC)
        x, fare, city, paid = (
            dice.gauss(0, 1),
            dice.lognormvariate(0, 2),
            dice.choice("abc"),
            dice.random() < 0.5,
        )
        vector = {
            str(place): dice.choice([1, 2.5, None]) for place in range(4) if dice.random() < 0.3 * place + 0.2
        }
        causes = [
            (x > 0) == (city == "a"),
            (fare > 0.25) == (city == "b"),
            (time.hour < 12) == paid,
            "2" in vector,
        ]
        features = {"at": time.isoformat(), "x": x, "fare": fare, "paid": paid, "v": vector}
        features["city"] = city if dice.random() < 0.97 else [city, "a"]
        yield {"label": int(sum(causes) + dice.gauss(0, 0.5) > 2.3), "features": features}


def test_so_it_does_with_all_that_is_derived_and_the_test_vectors_notice_each_part(tmp_path):
    learn(tmp_path, trips(20_000, seed=0))
    messages = [
        *trips(300, seed=1),
        {"features": {"at": "1969-07-20T20:17Z", "x": -1e30, "fare": 0, "city": "a"}},
    ]
    assert scored(tmp_path, messages) == pytest.approx(predictions(tmp_path, messages), abs=1e-9)

    model = json.loads(output("export", "--state-dir", tmp_path))
    cuts = {side["cut"] for sides in model["derived"]["terms"] for side in sides}
    assert cuts == {"category", "step", "octave", "hour", "weekday", "date"}
    assert {number["zero"] for number in model["numbers"]["items"]} == {"counts", "skipped", "implied"}
    assert passes_its_tests(model)
    for lacking in ({"grid": []}, {"buckets": []}, {"zero": "counts"}, {"limit": 1e9}):
        numbers = [number | lacking for number in model["numbers"]["items"]]
        assert not passes_its_tests(model | {"numbers": {"items": numbers}}), lacking
    for term in range(len(model["derived"]["terms"])):
        others = [item for item in model["derived"]["items"] if item["term"] != term]
        assert not passes_its_tests(model | {"derived": model["derived"] | {"items": others}}), term


def test_a_scorer_that_was_copied_for_version_1_fails_at_once(state):
    names = {}
    exec((RELEASED / "0.2.0" / "scorer.txt").read_text(), names)
    with pytest.raises(TypeError):
        names["Scorer"](json.loads(output("export", "--state-dir", state)))


def test_a_released_export_and_a_new_one_of_a_released_model_are_scored_as_before():
    folder = RELEASED / "0.2.0" / "auto-l1-cross"
    messages = [row | {"label": None} for row in orders(1500, 1540)]
    scorer = documented_scorer(json.loads((folder / "export.json").read_text()))
    assert list(map(scorer.probability, messages)) == as_released("auto-l1-cross")
    assert scored(folder, messages) == as_released("auto-l1-cross")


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
