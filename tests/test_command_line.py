"""Settings, and how a wrong one is answered."""

import os
import pty
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

from logitd.faults import Refusal
from logitd.settings.model import Settings, load
from tests.state.streams import clicks, written
from tests.support.cli import command, logitd
from tests.support.programs import eventually


def test_a_flag_wins_over_a_variable_and_a_variable_over_the_file(tmp_path, monkeypatch):
    config = tmp_path / "logitd.toml"
    config.write_text('\ufeffl1 = 1\nl2 = 1\nLearning-Rate = 1\nfields = ["a", "b"]\n')
    monkeypatch.setenv("LOGITD_L1", "2")
    monkeypatch.setenv("LOGITD_L2", "2")
    monkeypatch.setenv("LOGITD_IGNORE_FIELDS", "c, d")
    settings = load({"l1": "3"}, config)
    assert (settings.l1, settings.l2, settings.learning_rate) == (3, 2, 1)
    assert (settings.fields, settings.ignore_fields) == (("a", "b"), ("c", "d"))


def test_an_unknown_key_in_the_file_is_named_with_the_nearest_setting(tmp_path):
    with pytest.raises(Refusal, match="optimiser is not a setting; did you mean optimizer"):
        load({}, written(tmp_path / "logitd.toml", b'optimiser = "sgd"'))


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["demo", "--optimizer", "lbfgs"], "--optimizer"),
        (["demo", "--learning-rate", "nan"], "--learning-rate"),
        (["demo", "--l1", "-1"], "--l1"),
        (["demo", "--checkpoint-interval", "0"], "--checkpoint-interval"),
        (["demo", "--cross", "a"], "--cross"),
        (["demo", "--lerning-rate", "1"], "--lerning-rate"),
        (["demo", "--config", "absent.toml"], "--config"),
        (["demo", "--state-dir", os.devnull], "--state-dir"),
        (["run", "--topic", "t", "--state-dir", "d"], "--bootstrap-servers"),
        (["train", "absent.jsonl"], "absent.jsonl"),
        (["train", "-", "--passes", "2"], "--passes"),
    ],
    ids=str,
)
def test_a_wrong_setting_gets_one_line_that_names_it(arguments, named):
    result = logitd(*arguments, stdin=subprocess.DEVNULL)
    assert result.returncode == 2
    (line,) = result.stderr.splitlines()
    assert named in line


def test_http_is_on_loopback_by_default_and_every_setting_is_described():
    assert Settings().host == "127.0.0.1"
    assert all(field.description for field in Settings.model_fields.values())


def test_help_loads_no_compiler():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *command("run", "--help")[1:]], capture_output=True
    )
    assert result.stdout.index(b"--topic") < result.stdout.index(b"--beta2")
    assert b"numba" not in result.stderr


def test_train_shows_a_progress_bar_on_a_terminal(tmp_path):
    screen, terminal = pty.openpty()
    file = written(tmp_path / "clicks.jsonl", clicks(2000))
    subprocess.run(command("train", file), stderr=terminal, check=True, env={**os.environ, "TERM": "xterm"})
    assert "━" in os.read(screen, 2**16).decode()


def test_a_stop_during_the_first_compile_is_a_clean_exit(tmp_path):
    log = tmp_path / "log"
    with log.open("w") as errors:
        cold = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
        process = subprocess.Popen(command("demo", "--port", 0), stderr=errors, env=cold)
    eventually(lambda: "Compiling" in log.read_text())
    process.terminate()
    assert process.wait(60) == 0


def test_a_built_wheel_holds_every_file_of_the_source(tmp_path):
    root = Path(__file__).parents[1]
    (wheel,) = WheelBuilder(str(root)).build(directory=str(tmp_path), versions=["standard"])
    source = (path for path in (root / "service").rglob("*.*") if "__pycache__" not in path.parts)
    assert {str(path.relative_to(root / "service")) for path in source} <= set(
        zipfile.ZipFile(wheel).namelist()
    )
