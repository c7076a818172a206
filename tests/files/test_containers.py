"""The same entries give the same model, whatever they are saved in."""

import json
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from sklearn.metrics import log_loss

from logitd.commands import train
from tests.state.streams import saved, visits


def table_of(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in [rows[0], *(row.values() for row in rows)])


def scores(cli, tmp_path, learned, asked, *flags):
    state = "--state-dir", tmp_path / f"{learned.name}.state"
    cli.summary("train", learned, *state, *flags)
    return cli.predictions(asked, *state)


@pytest.mark.parametrize("form", ["parquet", "csv", "json"])
def test_a_partitioned_folder_is_read_whole_with_the_column_of_its_paths(cli, tmp_path, form):
    rows = sorted(visits(600), key=lambda row: row["site"])
    for site in "ab":
        part = [{name: row[name] for name in ("label", "age", "ad")} for row in rows if row["site"] == site]
        path = tmp_path / "table" / f"site={site}" / f"part-0.{form}"
        path.parent.mkdir(parents=True)
        if form == "parquet":
            pa.parquet.write_table(pa.Table.from_pylist(part), path)
        else:
            path.write_text(table_of(part) if form == "csv" else json.dumps(part))
    (tmp_path / "table" / "_SUCCESS").touch()
    flat = saved(tmp_path / "flat.jsonl", rows)
    expected = scores(cli, tmp_path, flat, flat, "--order", "given")
    assert scores(cli, tmp_path, tmp_path / "table", tmp_path / "table", "--order", "given") == pytest.approx(
        expected
    )


def test_equal_files_in_two_partitions_are_both_learned_and_once(cli, tmp_path):
    for site in "ab":
        (tmp_path / "table" / f"site={site}").mkdir(parents=True)
        saved(tmp_path / "table" / f"site={site}" / "0.json", [{"label": 1, "x": 1}, {"label": 0, "x": 2}])
    for _ in range(2):
        assert cli.summary("train", tmp_path / "table", "--state-dir", tmp_path / "state")["examples"] == 4


def test_a_file_that_was_learned_without_its_folders_values_stays_known(cli, tmp_path):
    state = "--state-dir", tmp_path / "state"
    cli.summary("train", saved(tmp_path / "0.json", visits(10)), *state)
    (tmp_path / "day=1").mkdir()
    assert cli.summary("train", saved(tmp_path / "day=1" / "0.json", visits(10)), *state)["examples"] == 10


def test_a_delta_table_is_refused_since_its_files_hold_deleted_rows(cli, tmp_path):
    (tmp_path / "_delta_log").mkdir()
    result = cli.run("train", tmp_path)
    assert (result.code, "deleted rows" in result.log) == (2, True)


@pytest.mark.parametrize("form", ["parquet", "json"])
def test_sparks_vectors_give_the_model_of_the_equal_libsvm(cli, tmp_path, form):
    dice = random.Random(0)
    rows, text = [], ""
    for number in range(200):
        is_dense = number % 5 == 0
        indices = list(range(6)) if is_dense else sorted(dice.sample(range(6), 2))
        values = [dice.randint(1, 99) + 0.5 for _ in indices]
        shape = {"size": None, "indices": None} if is_dense else {"size": 6, "indices": indices}
        rows.append({"label": number % 2, "features": {"type": int(is_dense), **shape, "values": values}})
        text += f"{number % 2} {' '.join(f'{i + 1}:{x}' for i, x in zip(indices, values, strict=True))}\n"
    (tmp_path / "a.libsvm").write_text(text)
    path = saved(tmp_path / f"a.{form}", rows)
    if form == "parquet":
        pa.parquet.write_table(pa.Table.from_pylist(rows), path)
    assert cli.fingerprint(path) == cli.fingerprint(tmp_path / "a.libsvm")


@pytest.mark.parametrize("order", ["label", "age", "site"])
def test_a_sorted_export_predicts_as_well_as_a_shuffled_one(cli, tmp_path, order):
    rows, held = (
        [row | {"site": row["site"] + "xy"[row["age"] > 44]} for row in visits(8000, seed)] for seed in (1, 2)
    )
    files = [saved(tmp_path / "mixed.jsonl", rows), tmp_path / "sorted.csv"]
    files[1].write_text(
        table_of(sorted(rows, key=lambda row: row[order][::-1] if order == "site" else row[order]))
    )
    asked = saved(tmp_path / "held.jsonl", held)
    mixed, ordered = (
        log_loss([row["label"] for row in held], scores(cli, tmp_path, file, asked)) for file in files
    )
    assert ordered < 1.02 * mixed
    assert {"kind": "sorted", "fields": [order]}.items() <= cli.summary("check", files[1])["findings"][
        -1
    ].items()


@pytest.mark.parametrize(
    "clock",
    [
        lambda n: {"timestamp": n * n},
        lambda n: {"seen": str(np.datetime64("2027-01-01") + n // 100)},
        lambda n: {"id": n},
    ],
    ids=["named", "dates", "numbered"],
)
def test_a_file_in_time_order_keeps_its_order_though_its_labels_drift(cli, tmp_path, clock):
    rows = [
        row | clock(n) | {"label": int(row["label"] and n % 3000 < 1500 + n % 2 * 1500)}
        for n, row in enumerate(visits(3000))
    ]
    file = saved(tmp_path / "log.jsonl", rows)
    assert cli.fingerprint(file) == cli.fingerprint(file, "--order", "given")


def test_a_sorted_file_is_learned_once_and_one_too_large_to_shuffle_is_refused(cli, tmp_path, monkeypatch):
    file = saved(tmp_path / "a.jsonl", sorted(visits(2000), key=lambda row: row["age"]))
    for _ in range(2):
        assert cli.summary("train", file, "--state-dir", tmp_path / "state")["examples"] == 2000
    monkeypatch.setattr(train, "MOST_SHUFFLED_BYTES", 1000)
    result = cli.run("train", file)
    assert result.code == 2
    assert all(words in result.log for words in ("sorted by age", "--order shuffled", "--order given"))


def test_predict_gives_a_line_for_a_row_of_empty_cells(cli, tmp_path):
    asked = tmp_path / "asked.csv"
    asked.write_text("age,site\n20,a\n,\n\n70,b\n")
    first, empty, last = scores(cli, tmp_path, saved(tmp_path / "a.jsonl", visits(500)), asked)
    assert first < empty < last


def test_predict_reads_the_numbered_columns_that_train_took(cli, tmp_path):
    learned, asked = tmp_path / "learned.csv", tmp_path / "asked.csv"
    learned.write_text("0,1,label\n" + "1.5,2.5,1\n-1.5,2.5,0\n" * 100)
    asked.write_text("0,1\n1.5,2.5\n-1.5,2.5\n")
    high, low = scores(cli, tmp_path, learned, asked)
    assert high > 0.9 > 0.1 > low


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.txt", "label,x\n1,2\n0,3\n", "--format csv"),
        ("a.txt", "1 |a x\n0 |a y\n", "--format vw"),
        ("a.txt", "1 3:1\n0 4:1\n", "--format libsvm"),
        ("a.jsonl", json.dumps({"after": json.dumps({"label": 1, "x": 2})}), "holds JSON in a string"),
        (
            "a.jsonl",
            '{"label": {"int": 1}, "x": 2}\n{"label": {"int": 0}, "x": 3}',
            "--label-field label.int",
        ),
    ],
)
def test_check_names_the_cause_when_nothing_can_be_learned(cli, write, name, text, cause):
    assert cause in " ".join(cli.run("check", write(text, name)).output.split())
