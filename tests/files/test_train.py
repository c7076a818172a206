"""`logitd train` on the same entries in every format."""

import csv
import io
import json

import pyarrow as pa
import pyarrow.parquet

from tests.support.cli import summary

ENTRIES = [
    {
        "label": number % 3 == 0,
        "age": 18 + number,
        "price": None if number % 7 == 0 else 10.0 ** (number % 9 - 6),
        "id": f"{number % 5}e400",
        "note": ['Call me, "soon"\nplease', "Köln", ""][number % 3],
    }
    for number in range(60)
]
LINES = [json.dumps(entry) + "\n" for entry in ENTRIES]


def test_every_format_gives_the_model_of_flat_json(write, tmp_path):
    table = io.StringIO()
    csv.writer(table, delimiter=";").writerows([ENTRIES[0], *(entry.values() for entry in ENTRIES[:20])])
    pa.parquet.write_table(pa.Table.from_pylist(ENTRIES[20:40]), tmp_path / "b.parquet")
    files = [
        write(table.getvalue(), "a.csv"),
        tmp_path / "b.parquet",
        write(json.dumps(ENTRIES[40:], indent=2)),
    ]
    expected = summary("train", "-", input="".join(LINES))
    assert expected["examples"] == len(ENTRIES)
    assert summary("train", *files) == expected


def test_training_again_on_a_grown_file_learns_only_what_is_new(write, tmp_path):
    summary("train", write("".join(LINES[:25])), "--state-dir", tmp_path / "state")
    grown = write("".join(LINES), "grown.jsonl.gz")
    assert summary("train", grown, grown, "--state-dir", tmp_path / "state") == summary("train", grown)
