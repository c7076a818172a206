"""The JSON scanner against the reference, on whatever hypothesis can think of."""

import json
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from logitd.decode.tree import FULL_FIELDS
from tests.decode import inputs
from tests.decode.reading import Reader
from tests.decode.reference import Rules, agrees_on_json, read_json

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
keys = st.sampled_from(inputs.KEYS) | st.text(max_size=4)
scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.decimals().map(str)
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=8)
messages = st.builds(
    lambda fields, label, **style: json.dumps({**fields, "label": label}, **style).encode(),
    st.dictionaries(keys, values, max_size=5),
    st.sampled_from([0, 1, True, "-1"]),
    ensure_ascii=st.booleans(),
    indent=st.sampled_from([None, 0, 9]),
)


@pytest.fixture(scope="module")
def readers():
    return [
        (reader, Rules(reader.settings, each.get("textbook")))
        for each in inputs.SETTINGS
        for reader in [Reader(**each)]
    ]


def assert_agreement(readers, message):
    for reader, rules in readers:
        (ours,) = reader.read([message])
        assert agrees_on_json(rules, message, ours), (reader.settings, ours, read_json(rules, message))


@seeded
@given(messages)
def test_valid_json_is_read_as_the_reference_reads_it(readers, message):
    assert_agreement(readers, message)


@seeded
@given(
    messages, st.integers(0, 999), st.integers(0, 3), st.binary(max_size=2) | st.sampled_from(inputs.DEBRIS)
)
def test_so_is_broken_json(readers, message, place, removed, debris):
    place %= len(message)
    assert_agreement(readers, message[:place] + debris + message[place + removed :])


@seeded
@given(
    st.from_regex(r"-?(0|[1-9][0-9]{0,40})(\.[0-9]{1,40})?([eE](\+?[0-9]{1,2}|-[0-9]{1,3}))?", fullmatch=True)
)
def test_numbers_have_the_bits_that_float_gives(readers, number):
    (reading,) = readers[0][0].read([f'{{"label":1,"x":{number}}}'.encode()])
    assert reading.features[0][1].hex() == float(number).hex()


@pytest.mark.parametrize(
    ("syntax", "make"),
    [("json", inputs.json_message), ("vw", inputs.vw_line), ("libsvm", inputs.libsvm_line)],
)
def test_results_depend_neither_on_batch_cuts_nor_on_earlier_messages(syntax, make):
    random = Random(1)
    texts = [inputs.damaged(random, make(random)) if index % 4 else make(random) for index in range(600)]
    whole = Reader(syntax, cross="a:*").read(texts)
    backwards = Reader(syntax, cross="a:*")
    assert [backwards.read([text])[0] for text in reversed(texts)] == whole[::-1]


def test_results_outlast_full_batches_and_an_emptied_memo():
    count = FULL_FIELDS // 3
    texts = [b'{"label":1,"n":{"a%d":1,"b%d":"x","c%d":[2]},"z":0}' % (n, n, n) for n in range(count)]
    reader = Reader()
    for n, reading in enumerate(reader.read(texts)):
        assert [name[0] for name, _ in reading.features] == [b"n.a%d" % n, b"n.c%d.0" % n, b"z", b"n.b%d" % n]
    assert reader.examples.tree["size"] < FULL_FIELDS // 2
