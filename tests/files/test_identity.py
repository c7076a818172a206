"""A file is known by what it holds."""

import itertools
import json
import os

import pytest

from logitd.messages import Position
from logitd.sources.files import lines
from tests.files.reading import messages, numbered, objects, read, runs

TEXT = "".join(f'{{"n":{n}}}\n' for n in range(40))


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 64)


@pytest.fixture
def after_text(write):
    position = Position()
    read(write(TEXT), position=position)
    return position


@pytest.mark.parametrize("unlearned", [0, 1])
def test_reading_goes_on_exactly_after_any_run(write, unlearned):
    paths = [write(TEXT), write(TEXT + "{}\n", "longer"), write(TEXT[:200] + "1}\n{}\n", "fork")]
    whole = read(*paths)
    for count in range(1, len(list(runs(*paths))) + 1):
        position = Position()
        taken = list(itertools.islice(runs(*paths, position=position), count))
        before, last = [pair for run in taken for pair in numbered(run)], taken[-1]
        if unlearned and len(last.offsets):
            (file,) = last.partitions
            position.cursors[file.name] = file.cursor._replace(offset=before.pop()[0])
        assert before + read(*paths, position=position) == whole


@pytest.mark.parametrize("name", ["examples.jsonl", "renamed.jsonl", "packed.jsonl.gz"])
def test_a_finished_file_is_not_read_again(write, after_text, name, caplog):
    assert read(write(TEXT, name), position=after_text) == []
    assert "was learned before" in caplog.text


def test_a_file_named_twice_is_read_once(write):
    assert len(read(write(TEXT), write(TEXT))) == 40


def test_a_grown_file_gives_its_new_lines_and_its_old_self_stays_known(write, after_text):
    assert read(write(TEXT + "{}\n"), position=after_text) == [(41, b"{}")]
    assert read(write(TEXT), position=after_text) == []


@pytest.mark.parametrize(
    ("last", "more", "expected"), [("{}", "\r\n{ }", [b"{ }"]), ('{"a', '":1}\n', [b'{"a":1}'])]
)
def test_a_last_line_with_no_newline_is_read_again_only_if_it_grew(write, last, more, expected):
    position = Position()
    read(write(TEXT + last), position=position)
    assert messages(write(TEXT + last + more), position=position) == expected


def test_a_file_with_the_same_first_lines_is_another_file(write, after_text):
    other = write(TEXT.replace("39", "93"), "other.jsonl")
    assert len(read(other, position=after_text)) == 40
    assert read(other, write(TEXT), position=after_text) == []


def test_a_grown_json_array_gives_its_new_elements(write):
    position = Position()
    read(write(json.dumps([{"n": 1}], indent=1)), position=position)
    assert objects(write(json.dumps([{"n": 1}, {"n": 2}], indent=1)), position=position) == [{"n": 2}]


def test_a_pipe_is_always_new(after_text):
    for _ in range(2):
        out, into = os.pipe()
        os.write(into, TEXT.encode())
        os.close(into)
        assert len(read(f"/dev/fd/{out}", position=after_text)) == 40
        os.close(out)
