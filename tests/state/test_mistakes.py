"""A mistake shows, and a run that went wrong does not use up its data."""

import errno
import json
import re
import shlex
import signal
import subprocess

import pytest

from logitd.checkpoint.series import Checkpoints
from tests.state.streams import checkpoints, lines, saved, visits, written
from tests.support.cli import Service, command
from tests.support.programs import eventually

MISSPELLED = [
    (["--fields", "age,stie"], "site"),
    (["--cross", "site:add"], "ad"),
    (["--weight-field", "agee"], "age"),
    (["--where", "sit=a"], "site"),
    (["--text-fields", "sites"], "site"),
    (["--categorical-fields", "agge"], "age"),
]


@pytest.fixture
def file(tmp_path):
    return saved(tmp_path / "visits.jsonl", visits(3000))


@pytest.fixture
def state(tmp_path):
    return "--state-dir", tmp_path / "state"


def in_words(rows):
    return [row | {"label": "yes" if row["label"] else "no"} for row in rows]


@pytest.mark.parametrize(("flags", "meant"), MISSPELLED, ids=str)
def test_a_name_that_matches_nothing_is_named_with_the_nearest_and_refused(cli, file, state, flags, meant):
    found = {finding["kind"]: finding for finding in cli.summary("check", file, *flags)["findings"]}
    assert f"the nearest is {meant}." in found["unmatched_name"]["text"]
    result = cli.run("train", file, *state, *flags)
    assert result.code == 2
    assert f"the nearest is {meant}." in result.log
    assert cli.fingerprint(file, *state) == cli.fingerprint(file)


@pytest.mark.parametrize("flags", [["--ignore-fields", "secret"], ["--fields", "age,user_*"]], ids=str)
def test_an_ignored_field_or_a_pattern_that_matches_nothing_is_only_a_warning(cli, file, flags):
    result = cli.run("train", file, *flags)
    assert (result.code, "matches no field" in result.log) == (0, True)


def test_a_field_that_the_model_has_seen_may_be_absent_from_a_later_file(cli, file, state, tmp_path):
    cli.summary("train", file, *state)
    later = saved(tmp_path / "later.jsonl", [{"label": n % 2, "age": n} for n in range(10)])
    assert cli.summary("train", later, *state, "--fields", "age,site")["examples"] == 3010


def test_a_worker_warns_of_such_a_name_and_has_a_metric():
    with Service("demo", "--cross", "contry:device") as worker:
        worker.wait_for_log("--cross contry matches no field")
        assert worker.metric("logitd_unmatched_names", setting="cross") >= 1
        assert worker.metric("logitd_unmatched_names", setting="fields") == 0


def test_a_worker_that_skips_everything_says_so_and_saves_nothing(tmp_path):
    with Service("demo", "--where", "label=7", "--state-dir", tmp_path) as worker:
        worker.wait_for_log("messages were skipped; check --where")
        worker.stop()
    assert checkpoints(tmp_path) == []


@pytest.mark.parametrize("files", [1, 30])
@pytest.mark.parametrize(
    "wrong",
    [[], ["--positive-label", "yes"], ["--negative-label", "no"], ["--where", "site=z"]],
    ids=str,
)
def test_the_corrected_command_learns_everything_once(cli, state, tmp_path, wrong, files):
    rows = visits(3000)
    mixed = in_words(rows)
    if not wrong:
        mixed[::100] = rows[::100]
    size = len(rows) // files
    paths = [saved(tmp_path / f"{n}.jsonl", mixed[n * size :][:size]) for n in range(files)]
    assert cli.run("train", *paths, *state, *wrong).code == 1
    mended = cli.summary("train", *paths, *state, "--positive-label", "yes", "--negative-label", "no")
    assert mended == cli.summary("train", saved(tmp_path / "clean.jsonl", rows))


def test_a_bad_run_leaves_the_model_and_its_settings_as_they_were(cli, file, state, tmp_path):
    cli.summary("train", file, *state)
    more = saved(tmp_path / "more.jsonl", visits(200, seed=1))
    assert cli.run("train", more, *state, "--where", "site=z").code == 1
    assert cli.fingerprint(more, *state) == cli.fingerprint(file, more)


def test_a_skip_is_tied_to_the_content_that_it_was_given_for(cli, file, state):
    skip = "--skip", f"{file}:1-1000"
    assert cli.summary("train", file, *state, *skip)["examples"] == 2000
    result = cli.run("train", saved(file, visits(3000, seed=1)), *state, *skip, "--json")
    assert result.summary["examples"] == 5000
    assert "was given for another topic or file" in result.log


@pytest.mark.parametrize("stretch", ["other.jsonl:1-5", "{}:9000-9005"])
def test_a_skip_that_matches_nothing_is_named(cli, file, stretch):
    assert "matches no message" in cli.run("train", file, "--skip", stretch.format(file)).log


def test_a_rollback_is_made_though_the_label_guard_went_back_to_the_same_checkpoint(cli, state, tmp_path):
    good, later = (saved(tmp_path / f"{seed}.jsonl", visits(20_000, seed)) for seed in (1, 2))
    first = cli.fingerprint(good, *state, "--label-guard")
    broken = [*visits(20_000, 3), *(row | {"label": 0} for row in visits(20_000, 4))]
    guarded = cli.run(
        "train", saved(tmp_path / "b.jsonl", broken), *state, "--label-guard", "--order", "given"
    )
    assert (guarded.code, cli.summary("inspect", *state)["fingerprint"]) == (1, first)
    assert cli.fingerprint(later, *state) != first
    assert cli.fingerprint(good, *state, "--roll-back-to", 1) == first


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["demo", "--state-dir", "s3://key:secret@bucket/model"], "no credentials in it"),
        (["inspect", "--state-dir", "https://example.invalid/model"], "takes a folder, or a URL such as"),
        (["run", "--topic", "a", "--topic", "b"], "--topic is given twice"),
        (["export", "--state-dir", "state", "--output", "model.onnx"], "cannot write .onnx"),
    ],
    ids=str,
)
def test_what_would_be_taken_for_something_else_is_refused(cli, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    result = cli.run(*arguments)
    assert (result.code, list(tmp_path.iterdir())) == (2, [])
    assert cause in result.log


def test_a_volume_that_our_own_checkpoints_filled_recovers(cli, state, tmp_path, monkeypatch):
    save = Checkpoints.save

    def save_with_room_for_three(self, checkpoint):
        if len(self.stored()) >= 3:
            raise OSError(errno.ENOSPC, "No space left on device")
        return save(self, checkpoint)

    monkeypatch.setattr(Checkpoints, "save", save_with_room_for_three)
    for day in range(5):
        cli.summary("train", saved(tmp_path / "day.jsonl", visits(100, day)), *state)
    assert cli.summary("inspect", *state)["examples"] == 500
    assert len(checkpoints(state[1])) == 3


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_an_interrupted_train_fails_and_keeps_what_it_has_learned(state, number, code):
    with Service("train", "-", *state, "--json", stdin=subprocess.PIPE) as train:
        train.process.stdin.write(lines(*visits(100)))
        train.process.stdin.flush()
        train.wait_for_examples(100)
        train.process.send_signal(number)
        eventually(lambda: train.process.poll() is not None)
        assert (train.process.returncode, json.load(train.process.stdout)["examples"]) == (code, 100)
        assert "Interrupted before the end" in train.log
    assert len(checkpoints(state[1])) == 1


def test_closed_standard_streams_do_no_harm(cli, file, state):
    closing = ["sh", "-c", '"$@" <&- >&- 2>&-', "sh"]
    assert subprocess.run([*closing, *command("train", file, *state)]).returncode == 0
    assert cli.summary("inspect", *state)["fingerprint"] == cli.fingerprint(file)


def test_files_that_were_learned_apart_are_known_when_joined(cli, state, tmp_path):
    parts = [lines(*visits(50, seed)) for seed in range(3)]
    cli.summary("train", written(tmp_path / "a", parts[0]), written(tmp_path / "b", parts[1]), *state)
    assert cli.summary("train", written(tmp_path / "all", *parts), *state)["examples"] == 150


def test_a_flood_s_halt_names_its_whole_range_ready_to_paste(cli, state, tmp_path):
    file = written(
        tmp_path / "my file.jsonl",
        lines(*visits(2000)),
        b"junk\n" * 30_000,
        lines(*visits(2000, 1)),
        b"junk\n",
    )
    advice = shlex.split(re.search("--skip .*", cli.run("train", file, *state).log)[0])
    assert advice == ["--skip", f"{file}:2001-32000"]
    assert cli.summary("train", file, *state, *advice)["examples"] == 4000
