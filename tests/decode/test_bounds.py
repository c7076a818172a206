"""The kernels run with no bounds checks. Here they are compiled with them, each time in a process of its own.

That takes minutes, so the quick tests run the same rounds and limits without them.
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from logitd.threads import usable_cpus
from tests.fuzz import PARSERS, ROUND

PROJECT = Path(__file__).parents[2]


def run(module, *arguments, **variables):
    command, variables = [sys.executable, "-m", module, *arguments], os.environ | variables
    result = subprocess.run(command, cwd=PROJECT, env=variables, capture_output=True, text=True, timeout=3600)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_a_little_fuzzing_of_every_parser():
    parsers = sorted(set(PARSERS) - {"learning", "avro", "protobuf", "kept"})  # those have tests of their own
    count = ROUND * len(parsers)
    found = run("tests.fuzz", "--no-bounds-checks", "--inputs", str(count), "--parsers", *parsers)
    assert f"{count} inputs, no crash" in found


@pytest.mark.soak
def test_ten_million_inputs():
    def fuzz_a_tenth(number):
        return run("tests.fuzz", "--inputs", "1000000", "--first-round", str(number * 1_000_000 // ROUND))

    with ThreadPoolExecutor(usable_cpus()) as pool:
        assert all("1000000 inputs, no crash" in found for found in pool.map(fuzz_a_tenth, range(10)))


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
@pytest.mark.parametrize("checks", [{}, pytest.param({"NUMBA_BOUNDSCHECK": "1"}, marks=pytest.mark.soak)])
def test_every_limit_holds_under_a_memory_cap(checks):
    """A case that took quadratic time would not end within the timeout."""
    assert "long namespace" in run("tests.decode.extremes", **checks)
