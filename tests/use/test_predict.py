import json
import math
import subprocess

import pytest
from sklearn.metrics import log_loss

from logitd import Learner
from tests.support.cli import command, logitd
from tests.use.models import as_lines, learn, output, predictions


def test_predictions_beat_the_base_rate_and_equal_the_librarys(state, queries, expected):
    labels = [query["label"] for query in queries]
    assert log_loss(labels, expected) < 0.85 * log_loss(labels, [sum(labels) / len(labels)] * len(labels))
    learner = Learner.load(state)
    assert [learner.predict_one(query["features"]) for query in queries] == pytest.approx(expected, rel=1e-12)


def test_each_example_gets_a_line_in_order_whatever_its_label(state, queries, expected, tmp_path):
    flat, mislabelled = queries[0]["features"], queries[1] | {"label": "maybe", "weight": 0}
    file = tmp_path / "queries.jsonl"
    file.write_text(as_lines([flat]) + '{"private": \n\n' + as_lines([mislabelled]) + "7\n" * 20_000)
    result = logitd("predict", file, file, "--state-dir", state)
    assert result.returncode == 0
    assert result.stdout.split() == [repr(expected[0]), "nan", repr(expected[1]), *["nan"] * 20_000] * 2
    assert "line 2, gets nan (malformed)" in result.stderr
    assert "not_an_object 40,000" in result.stderr
    assert len(result.stderr.splitlines()) < 15
    assert "private" not in result.stderr


def test_standard_input_is_answered_as_it_arrives(state, queries, expected):
    arguments = command("predict", "-", "--state-dir", state)
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for query, probability in zip(queries[:3], expected, strict=False):
            print(json.dumps(query), file=process.stdin, flush=True)
            assert float(process.stdout.readline()) == probability


def test_a_table_needs_no_label_and_is_read_with_the_stored_settings(tmp_path):
    rows = [{"clicked": n % 2, "zip": 10 + n % 2, "note": "x"} for n in range(300)]
    learn(tmp_path, rows, "--label-field", "clicked", "--categorical-fields", "zip")
    (tmp_path / "new.csv").write_text("zip;note\n11;x\n10;x\n")
    high, low = map(float, output("predict", tmp_path / "new.csv", "--state-dir", tmp_path).split())
    assert high > 0.9 > 0.1 > low


def test_the_negative_rate_multiplies_the_odds(state, queries, expected):
    corrected = predictions(state, queries, "--negative-rate", 0.1)
    assert [p / (1 - p) for p in corrected] == pytest.approx([0.1 * p / (1 - p) for p in expected])
    assert all(map(math.isfinite, corrected))


def test_a_file_with_nothing_to_score_fails(state):
    result = logitd("predict", "-", "--state-dir", state, input="1 | a b\n")
    assert (result.returncode, result.stdout) == (2, "nan\n")
    assert "every example was rejected" in result.stderr


def test_a_file_of_unknown_fields_fails_and_names_the_nearest(state):
    result = logitd("predict", "-", "--state-dir", state, input='{"agee": 1}\n')
    assert (result.returncode, result.stdout) == (2, "nan\n")
    assert "'agee' (the nearest is 'age')" in result.stderr
