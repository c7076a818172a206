"""The field settings, and events in the shapes that they really have."""

import pytest

from tests.decode.reading import features, outcome, read

EXAMPLE = {"a": {"x": 1, "y": {"z": 2}}, "ab": 0, "b": {"x": "v"}}


@pytest.mark.parametrize(
    ("pattern", "named"),
    [
        ("a", {"a.x", "a.y.z"}),
        ("A.Y", {"a.y.z"}),
        ("a*", {"a.x", "a.y.z", "ab"}),
        ("*.x", {"a.x", "b.x=v"}),
        ("*z", {"a.y.z"}),
        ("features.ab", {"ab"}),
        ("$.features.ab", {"ab"}),
        ("x", set()),
    ],
)
def test_a_pattern_names_a_field_and_all_below_it(pattern, named):
    message = {"features": EXAMPLE}
    assert set(features(message, fields=pattern)) == named
    assert set(features(message, ignore_fields=pattern)) == set(features(message)) - named


def test_a_column_with_dots_is_a_nested_field():
    assert features({"a.x": 1, "b": 2}, fields="a") == features({"a": {"x": 1}}) == {"a.x": 1}


def test_ignoring_wins_over_allowing():
    assert features(EXAMPLE, fields="a", ignore_fields="a.y") == {"a.x": 1}


@pytest.mark.parametrize("value", [b"1e999", b"Infinity", b'"\xff"', b"[" + b"0," * 300_000 + b"0]"], ids=len)
def test_an_ignored_field_causes_no_rejection(value):
    message = b'{"label": 1, "x": %s}' % value
    assert outcome(message) != "example"
    assert outcome(message, ignore_fields="x") == "example"


def test_a_field_that_only_happens_to_be_called_features_can_be_ignored():
    assert features({"features": "pool", "rooms": 2}, ignore_fields="features") == {"rooms": 2}


def test_types_can_be_overruled():
    message = {"title": "Hello!", "zip": 1.0, "city": "Rio de Janeiro", "ids": [7, 2]}
    assert features(message, text_fields="title", categorical_fields="zip,city,ids") == {
        "title=hello": 1,
        "zip=1": 1,
        "city=Rio de Janeiro": 1,
        "ids=7": 1,
        "ids=2": 1,
    }


def test_the_label_and_the_weight_are_never_features():
    message, settings = {"y": {"z": 1}, "w": "2.5", "label": 0}, {"label_field": "y.z", "weight_field": "w"}
    assert read(message, **settings)[:3] == ("example", 1, 2.5)
    assert features(message, **settings) == {"label": 0}


@pytest.mark.parametrize(
    ("positive", "negative", "labels"),
    [
        ("yes", "no", {"Yes": 1, "no": 0, 1: 1, "maybe": None}),
        ("click*", "*", {"clicked": 1, "view": 0}),
        ("2", "1", {2: 1, "2.0": 1, 1: 0}),
        ("2.0", "", {2: 1, 0: 0, 1: None}),
        ("3", "*", {3: 1, 1: 0, 0: 0, 7: 0}),
        ("0", "1", {0: 1, 1: 0}),
    ],
)
def test_label_words(positive, negative, labels):
    for word, label in labels.items():
        reading = read({"label": word}, positive_label=positive, negative_label=negative)
        assert reading[:2] == (("bad_label", 0) if label is None else ("example", label))


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"type": "click", "v": 2}, "example"),
        ({"type": ["other", "view"], "v": "2.00"}, "example"),
        ({"type": "click", "v": 1}, "skipped"),
        ({"type": "identify", "v": 2, "label": "unreadable"}, "skipped"),
        ({"v": 2}, "skipped"),
    ],
)
def test_where_takes_any_value_of_each_field_and_needs_every_field(fields, expected):
    assert outcome({"label": 1, **fields}, where="type=click,type=view,v=2.0") == expected


def test_skip_unlabelled_still_rejects_an_unreadable_label():
    assert outcome({"x": 1}, skip_unlabelled=True) == "skipped"
    assert outcome({"label": 7}, skip_unlabelled=True) == "bad_label"


def test_a_cross_pairs_categories_and_multiplies_numbers():
    crossed = features({"a": ["p", "q"], "b": "r", "m": 0.5, "n": 1.5}, cross="a:b,b:m,m:n")
    assert {name: value for name, value in crossed.items() if "×" in name} == {
        "a=p × b=r": 1,
        "a=q × b=r": 1,
        "b=r × m": 0.5,
        "m × n": 0.75,
    }


def test_a_field_crossed_with_itself_gives_each_pair_once():
    assert len(read({"label": 1, "a": list("pqrs")}, cross="a:a").features) == 4 + 6


def test_a_segment_event():
    event = {
        "type": "track",
        "messageId": "ajs-f8ca1e4d",
        "context": {"page": {"path": "/pricing"}, "ip": "203.0.113.7"},
        "properties": {"plan": "pro", "converted": True},
    }
    settings = {
        "label_field": "properties.converted",
        "fields": "properties,context.page",
        "where": "type=track",
    }
    assert read(event, **settings)[:2] == ("example", 1)
    assert features(event, **settings) == {"context.page.path=/pricing": 1, "properties.plan=pro": 1}
    assert outcome({"type": "identify", "traits": {}}, **settings) == "skipped"


def test_an_openrtb_request():
    request = {
        "id": "80ce30c5",
        "imp": [{"id": "1", "bidfloor": 0.03, "banner": {"w": 300, "battr": [13, 14]}}],
        "site": {"cat": ["IAB3-1"]},
        "ext": {"won": 0},
    }
    settings = {
        "label_field": "ext.won",
        "ignore_fields": "id,imp.*.id",
        "categorical_fields": "imp.*.banner",
    }
    assert read(request, **settings)[:2] == ("example", 0)
    assert features(request, **settings) == {
        "imp.0.bidfloor": 0.03,
        "imp.0.banner.w=300": 1,
        "imp.0.banner.battr=13": 1,
        "imp.0.banner.battr=14": 1,
        "site.cat=IAB3-1": 1,
    }


@pytest.mark.parametrize("root", ["payload.after", "$.payload.after", "*.after", "payload.a*"])
def test_a_debezium_change_in_a_connect_envelope(root):
    row = {"id": 1004, "plan": "pro", "churned": True}
    change = {
        "schema": {"type": "struct", "fields": [{"field": "before", "optional": True}]},
        "payload": {"before": {**row, "churned": False}, "after": row, "op": "u", "ts_ms": 1486500577691},
    }
    settings = {"root_field": root, "label_field": "churned", "ignore_fields": "id"}
    assert read(change, **settings)[:2] == ("example", 1)
    assert features(change, **settings) == {"plan=pro": 1}
    assert outcome(change, **settings, where="$.payload.op=c") == "skipped"
    assert outcome({"payload": {"before": row, "after": None}}, **settings, skip_unlabelled=True) == "skipped"


def test_under_a_root_a_field_may_be_named_by_its_whole_path():
    message = {"payload": {"id": 1, "x": 2}}
    assert features(message, root_field="payload", ignore_fields="$.payload.id") == {"x": 2}
