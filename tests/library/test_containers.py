"""Rows and labels in the containers that people have them in."""

import signal
from collections import namedtuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from logitd import Learner
from logitd.run.training import Training
from tests.state.streams import visits

VISITS = visits(3000)
LABELS = [row["label"] for row in VISITS]
ROWS = [{"age": row["age"] if n % 9 else None, "site": row["site"]} for n, row in enumerate(VISITS)]
Row = namedtuple("Row", ["age", "site"])


def learned(rows, labels=LABELS):
    learner = Learner()
    learner.learn_many(rows, labels)
    return learner


@pytest.mark.parametrize(
    ("rows", "labels"),
    [
        (pl.DataFrame(ROWS), pl.Series(LABELS)),
        (pl.DataFrame(ROWS), pl.DataFrame({"y": LABELS})),
        (pa.Table.from_pylist(ROWS), pa.chunked_array([LABELS])),
        (pd.DataFrame(ROWS).convert_dtypes(), np.array(LABELS).reshape(-1, 1)),
        ([row | {"age": row["age"] or pd.NA} for row in ROWS], pd.DataFrame({"y": LABELS})),
        ([Row(**row) for row in ROWS], LABELS),
    ],
    ids=["polars", "polars labels", "arrow", "nullable frame", "pd.NA", "named tuples"],
)
def test_the_same_entries_give_the_same_predictions(rows, labels):
    assert learned(rows, labels).predict_many(rows).tolist() == learned(ROWS).predict_many(ROWS).tolist()


def test_one_row_may_be_a_table_of_one_row():
    learner = learned(ROWS)
    assert learner.predict_one(pd.DataFrame(ROWS[1:2])) == learner.predict_one(ROWS[1])


def test_a_model_that_was_fitted_on_a_frame_refuses_its_bare_values():
    frame = pd.DataFrame({"age": [row["age"] for row in VISITS], "noise": 1.5})
    with pytest.raises(ValueError, match="no field that was learned"):
        learned(frame).predict_many(frame.values)


def test_a_young_model_answers_for_words_that_it_has_not_met():
    assert 0 < learned([{"cheap": 1}, {"dear": 1}], [1, 0]).predict_one({"new": 1}) < 1


def test_learning_goes_on_after_ctrl_c_at_the_end_of_a_window(monkeypatch, request):
    former = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, former))
    next_window = Training.next_window

    def interrupted(training, **options):
        monkeypatch.undo()
        signal.raise_signal(signal.SIGINT)
        next_window(training, **options)

    learner = Learner()
    monkeypatch.setattr(Training, "next_window", interrupted)
    with pytest.raises(KeyboardInterrupt):
        learner.learn_many(ROWS, LABELS)
    done = learner.summary()["examples"]
    learner.learn_many(ROWS[done:], LABELS[done:])
    assert learner.predict_many(ROWS).tolist() == learned(ROWS).predict_many(ROWS).tolist()
