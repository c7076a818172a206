"""The kernels run with no bounds checks. Here they are compiled with them, each time in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.fuzz import PARSERS, ROUND

PROJECT = Path(__file__).parents[2]


def bounds_checked(module, *arguments):
    command, variables = [sys.executable, "-m", module, *arguments], {**os.environ, "NUMBA_BOUNDSCHECK": "1"}
    result = subprocess.run(command, cwd=PROJECT, env=variables, capture_output=True, text=True, timeout=3600)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_a_little_fuzzing_of_every_parser():
    """The learning kernels take minutes to compile with bounds checks, so only the soak test fuzzes them."""
    parsers = sorted(set(PARSERS) - {"learning"})
    count = ROUND * len(parsers)
    assert f"{count} inputs, no crash" in bounds_checked(
        "tests.fuzz", "--inputs", str(count), "--parsers", *parsers
    )


@pytest.mark.soak
def test_ten_million_inputs():
    assert "10000000 inputs, no crash" in bounds_checked("tests.fuzz")


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
def test_every_limit_holds_under_a_memory_cap():
    """A case that took quadratic time would not end within the timeout."""
    assert "long namespace" in bounds_checked("tests.decode.extremes")
