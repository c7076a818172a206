"""What features a JSON message gives."""

import pytest

from tests.decode.reading import MISSING, features, outcome, read


def test_each_value_speaks_for_itself():
    example = {"age": 31.5, "country": "de", "tags": ["a", "b"], "device": {"os": "ios"}, "new": True}
    assert features({"label": 1, "features": example, "weight": 2}) == {
        "age": 31.5,
        "country=de": 1,
        "tags=a": 1,
        "tags=b": 1,
        "device.os=ios": 1,
        "new": 1,
        "new=true": 1,
    }


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("0", {"x": 0}),
        ("2", {"x": 2}),
        ("3", {"x": 3, "x=3": 1}),
        ("-3", {"x": -3, "x=-3": 1}),
        ("1.2e3", {"x": 1200, "x=1200": 1}),
        ("9007199254740993", {"x": 2.0**53, "x=9007199254740993": 1}),
        ("3.00000000000000000001", {"x": 3}),
        ('"12.50"', {"x": 12.5}),
        ('"\\u0031\\u0032"', {"x": 12, "x=12": 1}),
        ("false", {"x": 0, "x=false": 1}),
        ('"TRUE"', {"x": 1, "x=TRUE": 1}),
        ("[true]", {"x=true": 1}),
        ('"1970-01-02"', {"x": 86_400, "x=1970-01-02": 1}),
        ('"2027-01-04 18:09:08.5+01:00"', {"x": 1_799_082_548, "x=2027-01-04 18:09:08.5+01:00": 1}),
        ('"2027-13-04"', {"x=2027-13-04": 1}),
        ('"007"', {"x=007": 1}),
        ('"1e5"', {"x=1e5": 1}),
        ('"New York"', {"x=New York": 1}),
        ('"Grüße, aus KÖLN!"', {"x=grüße": 1, "x=aus": 1, "x=köln": 1}),
        ('"ΟΔΌΣ οδός दुनिया a_b"', {"x=οδόσ": 1, "x=दुनिया": 1, "x=a_b": 1}),
        ('"we ❤️love it"', {"x=we": 1, "x=love": 1, "x=it": 1}),
        ('"cut \\ud83d"', {"x=cut \ufffd": 1}),
        (
            '[1.5, "a b c", {"y": 2}, [0], null, "7"]',
            {"x.0": 1.5, "x=a b c": 1, "x.2.y": 2, "x.3.0": 0, "x.4": MISSING, "x=7": 1},
        ),
        *((nothing, {}) for nothing in ["null", '""', "NaN", "[]", "{}", '[""]']),
    ],
)
def test_value_rules(value, expected):
    assert features(f'{{"x": {value}}}') == expected


def test_textbook_makes_no_category_of_a_whole_number_and_no_number_of_a_boolean_or_a_time():
    message = {"x": 31, "y": True, "z": "2027-01-04", "v": [None]}
    assert features(message, textbook=True) == {"x": 31, "y=true": 1, "z=2027-01-04": 1}


def test_features_may_be_a_list():
    assert features({"features": [0.5, "tag"]}) == {"0": 0.5, "=tag": 1}


def test_beside_features_no_other_field_is_one():
    assert features({"before": 1e200, "features": {"a": 1}, "after": "x"}) == {"a": 1}


def test_weight_is_the_importance_only_beside_features():
    assert read({"label": 1, "weight": 2.5, "features": {}}).weight == 2.5
    assert read({"label": 1, "weight": 2.5}).weight == 1
    assert features({"label": 1, "weight": 2.5}) == {"weight": 2.5}


def test_equal_json_gives_equal_features():
    plain = read('{"label":1,"é":"é","n":30}')
    assert read('\ufeff {\n"label" : 1.0 ,\t"\\u00e9":"\\u00E9", "n": 3.0e1 }\r\n') == plain


def test_a_key_and_its_value_do_not_run_together():
    assert len(read({"label": 1, "a": "bc", "ab": "c", "abc": 1}).features) == 3  # `read` compares the keys


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        *((positive, 1) for positive in ["1", "1.0", "1e0", "true", '"1"', '"1.0"', '"True"', '"+1"']),
        *((negative, 0) for negative in ["0", "-1", "-0.0", "false", '"0"', '"-1"', '"FALSE"']),
    ],
)
def test_labels(label, expected):
    assert read(f'{{"label": {label}}}')[:2] == ("example", expected)


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        *((f'{{"label": {label}}}', "bad_label") for label in ["2", "0.5", '"yes"', "[1]", "{}", "Infinity"]),
        *((f'{{"label": {label}}}', "missing_label") for label in ["null", '""', "NaN"]),
        ('{"label": 1, "label": 0}', "bad_label"),
        ('{"features": {"label": 1}}', "missing_label"),
        *(
            (f'{{"label": 1, "features": {{}}, "weight": {weight}}}', "bad_weight")
            for weight in ["-1", "1e16", '"heavy"', "true", '["3"]', "Infinity"]
        ),
        ('{"label": 1, "features": {}, "weight": 0}', "skipped"),
        ("", "skipped"),
        ('{"label": 1, "features": "a b"}', "bad_features"),
        *((f'{{"label": 1, "x": {x}}}', "number_too_large") for x in ["1.1e150", "-1e999", "-Infinity"]),
        *((text, "not_an_object") for text in ['[{"label": 1}]', "null", '"{}"', "1"]),
        *(
            (text, "malformed")
            for text in ['{"label": 1', '{"label": 1,}', '{"label": 1}{}', "{'label': 1}", " "]
        ),
        *(
            (f'{{"label": 1, "x": {x}}}', "malformed")
            for x in ["01", "+1", ".5", "1.", '"\t"', '"\\x"', "nan"]
        ),
        (b'{"label": 1, "x": "\xe9"}', "malformed"),
    ],
)
def test_what_is_not_learned(message, reason):
    assert outcome(message) == reason
