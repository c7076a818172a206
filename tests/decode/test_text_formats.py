"""vw and LIBSVM lines, against the parsers that define them."""

import io
import json
from random import Random

import numpy as np
import pytest
import vowpalwabbit
from sklearn.datasets import load_svmlight_file

from tests.decode import inputs
from tests.decode.reading import Reader, features, outcome, read
from tests.support.cli import summary


@pytest.mark.parametrize(
    ("line", "same_as"),
    [
        ("1 |user age:31 de os=ios", {"user": ["de"], "user.age": 31, "user.os": "ios"}),
        ("1 | a b:.5 |n c:+2.", {"features": ["a"], "b": 0.5, "n.c": 2}),
        ("1 |n os:ios", {"n.os": "ios"}),
        ("1 |n 11:30:00", {"n.11": "30:00"}),
        ("1 1 tag |n a:2", {"n.a": 2}),
        ("1 |n :0.5 :nan :2 |m :1", {"n": [0.5, None, 2], "m": [1]}),
        ("1 |n:2 a b:0.25", {"n.a": 2, "n.b": 0.5}),
        ("1 |n a:NaN b: c:0\r", {"n.c": 0}),
    ],
)
def test_a_vw_line_gives_the_features_of_its_json(line, same_as):
    expected = features({"features": same_as.get("features")}) | features(same_as, ignore_fields="features")
    assert features(line, "vw") == expected


def test_settings_name_namespaces_and_their_fields():
    line = "1 |a x id=7f |b y |c z"
    assert set(features(line, "vw", ignore_fields="a.id,c", cross="a:b")) == {"a=x", "b=y", "a=x × b=y"}
    assert len(features("1 | x y", "vw", cross="*:*")) == 3


@pytest.mark.parametrize(
    ("syntax", "line", "expected"),
    [
        *(("vw", line, "missing_label") for line in ["|a x", "'tag |a x", "1|a x"]),
        *(
            ("vw", f"{label} |a x", "bad_label")
            for label in ["2", "0.5", "-", ".", "e1", "1:0.5:0.2", "shared"]
        ),
        *(("vw", line, "bad_weight") for line in ["1 -2 |a x", "1 tag |a x"]),
        *(("vw", f"1 |a {x}", "malformed") for x in ["x:1.5f", "x:inf", "|:2 x", "x\n0 |a y"]),
        *(("vw", line, "malformed") for line in ["1 1 0.5 |a x", "1 3:1", '{"label": 1}']),
        *(("vw", line, "skipped") for line in [" \r", "1 0 |a x"]),
        *(("libsvm", line, "malformed") for line in ["1 3", "1 |a x:1", "1 3:x", "1 :3"]),
        ("libsvm", "1:0.5 2:1", "missing_label"),
        ("libsvm", "1,2 3:1", "bad_label"),
        ("libsvm", "# a comment", "skipped"),
    ],
)
def test_what_is_not_learned(syntax, line, expected):
    assert outcome(line, syntax) == expected


def vw_line(random):
    head = random.choice(["1", "-1", "1.0"]) + random.choice(
        [" ", " 2.5 ", " 3 0 ", " 'id ", " .5 id", "  1e1 'a"]
    )
    for namespace in random.sample(["", "user", "item:2", "x:0.5", "é"], random.randint(1, 3)):
        head += f"|{namespace}"
        for name in random.sample(["a", "b7", "12", "ü", "c=d", "e^f", "#", "it's"], random.randint(1, 4)):
            head += (
                random.choice([" ", "  ", "\t"])
                + name
                + random.choice(["", "", ":2", ":-.25", ":+1e-3", ":7."])
            )
        head += random.choice(["", " "])
    return head


def test_vw_lines_hold_what_vowpal_wabbit_finds_in_them():
    random = Random(0)
    lines = [vw_line(random) for _ in range(500)]
    workspace = vowpalwabbit.Workspace(quiet=True, strict_parse=True, noconstant=True, hash="all", b=20)
    for line, ours in zip(
        lines, Reader("vw", textbook=True).read([line.encode() for line in lines]), strict=True
    ):
        theirs = workspace.parse(line)
        assert ours[:3] == ("example", theirs.get_simplelabel_label() > 0, theirs.get_simplelabel_weight()), (
            line
        )
        hashed = {vw_hash(workspace, *name): value for name, value in ours.features}
        assert hashed == pytest.approx({index % 2**20: value for index, value in theirs.iter_features()}), (
            line
        )
        workspace.finish_example(theirs)


def vw_hash(workspace, field, category):
    path, namespace = field.decode(), ""
    if path.partition(".")[0] in ("user", "item", "x", "é"):
        namespace, _, path = path.partition(".")
    word = "=".join(filter(None, [path, category and category.decode()]))
    return workspace.hash_feature(word, workspace.hash_space(namespace) if namespace else 0) % 2**20


def test_libsvm_lines_hold_what_scikit_learn_finds_in_them():
    random, lines = Random(0), []
    for _ in range(500):
        pairs = [f"{index}:{inputs.hard_number(random)}" for index in sorted(random.sample(range(99), 5))]
        head, tail = (
            random.choice(["+1", "-1", "0", "1.0 qid:3"]),
            random.choice(["", " ", " # 7:1", "#|", "\r"]),
        )
        lines.append((random.choice(" \t").join([head, *pairs[: random.randrange(6)]]) + tail).encode())
    table, labels = load_svmlight_file(io.BytesIO(b"\n".join(lines)), zero_based=True)
    for ours, row, label in zip(
        Reader("libsvm", textbook=True).read(lines), table.toarray(), labels, strict=True
    ):
        assert ours[:3] == ("example", label > 0, 1)
        found = {int(name[0]): value for name, value in ours.features if value}
        assert found == {index: row[index] for index in np.flatnonzero(row)}


def test_a_libsvm_line_gives_the_features_of_its_json():
    assert read("1 0:0.5 1:31", "libsvm") == read({"label": 1, "features": [0.5, 31]})


def test_the_same_entries_give_the_same_model_as_json_and_as_vw(tmp_path):
    random = Random(0)
    rows = [
        (random.choice([1, -1]), random.randint(1, 3), random.randrange(90), random.choice("abc"))
        for _ in range(500)
    ]
    (tmp_path / "a.vw").write_text(
        "".join(f"{y} {w} |u age:{n} os={c} |tags {c}{n}\n" for y, w, n, c in rows)
    )
    examples = [
        {"label": y, "weight": w, "features": {"u": {"age": n, "os": c}, "tags": [f"{c}{n}"]}}
        for y, w, n, c in rows
    ]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, examples)))
    from_vw, from_json = (summary("train", tmp_path / name) for name in ("a.vw", "a.jsonl"))
    assert from_vw["examples"] == 500
    assert from_vw["fingerprint"] == from_json["fingerprint"]
