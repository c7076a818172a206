import copy
import datetime
import json
import math
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas
import polars
import pyarrow as pa
import pytest
import scipy.sparse

from logitd import Halt, Learner, Refusal
from logitd.checkpoint.store import Folder
from logitd.sources.clicks import ClickLog
from tests.support.cli import summary

MESSAGES = [json.loads(line) for line in ClickLog(1).lines(0, 6000).splitlines()]
ROWS, LABELS = [one["features"] for one in MESSAGES], [one["label"] for one in MESSAGES]


def learned(rows, labels, weights=None, **settings):
    learner = Learner(**settings)
    learner.learn_many(rows, labels, weights)
    return learner


def written(path, messages):
    path.write_text("".join(json.dumps(message) + "\n" for message in messages))
    return path


def numbers():
    random = np.random.default_rng(0)
    values = np.where(random.random((5000, 12)) < 0.2, random.normal(0, 30, (5000, 12)).round(1), 0)
    return values, (values[:, 0] > values[:, 1]).astype(int)


def test_importing_logitd_loads_nothing_heavy():
    code = "import logitd, sys; print({'numpy', 'numba', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_pyarrow_is_loaded_only_for_a_table():
    learn = "learner = logitd.Learner(); learner.learn_many([{'a': 1}], [1]); learner.predict_one({'a': 1})"
    code = f"import logitd, sys; {learn}; print('pyarrow' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_one_at_a_time_many_at_once_and_the_worker_agree(tmp_path):
    weights = np.random.default_rng(0).choice([0, 0.5, 1, 3], len(ROWS))
    messages = [one | {"weight": weight} for one, weight in zip(MESSAGES, weights, strict=True)]
    single = Learner()
    for row, label, weight in zip(ROWS, LABELS, weights, strict=True):
        single.learn_one(row, label, weight)
    expected = summary("train", written(tmp_path / "a.jsonl", messages))
    assert single.summary() == learned(ROWS, LABELS, weights).summary() == expected


@pytest.mark.parametrize("width", [1, 10, 15, 30, 60])
def test_a_call_is_learned_alike_however_many_batches_it_takes(width):
    values = np.random.default_rng(0).normal(size=(3000, width))
    single = Learner()
    for row in values:
        single.learn_one(row, row[0] > 0)
    assert single.fingerprint == learned(values, values[:, 0] > 0).fingerprint


def test_field_settings_mean_what_they_mean_to_the_worker(tmp_path):
    rows = [
        row | {"clicked": "yes" if label else "no", "w": row["slot"]}
        for row, label in zip(ROWS, LABELS, strict=True)
    ]
    chosen = {"root_field": "body", "label_field": "clicked", "weight_field": "w", "where": "device=phone"}
    chosen |= {"positive_label": "yes", "negative_label": "no", "cross": "site:slot", "ignore_fields": "ad"}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in chosen.items()]
    expected = summary("train", written(tmp_path / "a.jsonl", [{"body": row} for row in rows]), *flags)
    labels, weights = [row["clicked"] for row in rows], [row["w"] for row in rows]
    assert learned(rows, labels, **chosen).summary() == expected
    assert learned(ROWS, labels, weights, **chosen).summary() == expected


def test_a_model_goes_from_the_worker_to_a_learner_and_back(tmp_path):
    state, first = tmp_path / "state", written(tmp_path / "a.jsonl", MESSAGES[:2000])
    summary("train", first, "--state-dir", state)
    learner = Learner.load(state)
    learner.learn_many(ROWS[2000:4000], LABELS[2000:4000])
    learner.save(state)
    # The first file is named again, and is not learned twice.
    result = summary("train", first, written(tmp_path / "b.jsonl", MESSAGES[4000:]), "--state-dir", state)
    assert result == learned(ROWS, LABELS).summary()


def test_saving_buries_no_other_checkpoint_and_honours_the_lock(tmp_path):
    ours = learned(ROWS[:100], LABELS[:100])
    ours.save(tmp_path)
    ours.save(tmp_path)
    theirs = Learner.load(tmp_path)
    theirs.learn_one(ROWS[100], LABELS[100])
    theirs.save(tmp_path)
    for stranger in (ours, Learner()):
        with pytest.raises(Refusal, match="replace=True"):
            stranger.save(tmp_path)
    with Folder(tmp_path).lock(), pytest.raises(Refusal, match="in use"):
        theirs.save(tmp_path)
    assert Learner.load(tmp_path).fingerprint == theirs.fingerprint
    ours.save(tmp_path, replace=True)
    assert Learner.load(tmp_path).fingerprint == ours.fingerprint


def test_loading_keeps_the_settings_and_refuses_changes_that_would_spoil_the_state(tmp_path):
    with pytest.raises(Refusal, match="no checkpoint"):
        Learner.load(tmp_path)
    learned(ROWS[:100], LABELS[:100], ignore_fields=["ad"]).save(tmp_path)
    assert (
        repr(Learner.load(tmp_path, learning_rate=2)) == "Learner(learning_rate=2.0, ignore_fields=('ad',))"
    )
    with pytest.raises(ValueError, match="optimizer cannot change"):
        Learner.load(tmp_path, optimizer="sgd")


@pytest.mark.parametrize(
    "wrong", [{"learning_rate": -1}, {"optimiser": "sgd"}, {"optimizer": "x"}, {"port": 1}]
)
def test_a_wrong_setting_is_named(wrong):
    with pytest.raises(ValueError, match=f"^{next(iter(wrong))} "):
        Learner(**wrong)


@pytest.mark.parametrize("kind", [np.float64, np.float32, np.int16, bool, object])
def test_an_array_is_rows_named_by_column(kind):
    values, labels = numbers()
    values = np.asfortranarray(values.astype(kind))
    rows = [dict(enumerate(row)) for row in (values * 1).tolist()]
    learner = learned(values, labels)
    assert learner.fingerprint == learned(rows, labels.tolist()).fingerprint
    assert np.array_equal(learner.predict_many(values), learner.predict_many(rows))


@pytest.mark.parametrize("kind", [scipy.sparse.csr_matrix, scipy.sparse.csc_array, scipy.sparse.coo_array])
def test_a_sparse_matrix_is_rows_of_its_stored_entries(kind):
    values, labels = numbers()
    rows = [{str(column): value for column, value in enumerate(row) if value} for row in values]
    learner = learned(kind(values), labels)
    assert learner.fingerprint == learned(rows, labels).fingerprint
    assert np.array_equal(learner.predict_many(kind(values)), learner.predict_many(rows))
    assert learner.predict_one(kind(values[3:4])) == learner.predict_one(rows[3])


def test_a_data_frame_is_rows_named_by_its_columns():
    frame = pandas.DataFrame(ROWS, index=range(len(ROWS), 0, -1))
    learner = learned(frame, pandas.Series(LABELS, frame.index))
    assert learner.fingerprint == learned(ROWS, LABELS).fingerprint
    assert learner.predict_one(frame.iloc[0]) == learner.predict_one(ROWS[0])


TYPED = [
    {
        "size": [0.5, None, 7.0][number % 3],
        "count": number % 11,
        "colour": ["red", "dark blue sky", None, "12.50"][number % 4],
        "member": [True, False, None][number % 5 % 3],
        "tags": ["a", "b"][: number % 3],
        "screen": {"width": number % 7 + 0.25},
        "day": datetime.date(2027, 1, 1 + number % 9),
        "at": datetime.datetime(2027, 1, 2, number % 24),
        "opens": datetime.time(number % 2),
    }
    for number in range(5000)
]


@pytest.mark.parametrize(
    "frame_of",
    [
        pandas.DataFrame,
        lambda rows: pandas.DataFrame(rows).convert_dtypes().astype({"colour": "category"}),
        lambda rows: pa.Table.from_pylist(rows).to_pandas(types_mapper=pandas.ArrowDtype),
        polars.DataFrame,
        lambda rows: polars.DataFrame(rows).cast({"colour": polars.Categorical}),
        pa.RecordBatch.from_pylist,
        lambda rows: pa.concat_tables(pa.Table.from_pylist(part) for part in (rows[:100], rows[100:])),
    ],
    ids=[
        "pandas",
        "nullable pandas",
        "pandas on Arrow",
        "polars",
        "polars categories",
        "batch",
        "chunked table",
    ],
)
def test_any_frame_that_speaks_arrow_gives_the_model_of_its_rows(frame_of):
    labels = LABELS[: len(TYPED)]
    learner = learned(frame_of(TYPED), labels)
    assert learner.fingerprint == learned(TYPED, labels).fingerprint
    assert np.array_equal(learner.predict_many(frame_of(TYPED)), learner.predict_many(TYPED))


@pytest.mark.parametrize(
    "values", [[1.5, "x", {"b": 2}, ["t"], True, 10**30], list(pandas.to_timedelta(range(6), "h"))]
)
def test_a_frame_may_hold_any_values_that_a_dict_may(values):
    rows = [{"a": value} for value in values]
    assert learned(pandas.DataFrame(rows), LABELS[:6]).fingerprint == learned(rows, LABELS[:6]).fingerprint


@pytest.mark.parametrize("kind", [np.array, scipy.sparse.csr_array, pandas.DataFrame])
def test_the_labels_of_a_table_may_be_spelled_in_several_ways(kind):
    values = kind([[1.5, 2.0], [0.5, 4.0], [3.0, 1.0]])
    assert learned(values, ["1", False, 1.0]).fingerprint == learned(values, [1, 0, 1]).fingerprint


@pytest.mark.parametrize(
    ("value", "plain"),
    [
        ({"a": np.float32(0.5), "b": np.int8(7), "c": np.True_}, {"a": 0.5, "b": 7, "c": True}),
        ({"a": np.float32(0.1), "b": None, "c": math.nan}, {"a": np.float32(0.1)}),
        ({1: "é", 2: 10**30}, {"1": "é", "2": 1e30}),
        ({"a": {"y", "x"}, "b": np.arange(2)}, {"a": ["x", "y"], "b": [0, 1]}),
        ({"a": datetime.date(2020, 1, 2), "b": None}, {"a": "2020-01-02"}),
        ({"a": "word " * 20_000}, {"a": "word word word"}),
    ],
)
def test_python_values_mean_what_their_json_means(value, plain):
    learner = Learner()
    learner.learn_one(value, np.True_)
    assert learner.fingerprint == learned([value], [1]).fingerprint == learned([plain], [1]).fingerprint


@pytest.mark.parametrize(
    ("row", "label", "weight", "cause"),
    [
        ({"a": 1}, 2, 1, "bad_label"),
        ({"a": 1}, [1, 0], 1, "bad_label"),
        ({"a": 1}, math.nan, 1, "missing_label"),
        ({"a": 1}, 1, -1, "bad_weight"),
        ({"a": 1}, 1, math.inf, "bad_weight"),
        ({"a": [math.inf]}, 1, 1, "number_too_large"),
        ({"a": 10**200}, 1, 1, "number_too_large"),
        ("text", 1, 1, "bad_features"),
        ({"a": object()}, 1, 1, "cannot be written as JSON"),
    ],
)
def test_a_bad_row_is_named_and_nothing_of_its_call_is_learned(row, label, weight, cause):
    learner = Learner()
    learner.learn_one(ROWS[0], LABELS[0])
    with pytest.raises(ValueError, match=cause):
        learner.learn_one(row, label, weight)
    for good in (3000, 6000):  # a shorter call is checked first, and a longer one is undone
        with pytest.raises(ValueError, match=f"row {good} .*{cause}"):
            learner.learn_many([*ROWS[:good], row], [*LABELS[:good], label], [1] * good + [weight])
    assert learner.summary() == learned(ROWS[:1], LABELS[:1]).summary()


@pytest.mark.parametrize("kind", [np.array, np.float32, scipy.sparse.csr_array])
def test_infinity_in_an_array_is_an_error_and_nan_is_missing(kind):
    with pytest.raises(ValueError, match=r"row 1 .*number_too_large"):
        Learner().predict_many(kind([[1, 2], [-math.inf, 1]]))
    assert learned(kind([[math.nan, 2]]), [1]).fingerprint == learned([{"1": 2}], [1]).fingerprint


def test_rows_and_labels_of_the_wrong_shape_are_refused():
    with pytest.raises(ValueError, match="3 rows but 2 labels"):
        learned(ROWS[:3], LABELS[:2])
    with pytest.raises(ValueError, match="2 dimensions"):
        learned(np.ones(3), [1, 1, 1])
    with pytest.raises(ValueError, match="one dict"):
        Learner().predict_many(ROWS[0])


def test_predictions_follow_every_row_learned_so_far():
    learner, row = Learner(), {"a": "x"}
    assert (learner.predict_one(row), learner.predict_many([]).shape) == (0.5, (0,))
    learner.learn_one(row, 1)
    row["a"] = "changed by the caller"
    assert learner.predict_one({"a": "x"}) > learner.predict_one(row) > 0.5
    learner.learn_many(ROWS, LABELS)
    assert learner.predict_many(ROWS)[-50:].tolist() == [learner.predict_one(row) for row in ROWS[-50:]]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda learner: pickle.loads(pickle.dumps(learner))])
def test_a_copy_learns_on_by_itself(duplicate):
    original = learned(ROWS[:3000], LABELS[:3000])
    twin = duplicate(original)
    twin.learn_many(ROWS[3000:], LABELS[3000:])
    assert twin.summary() == learned(ROWS, LABELS).summary()
    assert original.summary()["examples"] == 3000


def test_threads_lose_no_row():
    learner = Learner()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda row: (learner.learn_one(row, 1), learner.predict_one(row)), ROWS[:1000]))
    assert learner.summary()["examples"] == 1000


def test_a_diverged_model_says_so_from_then_on_and_is_never_saved(tmp_path):
    learner = Learner(optimizer="sgd", textbook=True)
    for use in (
        lambda: learner.learn_many([{"a": 1e149}] * 500, [0, 1] * 250),
        lambda: learner.learn_one({"a": 1}, 1),
        lambda: learner.predict_one({"a": 1}),
        lambda: learner.save(tmp_path),
    ):
        with pytest.raises(Halt, match="diverged"):
            use()
    assert not list(tmp_path.iterdir())


def test_a_field_is_known_as_soon_as_it_is_learned():
    learner = Learner()
    for number in range(50):
        learner.learn_one({"age": number}, number % 2)
    learner.predict_one({"age": 1})
    with pytest.raises(ValueError, match="no field that was learned"):
        learner.predict_one({"country": "de"})
    learner.learn_one({"country": "de"}, 1)
    assert learner.predict_one({"country": "de"}) > learner.predict_one({"country": "fr"})
