"""Finding the outside programs that some tests need."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest


def missing(advice):
    """Skip the test on a developer's machine; in CI nothing may be skipped."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(advice)


def require(program, package=None):
    return shutil.which(program) or missing(f"{program} is not on PATH: install {package or program}")


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@contextmanager
def running(*command, **options):
    """A server, which is killed when the block ends."""
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def eventually(condition, seconds=90, pause=0.05):
    """The first true result of `condition`. The deadline only ends a hang: it is no measure of speed."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s: {condition}"
        time.sleep(pause)
    return result
