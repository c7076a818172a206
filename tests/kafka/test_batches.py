"""Our parser of record batches, against kafka-python's. No broker is needed."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from logitd.sources.kafka.errors import DataLoss
from tests.kafka.batch_fuzz import batch, ours, resealed, theirs

FIELD = st.none() | st.binary(max_size=40) | st.integers(0, 2000).map(lambda size: b"ab" * size + b"c")
RECORDS = st.lists(
    st.tuples(FIELD, FIELD, st.lists(st.tuples(st.text(max_size=5), FIELD), max_size=2)), min_size=1
)
THREE = [(None, b"value " * 50, [])] * 3


def read_until_loss(encoded):
    found = []
    with pytest.raises(DataLoss) as loss:
        found.extend(offset for offset, *_ in ours(encoded))
    return found, loss.value


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    st.lists(st.tuples(RECORDS, st.integers(0, 4), st.integers(1, 200)), min_size=1, max_size=4), st.data()
)
def test_any_batches_cut_anywhere_read_as_the_library_reads_them(parts, data):
    encoded = b"".join(batch(records, n * 10**5, codec, gap) for n, (records, codec, gap) in enumerate(parts))
    encoded = encoded[: len(encoded) - data.draw(st.integers(0, len(encoded) - 1))]
    wanted = data.draw(st.integers(0, 3))
    assert list(ours(encoded, wanted)) == [record for record in theirs(encoded) if record[0] >= wanted]


def test_a_fetch_may_hold_any_number_of_batches():
    encoded = b"".join(batch([(None, b"x", [])], offset) for offset in range(8192))
    assert [offset for offset, *_ in ours(encoded)] == list(range(8192))


def test_a_flipped_bit_anywhere_under_the_checksum_names_that_batch_alone():
    middle = batch(THREE * 2, 3)
    for position in range(16, len(middle)):
        damaged = middle[:position] + bytes([middle[position] ^ 4]) + middle[position + 1 :]
        found, loss = read_until_loss(batch(THREE) + damaged + batch(THREE, 9))
        assert (found, loss.name, loss.resume.offset) == ([0, 1, 2], "0:3-8", 9)


@pytest.mark.parametrize("codec", range(5))
def test_a_batch_whose_records_are_cut_short_is_a_loss(codec):
    found, loss = read_until_loss(batch(THREE, 0, codec) + resealed(batch(THREE, 3, codec)[:-12]))
    assert (found, loss.name) == ([0, 1, 2], "0:3-5")


@pytest.mark.parametrize("codec", range(1, 5))
def test_what_unpacks_to_many_megabytes_comes_in_several_runs(codec):
    sizes = [900_000] * 5 + [5_000_000, 10, 20_000_000]
    encoded = b"".join(batch([(None, b"x" * size, [])], n, codec) for n, size in enumerate(sizes))
    assert [len(value) for _, _, value, _ in ours(encoded)] == sizes


@pytest.mark.parametrize(
    ("count", "seed"),
    [(10_000, 0), *(pytest.param(250_000, seed, marks=pytest.mark.soak) for seed in (1, 2))],
)
def test_damaged_batches_never_lead_the_parser_out_of_bounds(count, seed):
    result = subprocess.run(
        [sys.executable, "-m", "tests.kafka.batch_fuzz", str(count), str(seed)],
        env=os.environ | {"NUMBA_BOUNDSCHECK": "1"},
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    read, refused = (int(part.split()[1]) for part in result.stdout.split(","))
    assert min(read, refused) > count / 10
