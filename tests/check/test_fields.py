"""What `check` shows of each field."""

import pytest
from sklearn.metrics import roc_auc_score

from logitd.check import sampling
from logitd.faults import Refusal
from tests.check.streams import clicks, findings, printed, report, saved
from tests.support.cli import logitd


def fields(folder, rows, flags=""):
    return {field.pop("name"): field for field in report(saved(folder, rows), flags=flags)["fields"]}


def test_how_a_field_is_read_how_often_it_is_there_and_its_values(tmp_path):
    rows = [
        {"label": 1, "n": 7, "c": "de", "t": ["a", "b"], "w": "one two three", "mixed": 1.5},
        {"label": 0, "n": "7.0", "c": True, "t": ["a", "c"], "w": "One more time", "mixed": "x"},
        {"label": 0, "n": 0, "mixed": "y"},
        {"label": 1, "n": -0.0},
    ]
    found = {name: (f["read_as"], f["present"], f["distinct"]) for name, f in fields(tmp_path, rows).items()}
    assert found == {
        "n": (["number"], 1, 2),
        "c": (["category"], 0.5, 2),
        "t": (["tags"], 0.5, 3),
        "w": (["words"], 0.5, 5),
        "mixed": (["category", "number"], 0.75, 3),
    }


@pytest.mark.parametrize("sign", [1, -1])
def test_a_numbers_auc_is_scikit_learns_in_the_better_direction(tmp_path, sign):
    rows = clicks(x=lambda label, _, random: sign * round(random.gauss(label, 1), 2))
    expected = roc_auc_score([row["label"] for row in rows], [sign * row["x"] for row in rows])
    assert fields(tmp_path, rows)["x"]["auc"] == pytest.approx(expected)


def test_a_categorys_auc_is_close_to_that_of_its_true_rates(tmp_path):
    rows = clicks(
        20_000, hint=lambda label, _, random: random.choice([None, "a", "b", "c" if label else "a"])
    )
    rank = {"a": 0, None: 1, "b": 1, "c": 2}
    expected = roc_auc_score([row["label"] for row in rows], [rank[row["hint"]] for row in rows])
    assert fields(tmp_path, rows)["hint"]["auc"] == pytest.approx(expected, abs=0.01)


def test_ids_and_noise_earn_no_auc(tmp_path):
    rows = clicks(id=lambda _, n, __: f"id{n}", user=lambda _, __, random: f"u{random.randrange(700)}")
    found = fields(tmp_path, rows)
    assert found["id"]["auc"] == 0.5
    assert found["user"]["auc"] == pytest.approx(0.5, abs=0.04)


def test_sparse_data_stays_readable(tmp_path):
    lines = [f"{n % 2} " + " ".join(f"{n * 20 + k}:0.5" for k in range(20)) for n in range(1500)]
    text = printed([saved(tmp_path, lines, "rows.libsvm")])
    assert len(text.splitlines()) < 60
    assert "and 29,950 more fields" in text


def test_each_file_gives_its_share_and_the_rest_is_not_read(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "SIZE", sampling.SIZE._replace(messages=200))
    files = [saved(tmp_path, [*clicks(100, **{name: lambda *_: 1}), "broken"], name) for name in "ab"]
    found = report(*files)
    assert (found["examples"], found["rejected"]) == (200, {})
    assert {field["name"]: field["present"] for field in found["fields"]}.items() >= {("a", 0.5), ("b", 0.5)}


def test_rejections_and_skips_are_counted(tmp_path):
    path = saved(tmp_path, [*clicks(300), "{", {"label": 1, "country": "de", "x": 1e200}])
    found = report(path, flags="--where country=de")
    assert found["rejected"] == {"malformed": 1, "number_too_large": 1}
    assert found["examples"] == sum(row["country"] == "de" for row in clicks(300)) == 300 - found["skipped"]
    assert set(findings(found)) == {"malformed", "number_too_large"}
    assert set(findings(report(saved(tmp_path, clicks(9)), flags="--where country=xx"))) == {"all_skipped"}


def test_nothing_to_check_is_refused(tmp_path):
    for files in [], [saved(tmp_path, [])]:
        with pytest.raises(Refusal):
            printed(files)


def test_the_command_prints_no_value_or_control_character_and_writes_nothing(tmp_path):
    rows = clicks(**{"e\x1b[2Jmail": lambda _, n, __: f"secret{n}@example.com"})
    result = logitd("check", saved(tmp_path, rows), "--state-dir", tmp_path / "state", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "--ignore-fields 'e*[2Jmail'" in result.stdout
    assert "secret" not in result.stdout + result.stderr
    assert "\x1b" not in result.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["rows.jsonl"]
