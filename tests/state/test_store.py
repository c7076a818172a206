"""The checkpoint file and its folder."""

import io
import os
import random
from pathlib import Path

import numpy as np
import pytest

from logitd.checkpoint import format, schema
from logitd.checkpoint.contents import Checkpoint, Header, Ledger
from logitd.checkpoint.retention import DAY, HOUR, Stored, expendable
from logitd.checkpoint.series import Checkpoints, checkpoints_at
from logitd.faults import Refusal
from logitd.messages import Cursor, Position


def checkpoint(examples):
    ledger = Ledger(positions={"kafka": Position({"topic": "t"}, {"0": Cursor(examples, "3")})})
    records = np.array([(2, 1.5), (7, -0.0)], [("off_scale", "u1"), ("size", "f4")])
    header = Header(summary={"examples": examples}, settings={}, ledger=ledger)
    return Checkpoint(header, schema.arrays_of({"table.numerics": records, "weights": np.zeros(0)}))


def as_bytes(saved):
    file = io.BytesIO()
    format.write(saved, file)
    return file.getvalue()


def test_a_checkpoint_reads_back_whole():
    saved = checkpoint(5)
    loaded = format.read(io.BytesIO(as_bytes(saved)))
    assert loaded.header == saved.header
    assert {name: (array.dtype.str, array.tolist()) for name, array in loaded.arrays.items()} == {
        "table.numerics.off_scale": ("<u4", [2, 7]),  # in the schema's types, whatever the records had
        "table.numerics.size": ("<f8", [1.5, -0.0]),
        "weights": ("<f8", []),
    }


def test_an_array_that_the_schema_lacks_cannot_be_written():
    with pytest.raises(KeyError, match="scratch"):
        as_bytes(Checkpoint(checkpoint(5).header, {"scratch": np.zeros(1)}))


def test_a_reader_keeps_only_the_arrays_that_it_wants():
    assert list(format.read(io.BytesIO(as_bytes(checkpoint(5))), {"weights": format.Keep.PLAIN}).arrays) == [
        "weights"
    ]


@pytest.mark.parametrize("wanted", [format.EVERYTHING, {}], ids=["kept", "passed over"])
def test_every_cut_and_every_flipped_byte_is_detected(wanted):
    whole, chance = as_bytes(checkpoint(5)), random.Random(1)
    for place in range(len(whole)):
        flipped = bytearray(whole)
        flipped[place] ^= 1 << chance.randrange(8)
        for damaged in (whole[:place], flipped):
            with pytest.raises(format.Damaged):
                format.read(io.BytesIO(damaged), wanted)


def test_a_newer_format_is_refused_rather_than_passed_over(tmp_path, monkeypatch):
    store = checkpoints_at(tmp_path)
    store.save(checkpoint(1))
    with monkeypatch.context() as future:
        future.setattr(format, "VERSION", format.VERSION + 1)
        store.save(checkpoint(2))
    with pytest.raises(Refusal, match="upgrade logitd"):
        store.latest()


@pytest.mark.parametrize(("owner", "step"), [(format, "write"), (os, "fsync"), (Path, "replace")])
def test_a_failure_at_any_step_of_saving_leaves_the_last_checkpoint(tmp_path, monkeypatch, owner, step):
    def fail(*_):
        raise OSError(28, "No space left on device")

    store = checkpoints_at(tmp_path)
    first = store.save(checkpoint(1))
    monkeypatch.setattr(owner, step, fail)
    with pytest.raises(OSError, match="No space"):
        store.save(checkpoint(2))
    assert list(tmp_path.iterdir()) == [tmp_path / first.name]
    assert store.latest()[1].header.summary == {"examples": 1}


class InMemory:
    """A store with no file system under it."""

    def __init__(self):
        self.files = {}

    def sizes(self):
        return {name: len(data) for name, data in self.files.items()}

    def open(self, name):
        return io.BytesIO(self.files[name])

    def create(self, name, write):
        write(file := io.BytesIO())
        self.files[name] = file.getvalue()

    def delete(self, name):
        del self.files[name]


def test_any_store_keeps_checkpoints():
    checkpoints = Checkpoints(InMemory())
    for examples in range(5):
        checkpoints.save(checkpoint(examples))
    checkpoints.thin(budget=0)
    assert [stored.number for stored in checkpoints.stored()] == [3, 4, 5]
    assert checkpoints.latest()[1].header.summary == {"examples": 4}


def kept_after(seconds, budget, interval=600):
    kept = []
    for number, now in enumerate(range(0, seconds, interval)):
        kept.append(Stored(number, now, 1, ""))
        gone = expendable(kept, now, budget)
        kept = [one for one in kept if one not in gone]
    return [now - one.time for one in kept]


def test_checkpoints_are_thinned_to_the_last_three_then_hourly_for_a_day_then_daily_for_a_week():
    ages = kept_after(10 * DAY, budget=1000)
    assert ages[-3:] == [1200, 600, 0]
    assert {age // HOUR for age in ages if age < DAY} == set(range(24))
    assert {age // DAY for age in ages} == set(range(7))
    assert len(ages) <= 3 + 4 + 25 + 7


def test_the_budget_takes_hourly_checkpoints_before_daily_ones_and_never_the_last_three():
    assert {age // DAY for age in kept_after(10 * DAY, budget=13)} == set(range(7))
    assert len(kept_after(10 * DAY, budget=13)) == 13
    assert kept_after(DAY, budget=0) == [1200, 600, 0]


@pytest.mark.parametrize("seconds", [2 * HOUR + 90, 2 * HOUR + 1500])
def test_the_last_hour_keeps_a_checkpoint_every_few_minutes_and_some_under_a_tight_budget(seconds):
    ages = [age for age in kept_after(seconds, budget=1000, interval=30) if age <= HOUR]
    assert max(-np.diff([HOUR, *ages])) <= 300
    assert max(-np.diff([age for age in ages if age <= 600])) <= 60
    assert sum(90 < age <= HOUR for age in kept_after(seconds, budget=5, interval=30)) == 2
