import json
import os
import tracemalloc
from threading import Event, Timer

import pytest
from hypothesis import given
from hypothesis import strategies as st

from logitd import limits
from logitd.faults import Refusal
from logitd.messages import Position
from logitd.settings.model import Settings
from logitd.sources.files import streams
from logitd.sources.files.source import FileSource
from tests.files.reading import messages, numbered, objects, quick, read, runs, tiny_blocks


@quick
@given(st.text("ab \t\r\n", max_size=60), st.integers(1, 20))
def test_lines_are_those_of_split_wherever_blocks_end(write, text, block):
    text = "\n" + text
    split = enumerate(text.encode().split(b"\n"), 1)
    with tiny_blocks(block):
        assert read(write(text)) == [(n, line.removesuffix(b"\r")) for n, line in split if line.strip()]


def test_lines_may_all_end_in_a_carriage_return(write):
    assert read(write("{}\r\r{ }\r")) == [(1, b"{}"), (3, b"{ }")]


def test_a_byte_order_mark_is_no_part_of_the_first_line(write):
    assert read(write("\ufeff{}\r\n\r\n{ }")) == [(1, b"{}"), (3, b"{ }")]


@pytest.mark.parametrize(
    ("name", "options", "syntax"),
    [
        ("a.ndjson", {}, "json"),
        ("a.VW", {}, "vw"),
        ("a.LibSVM.GZ", {}, "libsvm"),
        ("a.json", {"format": "vw"}, "vw"),
    ],
)
def test_the_suffix_or_the_setting_names_the_syntax(write, name, options, syntax):
    run = next(runs(write("1 |a b\n", name), **options))
    assert (run.syntax, numbered(run)) == (syntax, [(1, b"1 |a b")])


def test_a_line_past_the_limit_is_refused_alone_and_never_held_whole(write):
    longest = b"x" * limits.MESSAGE_BYTES
    assert read(write(longest + b"\r\n" + longest + b"y\nz")) == [(1, longest), (2, "TOO_LARGE"), (3, b"z")]
    path = write(b"a\n" + longest * 6 + b"\nb\n")
    tracemalloc.start()
    assert read(path) == [(1, b"a"), (2, "TOO_LARGE"), (3, b"b")]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * limits.MESSAGE_BYTES


@pytest.mark.parametrize(
    ("name", "cause"), [("missing.jsonl", "No such file"), ("empty", "a folder with no files")]
)
def test_an_unreadable_file_is_refused_before_any_is_read(write, tmp_path, name, cause):
    (tmp_path / "empty").mkdir()
    with pytest.raises(Refusal, match=cause):
        FileSource(Settings(), [str(write("{}\n")), str(tmp_path / name)])


def test_a_cut_or_false_gzip_file_is_refused(write):
    path = write("{}\n" * 1000, "a.jsonl.gz")
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(Refusal, match="cut off"):
        read(path)
    path.write_text("{}\n" * 1000)
    with pytest.raises(Refusal, match="not the gzip file"):
        read(path)


def test_progress_rises_to_one(write):
    source = FileSource(Settings(), [str(write("{}\n" * streams.HEAD_BYTES)), str(write("1\n", "b.vw.gz"))])
    shares = [source.progress(), *(source.progress() for _ in source.read(Position(), Event()))]
    assert shares == sorted(shares)
    assert (shares[0], shares[-1]) == (0, 1)
    assert 0 < shares[1] < 1


def test_a_pipe_gives_what_has_arrived_and_stops_without_its_half_line():
    out, into = os.pipe()
    stop = Event()
    reading = FileSource(Settings(), [f"/dev/fd/{out}"]).read(Position(), stop)
    os.write(into, b"{}\n{ ")
    assert numbered(next(reading)) == [(1, b"{}")]
    os.write(into, b"}\n{")
    assert numbered(next(reading)) == [(2, b"{ }")]
    Timer(0.05, stop.set).start()
    assert list(reading) == []
    os.close(out)
    os.close(into)


values = st.recursive(
    st.text('a"\\,]}[{\n é') | st.integers(), lambda inner: st.lists(inner, max_size=3), max_leaves=4
)


@quick
@given(
    st.lists(st.dictionaries(st.text('k"]'), values, max_size=3), max_size=4),
    st.sampled_from([None, 2]),
    st.integers(1, 40),
)
def test_one_json_array_gives_its_elements(write, elements, indent, block):
    with tiny_blocks(block):
        assert objects(write(json.dumps(elements, indent=indent) + "\n", "a.json")) == elements


def test_a_json_array_that_never_closes_is_refused(write):
    with pytest.raises(Refusal, match="cut off"):
        read(write('[{"a": 1}, {"a"'))


def test_a_first_line_that_is_a_list_of_numbers_is_only_a_line(write):
    assert messages(write("[1, 2]\n{}\n")) == [b"[1, 2]", b"{}"]
