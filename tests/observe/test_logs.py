import contextlib
import json
import os
import subprocess
import sys

import pytest

PRELUDE = """
import logging, warnings
from pathlib import Path
from logitd.observe import logs
logs.configure()
log = logging.getLogger("logitd.test")
"""


def piped(script):
    result = subprocess.run(
        [sys.executable, "-c", PRELUDE + script], capture_output=True, text=True, check=True
    )
    assert result.stdout == ""
    return [json.loads(line, parse_constant=pytest.fail) for line in result.stderr.splitlines()]


def on_a_terminal(script):
    screen, terminal = pytest.importorskip("pty").openpty()
    subprocess.run(
        [sys.executable, "-c", PRELUDE + script],
        stderr=terminal,
        check=True,
        env=os.environ | {"TERM": "xterm"},
    )
    os.close(terminal)
    shown = b""
    with open(screen, "rb", buffering=0) as reader, contextlib.suppress(OSError):
        while part := reader.read(4096):
            shown += part
    return shown.decode()


def test_a_pipe_gets_one_json_object_a_line():
    first, second, third = piped("""
log.info("two\\nlines %d", 2, extra={"offset": 7, "file": Path("a"), "loss": float("nan"), "level": 1})
warnings.warn("careful")
try:
    1 / 0
except ZeroDivisionError:
    log.exception("failed")
""")
    assert (
        first.items()
        >= {"level": "info", "message": "two\nlines 2", "offset": 7, "file": "a", "loss": "NaN"}.items()
    )
    assert "careful" in second["message"]
    assert "ZeroDivisionError" in third["traceback"]


def test_libraries_stay_quiet_even_when_the_root_logger_is_loud():
    script = """
logging.getLogger().setLevel(logging.DEBUG)
for name in ["kafka.conn", "numba.core", "uvicorn.error"]:
    logging.getLogger(name).warning("password")
"""
    assert piped(script) == []


def test_a_terminal_gets_readable_lines_that_cannot_steer_it():
    shown = on_a_terminal('log.warning("field \\x1b[2J is odd", extra={"offset": 7})')
    assert all(part in shown for part in ["warning: ", "field \\x1b[2J is odd", "offset=7"])


def test_a_line_clears_the_progress_bar_rather_than_joining_it():
    shown = on_a_terminal("""
from rich.console import Console
from rich.progress import Progress
with Progress(console=Console(stderr=True), auto_refresh=False) as progress:
    progress.add_task("learning")
    log.info("saved")
""")
    assert shown.rindex("learning", 0, shown.index("saved")) < shown.rindex(
        "\x1b[2K", 0, shown.index("saved")
    )
