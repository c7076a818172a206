"""What `check` warns of. The settings that it prints must make the warning go away."""

import base64
import uuid

import pytest

from tests.check.streams import clicks, findings, report, saved


def decimal(cents):
    return base64.b64encode(cents.to_bytes(cents.bit_length() // 8 + 1, signed=True)).decode()


def mended(path, flags=""):
    after = report(path, flags=f"{flags} {report(path, flags=flags)['settings']}")
    assert after["findings"] == []
    return after


@pytest.mark.parametrize(
    ("kind", "make"),
    [
        ("leak_by_presence", lambda label, n, _: 1.7e9 + n if label else None),
        ("leak_by_presence", lambda label, _, __: None if label else "timeout"),
        ("leak_by_presence", lambda label, _, random: 9.5 if label and random.random() < 0.7 else None),
        ("leak_by_value", lambda label, _, random: label * (1 + random.random())),
        ("leak_by_value", lambda label, _, random: 302 if label else random.choice([200, 404])),
        ("leak_by_value", lambda label, _, random: random.choice(["paid", "sent"] if label else ["a", "b"])),
        ("leak_by_value", lambda label, _, __: ["seen", "bought"] if label else ["seen"]),
        ("unique_ids", lambda _, __, random: str(uuid.UUID(int=random.getrandbits(128)))),
        ("unique_ids", lambda _, __, random: base64.b64encode(random.randbytes(8)).decode()),
        ("unique_ids", lambda _, __, random: random.getrandbits(63)),
        ("unique_ids", lambda _, n, __: n),
        ("base64_decimals", lambda _, __, random: decimal(random.randrange(100_000))),
        ("base64_decimals", lambda _, __, random: decimal(random.choice([999, 1999, 4999]))),
        ("base64_decimals", lambda _, __, random: decimal(random.randrange(40_000, 400_000))),
    ],
)
def test_a_harmful_field_is_named_and_mended(tmp_path, kind, make):
    path = saved(tmp_path, clicks(x=make))
    assert findings(report(path)) == {kind: ["x"]}
    assert {field["name"] for field in mended(path)["fields"]} == {"age", "country", "cents"}


@pytest.mark.parametrize(
    "make",
    [
        lambda label, _, random: random.gauss(3 * label, 1),
        lambda label, _, random: "rare" if label and random.random() < 0.05 else None,
        lambda _, __, random: random.choice(["Rome", "Oslo", "Lima", "Bern"]),
        lambda _, __, random: f"{random.randrange(300):08x}",
        lambda _, n, __: f"a sentence with the number {n}",
        lambda *_: "constant",
        lambda _, n, __: 1.7e9 + n / 7,
        lambda _, n, __: f"2027-01-04T17:09:08.{n:06d}Z",
    ],
)
def test_a_harmless_field_is_not(tmp_path, make):
    assert findings(report(saved(tmp_path, clicks(x=make)))) == {}


@pytest.mark.parametrize("name", ["it's $(odd)", "a,b", " padded ", "-dash", "é"])
def test_the_mend_survives_a_shell_and_keeps_what_was_ignored(tmp_path, name):
    path = saved(tmp_path, clicks(id=lambda _, n, __: f"i{n}", **{name: lambda label, *_: label}))
    after = report(path, flags=report(path, flags="--ignore-fields cents")["settings"])
    assert {field["name"] for field in after["fields"]} == {"age", "country"}


def test_a_nightly_batch_of_positives(tmp_path):
    rows = clicks(3000)
    by_night = [
        row for day in range(0, 3000, 500) for row in sorted(rows[day : day + 500], key=lambda r: r["label"])
    ]
    assert findings(report(saved(tmp_path, by_night))) == {"label_runs": []}


def test_a_stream_of_one_label(tmp_path):
    found = report(saved(tmp_path, [row for row in clicks() if row["label"]]))
    assert findings(found) == {"one_label": []}
    assert {field["auc"] for field in found["fields"]} == {None}


def relabelled(row, name="label", words=(0, 1)):
    return {"new": row["age"] < 30, "age": row["age"], name: words[row["label"]]}


@pytest.mark.parametrize(
    ("kind", "reshape"),
    [
        ("bad_label", lambda row: relabelled(row, words=("No", "Yes"))),
        ("bad_label", lambda row: relabelled(row, words=("<=50K", ">50K"))),
        ("bad_label", lambda row: relabelled(row, words=(1, 2))),
        ("bad_label", lambda row: relabelled(row, words=("-", "spam, surely"))),
        ("bad_label", lambda row: relabelled(row, "clicked") | {"label": f"ad{row['age']}"}),
        ("missing_label", lambda row: relabelled(row, "clicked", (False, True))),
        ("missing_label", lambda row: relabelled(row, "Churn", ("stayed", "left"))),
        (
            "missing_label",
            lambda row: {"y": row["label"], "features": {"age": row["age"], "new": row["age"] < 30}},
        ),
        ("missing_label", lambda row: {"features": relabelled(row)}),
        ("missing_label", lambda row: {"schema": {"type": "struct"}, "payload": relabelled(row)}),
        (
            "missing_label",
            lambda row: {"before": {"label": row["age"] % 2}, "after": relabelled(row), "op": "u"},
        ),
    ],
)
def test_the_label_is_found_and_its_words_named(tmp_path, kind, reshape):
    rows = clicks(400)
    path = saved(tmp_path, map(reshape, rows))
    before = report(path)
    assert list(findings(before)) == [kind]
    assert before["fields"]
    after = mended(path)
    assert after["examples"] == 400
    assert after["positive_rate"] == sum(row["label"] for row in rows) / 400


def test_libsvm_classes_one_and_two(tmp_path):
    path = saved(tmp_path, [f"{row['label'] + 1} 1:{row['age']}" for row in clicks(400)], "rows.libsvm")
    assert report(path)["settings"] == "--positive-label 2 --negative-label 1"
    assert mended(path)["examples"] == 400


def test_unlabelled_events_among_labelled_ones(tmp_path):
    path = saved(tmp_path, [*clicks(400), *[{"type": "identify"}] * 50])
    assert report(path)["settings"] == "--skip-unlabelled"
    assert mended(path)["skipped"] == 50


def test_no_label_is_invented(tmp_path):
    found = report(saved(tmp_path, [{"age": row["age"]} for row in clicks(400)]))
    assert (findings(found), found["settings"]) == ({"missing_label": []}, "")


def test_an_ordinary_field_that_is_called_features_is_named_with_those_that_it_hides(tmp_path):
    path = saved(
        tmp_path, clicks(features=lambda _, __, random: random.sample(["pool", "garage", "lift"], 2))
    )
    assert findings(report(path)) == {"beside_features": ["age", "country", "cents"]}
    assert len(mended(path)["fields"]) == 3
