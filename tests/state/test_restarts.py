"""Taking up a state folder again."""

import json
import resource
import shutil
import signal

import pytest

from tests.state.streams import checkpoints, clicks, lines, messages_of, written
from tests.support.cli import Service, logitd, summary
from tests.support.programs import eventually


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    """Two files, a folder that has a checkpoint after each, and the summary after both."""
    root = tmp_path_factory.mktemp("learned")
    files = [written(root / "first.jsonl", clicks(2000)), written(root / "second.jsonl", clicks(4000, 2000))]
    summaries = [summary("train", file, "--state-dir", root / "state") for file in files]
    return files, root / "state", summaries


@pytest.fixture
def state(learned, tmp_path):
    return shutil.copytree(learned[1], tmp_path / "state")


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 4
    path.write_bytes(content)


def test_stopping_between_two_files_changes_nothing(learned):
    files, _, summaries = learned
    assert summary("train", *files) == summaries[1]


def test_a_damaged_checkpoint_gives_way_to_the_one_before_and_the_rest_is_replayed(learned, state):
    files, _, summaries = learned
    flip_a_bit(checkpoints(state)[-1])
    result = logitd("train", *files, "--state-dir", state, "--json")
    assert "is damaged" in result.stderr
    assert json.loads(result.stdout) == summaries[1]


def test_with_no_sound_checkpoint_it_refuses_and_touches_nothing(learned, state):
    for path in checkpoints(state):
        flip_a_bit(path)
    before = {path: path.read_bytes() for path in checkpoints(state)}
    result = logitd("train", learned[0][0], "--state-dir", state)
    assert result.returncode == 2
    assert "every checkpoint" in messages_of(result)[-1]
    assert {path: path.read_bytes() for path in checkpoints(state)} == before


@pytest.mark.parametrize(
    "change",
    [
        ["--optimizer", "adam"],
        ["--textbook"],
        ["--text-fields", "country"],
        ["--categorical-fields", "country"],
    ],
    ids=str,
)
def test_a_setting_that_changes_what_the_state_means_is_refused_by_name(learned, state, change):
    result = logitd("train", learned[0][0], "--state-dir", state, *change)
    assert result.returncode == 2
    assert messages_of(result)[-1].startswith(f"logitd: {change[0]} cannot change")


def test_step_size_penalties_format_and_fields_may_change(learned, state, tmp_path):
    table = written(tmp_path / "more.csv", b"clicked,age,secret\n", b"1,31,x\n0,45,y\n" * 150)
    changes = ["--learning-rate", 0.1, "--l2", 1e-4, "--label-field", "clicked", "--ignore-fields", "secret"]
    assert summary("train", table, "--state-dir", state, *changes)["examples"] == 4300
    third = written(tmp_path / "third.jsonl", clicks(4500, 4000))
    back = summary("train", third, "--state-dir", state, "--reset", "label-field")
    assert back["examples"] == 4800
    assert back["features"] > learned[2][1]["features"]


def test_a_rollback_with_a_skipped_stretch_is_as_if_it_never_came_and_is_safe_to_leave_set(
    learned, state, tmp_path
):
    (first, second), _, _ = learned
    settings = ["--state-dir", state, "--roll-back-to", 1, "--skip", f"{second}:1-500"]
    rolled = summary("train", second, *settings)
    clean = summary("train", first, written(tmp_path / "clean.jsonl", clicks(4000, 2500)))
    assert (rolled["fingerprint"], rolled["examples"], rolled["skipped"]) == (clean["fingerprint"], 3500, 500)
    more = written(tmp_path / "more.jsonl", lines({"label": 1, "a": 2}))
    assert summary("train", more, *settings)["examples"] == 3501


def test_a_rollback_to_no_kept_checkpoint_lists_those_that_are(learned, state):
    result = logitd("train", learned[0][0], "--state-dir", state, "--roll-back-to", 9)
    assert messages_of(result)[-1].endswith("has no checkpoint 9; it has 1, 2")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_all_that_was_learned_and_a_second_worker_is_refused(tmp_path, number):
    with Service("demo", "--state-dir", tmp_path, "--json") as worker:
        worker.wait_for_examples(1000)
        second = logitd("demo", "--state-dir", tmp_path, "--examples", 10)
        stopped = worker.stop(number)
    assert second.returncode == 2
    assert "in use by another worker" in second.stderr
    end = ["--examples", stopped["examples"] + 700, "--rate", 0]
    assert summary("demo", "--state-dir", tmp_path, *end) == summary("demo", *end)


def test_a_full_disk_keeps_the_last_checkpoint_shows_in_a_metric_and_does_not_stop_learning(tmp_path):
    with Service("demo", "--state-dir", tmp_path, "--checkpoint-interval", 0.1) as worker:
        eventually(lambda: checkpoints(tmp_path))
        resource.prlimit(worker.process.pid, resource.RLIMIT_FSIZE, (50_000, resource.RLIM_INFINITY))
        eventually(lambda: worker.metric("logitd_checkpoint_failures_total"))
        kept, examples = checkpoints(tmp_path), worker.metric("logitd_examples_total")
        worker.wait_for_examples(examples + 1500)
        assert checkpoints(tmp_path) == kept
        assert summary("inspect", "--state-dir", tmp_path)["examples"] > 0
        resource.prlimit(worker.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        eventually(lambda: checkpoints(tmp_path) != kept)


def test_divergence_halts_before_it_reaches_a_checkpoint(tmp_path):
    settings = ["--state-dir", tmp_path / "state", "--textbook", "--optimizer", "sgd"]
    sound = summary("train", written(tmp_path / "sound.jsonl", lines({"label": 1, "x": 1})), *settings)
    wild = written(tmp_path / "wild.jsonl", lines(*({"label": i % 2, "x": 1e150} for i in range(20))))
    result = logitd("train", wild, *settings, "--learning-rate", 1e100)
    assert result.returncode == 1
    assert "diverged" in result.stderr
    assert summary("inspect", "--state-dir", tmp_path / "state")["fingerprint"] == sound["fingerprint"]
