"""The same findings, logged by a worker."""

import json
from random import Random

import pytest

from logitd.check.early import SIZE, EarlyFindings
from tests.check.streams import clicks
from tests.decode import inputs
from tests.decode.reading import Reader


def logged(caplog, texts, run_length=500, finish=True, **settings):
    reader = Reader(**settings)
    early = EarlyFindings(reader.settings)
    for start in range(0, len(texts), run_length):
        for batch in reader.batches(texts[start : start + run_length]):
            early.take(batch)
    if finish:
        early.finish()
        early.finish()
    lines = caplog.messages
    caplog.clear()
    return lines


def as_texts(rows):
    return [json.dumps(row).encode() for row in rows]


def leaking(count):
    return as_texts(clicks(count, clicked_at=lambda label, n, _: f"secret{n}" if label else None))


def test_a_finding_is_logged_once_with_its_mend_and_no_value(caplog):
    (line,) = logged(caplog, leaking(3 * SIZE.messages), finish=False)
    assert line.endswith("To mend: --ignore-fields clicked_at")
    assert "secret" not in line


def test_a_short_run_is_judged_at_its_end_however_it_was_cut(caplog):
    assert logged(caplog, leaking(300), finish=False) == []
    assert logged(caplog, leaking(300), run_length=1) == logged(caplog, leaking(300)) != []


@pytest.mark.parametrize("count", [0, 1, 30, 5000])
def test_a_sound_stream_is_met_with_silence(caplog, count):
    assert logged(caplog, as_texts(clicks(count))) == []


def test_label_words_stay_out_of_the_log(caplog):
    (line,) = logged(
        caplog, as_texts({**row, "label": ["benign", "secret"][row["label"]]} for row in clicks(200))
    )
    assert "logitd check" in line
    assert "secret" not in line


@pytest.mark.parametrize("settings", inputs.SETTINGS)
@pytest.mark.parametrize(("syntax", "make"), [("json", inputs.json_message), ("vw", inputs.vw_line)])
def test_any_input_can_be_checked(caplog, settings, syntax, make):
    random = Random(0)
    for count in (4, 4, 4, 8, 400):
        lines = logged(caplog, inputs.variants(random, make, count), syntax=syntax, **settings)
        assert not any("could not be checked" in line for line in lines)


def test_an_example_larger_than_the_sample_is_left_out(caplog):
    assert logged(caplog, as_texts([{"label": 1, "x": [0] * (SIZE.features + 1)}])) == []


def test_a_fault_in_the_check_does_not_reach_the_worker(caplog, monkeypatch):
    monkeypatch.setattr("logitd.check.early.examine", lambda *_: {}["secret"])
    assert logged(caplog, leaking(10)) == ["The first examples could not be checked (KeyError)"]
