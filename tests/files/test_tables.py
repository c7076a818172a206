"""A table gives the same messages as flat JSON."""

import csv
import datetime
import decimal
import io
from unittest import mock

import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from logitd import limits
from logitd.faults import Refusal
from logitd.messages import Position
from logitd.sources.files import delimited
from tests.files.reading import objects, quick, read, tiny_blocks

CLEAN = "label,price,city\n1,1.5,Köln\n0,-20.25,Bonn\n"
ENTRIES = [{"label": "1", "price": 1.5, "city": "Köln"}, {"label": "0", "price": -20.25, "city": "Bonn"}]
SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n").rstrip(),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " , "),
    "decimal commas": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'label,price,city\n1,"1,5",Köln\n0,"-20,25",Bonn\n',
    "titles": "Sales, by city\nMarch,,\n\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,\n\n  \n,\n"),
    "index column": ",label,price,city\n0,1,1.5,Köln\n1,0,-20.25,Bonn\n",
    "row names of R": '"label","price","city"\n"1",1,1.5,"Köln"\n"2",0,-20.25,"Bonn"\n',
    "two files joined": CLEAN.replace("0,-20", "label,price,city\n0,-20"),
    "currency": CLEAN.replace("1.5", "$1.50").replace("-20.25", "($20.25)"),
    "units": CLEAN.replace(",", ";").replace("1.5", "1,5 kg").replace("-20.25", "-20,25 kg"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(write, way):
    assert objects(write(SAVED[way], "a.CSV")) == ENTRIES


@pytest.mark.parametrize("way", SAVED)
def test_the_header_is_found_with_no_label_to_go_by(write, way):
    assert objects(write(SAVED[way], "a.csv.gz"), label_field="clicked") == ENTRIES


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *[("TRUE", True), ("False", False), ("", None), ("NaN", None), ("NULL", None), ("NA", "NA")],
        *[
            ("1e-05", 1e-5),
            ("1.5E3", 1500),
            ("1 234.5", 1234.5),
            ("1\u00a0234", 1234),
            ('"1\u202f234,5"', 1234.5),
            ("+.5", 0.5),
            ("-3", -3),
            ('"$1,234.50"', 1234.5),
            ("5%", "5"),
            ("12 kg", "12"),
            ("-3.5 €", -3.5),
            ('"1,234,567.5"', 1234567.5),
        ],
        *[
            (text, text)
            for text in [
                "12e45678",
                "007",
                "-07",
                "1.2.3",
                "2027-01-02",
                "-",
                ".",
                "1e-",
                "a\\b",
                "4G",
                "12 Main St",
            ]
        ],
    ],
)
def test_what_a_cell_means(write, cell, value):
    assert objects(write(f"label,x\n1,{cell}\n", "a.csv")) == [{"label": "1", "x": value}]


@quick
@given(
    st.lists(st.lists(st.text('ab"\\,;\n\x01é', min_size=1), min_size=2, max_size=4), max_size=8),
    st.integers(1, 50),
    st.sampled_from(["\n", "\r\n"]),
)
def test_rows_are_those_that_the_csv_module_wrote(write, rows, block, ending):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([["label", "b", "c"], *rows])
    path = write(text.getvalue().replace("\n", ending), "a.csv")
    rows = list(enumerate(rows, 2))
    with tiny_blocks(block * 4), mock.patch.object(delimited, "BYTES_PER_COLUMN", 1):
        assert [number for number, _ in read(path)] == [number for number, _ in rows]
        assert objects(path) == [
            dict(zip(["label", "b", "c"], row, strict=True)) if len(row) == 3 else "MALFORMED"
            for _, row in rows
        ]


@pytest.mark.parametrize("piece", ["xx", "x\n"], ids=["one line", "many lines"])
def test_a_row_past_the_limit_is_refused_alone(write, piece):
    path = write(f'label,x\n1,"{piece * (limits.MESSAGE_BYTES + 2**21)}"\n0,y\n', "a.csv")
    assert read(path) == [(2, "TOO_LARGE"), (3, b'{"label":"0","x":"y"}')]


@pytest.mark.parametrize(
    ("content", "setting", "values"),
    [
        ("label;x\n1;1,234\n", {"decimal": "comma"}, [1.234]),
        ("label;x\n" + "1;\n" * 200 + "1;1.234\n", {"decimal": "comma"}, [None] * 200 + [1234]),
        ("label;x\n1;1,5\n1;1.5\n", {"decimal": "point"}, ["1,5", 1.5]),
        ("a,b;x\nc,d;e\n", {"separator": "semicolon"}, ["e"]),
        ('label\tx\n1\t"a\n0\tb "c" d\n', {"literal_quotes": True}, ['"a', 'b "c" d']),
        ('label,x\n1,"a\n0,b\n', {"literal_quotes": True}, ['"a', "b"]),
        ("label,x\n1,é\n".encode("utf-16"), {"encoding": "utf-16"}, ["é"]),
        (b"label,x\n" + b"1,\n" * 200 + b"1,\xe9\n", {"encoding": "cp1252"}, [None] * 200 + ["é"]),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_an_ambiguous_file_is_refused_with_the_setting_that_settles_it(write, content, setting, values):
    path = write(content, "a.csv")
    with pytest.raises(Refusal, match="--" + next(iter(setting)).replace("_", "-")):
        read(path)
    assert [entry["x"] for entry in objects(path, **setting)] == values


@pytest.mark.parametrize(
    ("text", "cause"),
    [("1,2.5\n0,3\n", "header"), ("a,b,2.5,a\nc,d,3,c\n", "header"), ("label,x,LABEL\n1,2,0\n", "2 columns")],
)
def test_a_header_that_is_missing_or_names_a_column_twice_is_refused(write, text, cause):
    with pytest.raises(Refusal, match=cause):
        read(write(text, "a.csv"))


@pytest.mark.parametrize("text", ["", "\n,,\n", "label,x\n", "label,x"])
def test_a_table_with_no_rows_has_no_messages(write, text):
    assert read(write(text, "a.csv")) == []


def test_a_table_is_known_by_its_entries(write):
    position = Position()
    read(write(CLEAN, "a.csv"), position=position)
    assert read(write(SAVED["decimal commas"], "b.csv"), position=position) == []
    assert [number for number, _ in read(write(CLEAN + "1,2,c\n", "a.csv"), position=position)] == [4]


@pytest.mark.parametrize("changed", ["1,1.5,Koln", "1,1.6,Köln", "1,Köln,1.5", "1,1.5,"])
def test_a_table_with_one_cell_changed_is_another_file(write, changed):
    position = Position()
    read(write(CLEAN + "1,1.5,Köln\n", "a.csv"), position=position)
    assert len(read(write(CLEAN + changed + "\n", "a.csv"), position=position)) == 3


def test_a_table_that_grew_after_it_was_cut_within_a_number_gives_only_its_new_rows(write, caplog):
    position = Position()
    read(write("label,x\n1,5\n0,12", "a.csv"), position=position)
    assert objects(write("label,x\n1,5\n0,123\n1,7\n", "a.csv"), position=position) == [
        {"label": "1", "x": "7"}
    ]
    assert "has changed in the last row" in caplog.text


def test_a_column_in_two_units_is_refused_unless_it_is_named_as_categorical(write):
    path = write("label,x\n1,5 kg\n0,9 lb\n", "a.csv")
    with pytest.raises(Refusal, match="both kg and lb in its column 'x'"):
        read(path)
    assert [entry["x"] for entry in objects(path, categorical_fields="x")] == ["5 kg", "9 lb"]


def test_a_sample_may_end_within_a_character(write):
    for shift in ("", "x"):
        assert len(read(write(f"label,x\n1,{shift}{'é' * 2**20}\n0,y\n", "a.csv"))) == 2


def parquet(tmp_path, table):
    pa.parquet.write_table(table, tmp_path / "a.parquet", row_group_size=3)
    return tmp_path / "a.parquet"


words = st.text('a"\\\n\r é1.', min_size=1)
nested = st.fixed_dictionaries(
    {
        "label": st.booleans(),
        "n": st.none() | st.integers(-(2**63), 2**63 - 1),
        "features": st.fixed_dictionaries(
            {
                "x": st.none() | st.floats(allow_nan=False, allow_infinity=False),
                "tags": st.lists(st.none() | words, max_size=3),
                "items": st.lists(st.fixed_dictionaries({"sizes": st.lists(st.integers(0, 9))}), max_size=2),
            }
        ),
    }
)


@quick
@given(st.lists(nested, max_size=7))
def test_parquet_gives_the_rows_that_were_written(tmp_path, rows):
    found = objects(parquet(tmp_path, pa.Table.from_pylist(rows)))
    for row in found:
        row["features"]["x"] = row["features"]["x"] and float(row["features"]["x"])
    assert found == rows


@pytest.mark.parametrize(
    ("array", "values"),
    [
        (pa.array([0.1, float("nan"), -float("inf")], pa.float32()), [0.1, None, -1e300]),
        (pa.array([decimal.Decimal("1.50"), None]), [1.5, None]),
        (pa.array(["a", None, "TRUE"]).dictionary_encode(), ["a", None, "TRUE"]),
        (pa.array([b"\xff\x00", None]), ["ÿ\0", None]),
        (pa.array([datetime.date(2027, 1, 2)]), ["2027-01-02"]),
        (pa.array([[1, 2], [3, 4]], pa.list_(pa.int8(), 2)), [[1, 2], [3, 4]]),
        (pa.array([{"a": 1, "": 2}, None], pa.map_(pa.string(), pa.int8())), [{"a": 1, "": 2}, {}]),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_parquet_types(tmp_path, array, values):
    assert [row["x"] for row in objects(parquet(tmp_path, pa.table({"x": array})))] == values


def test_a_file_that_is_not_parquet_is_refused(write):
    with pytest.raises(Refusal, match="cannot be read as Parquet"):
        read(write(CLEAN, "a.parquet"))
