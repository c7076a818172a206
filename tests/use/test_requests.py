import json
import math
import socket

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import validate

from logitd import limits
from logitd.http.bodies import messages_in
from tests.support.cli import Service
from tests.use.models import post, ready

MODEL = {"which": "latest", "checkpoint": 2, "examples": 4000}
KNOWN = {"age": 31}
VALUES = st.recursive(
    st.none() | st.integers() | st.text("aaaa,", min_size=20) | st.text('"\\,[]{}é\n a'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('"\\,]}'), inner, max_size=3),
)


@pytest.fixture(scope="module")
def replica(state):
    with Service("serve", "--state-dir", state) as service:
        yield ready(service)


def test_one_example_gives_one_result_with_features_or_flat(replica, queries, expected):
    assert post(replica, queries[0]) == (200, {"probability": expected[0], "model": MODEL})
    assert post(replica, queries[0]["features"]) == post(replica, queries[0])


@pytest.mark.parametrize("times", [0, 1, 30])
def test_an_array_gives_a_result_each_in_order(replica, queries, expected, times):
    assert post(replica, queries * times) == (
        200,
        [{"probability": p, "model": MODEL} for p in expected * times],
    )


@settings(derandomize=True, max_examples=300, database=None, deadline=None)
@given(st.lists(VALUES, max_size=4), st.sampled_from([None, 2]))
def test_an_array_is_cut_where_a_json_library_cuts_it(values, indent):
    body = json.dumps(values, indent=indent).encode()
    messages, _ = messages_in(body, "json")
    assert [json.loads(body[a:b]) for a, b in zip(messages.starts, messages.ends, strict=True)] == values


def test_vw_text_is_scored_as_the_same_features_in_json(replica):
    as_text = post(replica, "| age:31 country=de |tags a\r\n1 | age:60\n", "?format=vw")
    assert as_text == post(replica, [{"age": 31, "country": "de", "tags": ["a"]}, {"age": 60}])


def test_contributions_add_up_to_the_logit(replica, queries, expected):
    _, results = post(replica, queries, "?explain=true")
    logits = [one["intercept"] + sum(one["contributions"].values()) for one in results]
    assert logits == pytest.approx([math.log(p / (1 - p)) for p in expected])


def test_new_fields_are_told_from_new_values(replica):
    example = {"age": 999, "agee": 31, "contry": "de", "country": "xx", "device": {"os": "ios", "rom": "a"}}
    _, result = post(replica, example, "?explain")
    assert result["unseen_fields"] == ["agee", "contry", "device.rom"]
    assert result["unseen_values"] == ["country=xx"]
    assert set(result["contributions"]) == {"age", "device.os=ios"}


@pytest.mark.parametrize(
    ("body", "query", "status", "reason", "index"),
    [
        (b"", "", 400, "empty", None),
        (b'{"age": ', "", 400, "malformed", None),
        (b'{"a": "\xff"}', "", 400, "malformed", None),
        (b"{}\n{}", "", 400, "malformed", None),
        (b"3", "", 400, "not_an_object", None),
        (b"[{}, 3]", "", 400, "not_an_object", 1),
        (b"[{},]", "", 400, "empty", 1),
        (b"[", "", 400, "malformed", None),
        (b"[{},{}", "", 400, "malformed", None),
        (b"[{}}", "", 400, "malformed", None),
        (b"[{}] x", "", 400, "malformed", None),
        (b'{"age": 1e200}', "", 400, "number_too_large", None),
        (b'{"features": 3}', "", 400, "bad_features", None),
        (b'{"a":' * 99, "", 400, "too_deep", None),
        (b"{}", "", 400, "no_known_field", None),
        (b'[{"age": 31}, {"agee": 31}]', "", 400, "no_known_field", 1),
        (b"{}", "?explian=true", 400, "bad_query", None),
        (b"no bar", "?format=vw", 400, "malformed", 0),
        pytest.param([KNOWN] * 9000 + [[]], "", 400, "not_an_object", 9000, id="late"),
        pytest.param([{}] * 100_001, "", 413, "too_many_examples", None, id="many"),
        pytest.param({"a": [0] * 100_001}, "?explain", 413, "too_many_features", None, id="wide"),
        pytest.param(b" " * (limits.MESSAGE_BYTES + 1), "", 413, "too_large", None, id="large"),
        pytest.param([b" " * 2**20] * 17, "chunked", 413, "too_large", None, id="chunked"),
    ],
)
def test_a_bad_request_is_told_its_cause(replica, body, query, status, reason, index):
    got, answer = post(replica, iter(body)) if query == "chunked" else post(replica, body, query)
    assert (got, answer["reason"], answer.get("index")) == (status, reason, index)
    assert "Traceback" not in replica.log


def stalled(service):
    client = socket.create_connection(("127.0.0.1", service.port), timeout=60)
    client.sendall(b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{")
    return client


def test_a_stalled_client_holds_nobody_up(replica):
    with stalled(replica):
        assert post(replica, KNOWN)[0] == 200
    assert post(replica, KNOWN)[0] == 200
    assert "Traceback" not in replica.log


@pytest.mark.soak
def test_a_stalled_client_is_sent_away(replica):
    with stalled(replica) as client:
        assert client.makefile("rb").read().startswith(b"HTTP/1.1 408")


def test_answers_fit_the_published_description(replica, queries):
    description = json.loads(replica.get("/openapi.json")[1])
    responses = description["paths"]["/predict"]["post"]["responses"]
    for body, query in [(queries[0], ""), (queries[:2], "?explain=true"), ([3], "")]:
        status, answer = post(replica, body, query)
        schema = responses[str(status)]["content"]["application/json"]["schema"]
        validate(answer, schema | {"components": description["components"]})


def test_metrics_count_what_was_served(replica):
    before = replica.metric("logitd_replica_predictions_total")
    post(replica, [KNOWN] * 3)
    assert replica.metric("logitd_replica_predictions_total") == before + 3
    assert replica.metric("logitd_replica_requests_total", status="200") >= 1
    assert replica.metric("logitd_replica_checkpoint") == 2
