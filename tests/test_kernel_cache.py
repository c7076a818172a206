"""When a kernel is compiled, and when it is loaded. Each start is a process of its own, on a copy of the source."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import logitd
from logitd.compiled import bundle

CALLEE = """
from logitd.compiled.jit import inline

@inline
def factor():
    return 2
"""
CALLER = """
from logitd.callee import factor
from logitd.compiled.jit import kernel

@kernel
def scaled(number):
    return factor() * number

@kernel
def first(numbers):
    return numbers[0]
"""
PROGRAM = """
from logitd.caller import scaled

print(scaled(10), "compiled" if scaled.stats.cache_misses else "loaded")
"""
PINNED = """
import numpy as np
from logitd.compiled.jit import pinned
from logitd.caller import first

first = pinned(first)
print(first(np.arange(3, 9)), first(np.arange(4, 9)))
try:
    first(np.arange(9)[::2])
except TypeError as error:
    print(error)
"""


@pytest.fixture
def start(tmp_path):
    """Starts the program, and gives a function that waits for what it prints."""
    shutil.copytree(Path(logitd.__file__).parent / "compiled", tmp_path / "logitd" / "compiled")
    for name, text in {"__init__": "", "callee": CALLEE, "caller": CALLER}.items():
        (tmp_path / "logitd" / f"{name}.py").write_text(text)

    def start(cache="cache", program=PROGRAM, **more):
        variables = os.environ | {"NUMBA_CACHE_DIR": cache, "PYTHONDONTWRITEBYTECODE": "1"} | more
        words = [sys.executable, "-c", program]
        process = subprocess.Popen(words, cwd=tmp_path, env=variables, stdout=subprocess.PIPE, text=True)
        return lambda: process.communicate()[0].strip()

    return start


def test_one_process_compiles_for_all_until_a_callee_changes_or_the_file_is_cut(start, tmp_path):
    assert sorted(wait() for wait in [start(), start()]) == ["20 compiled", "20 loaded"]
    (file,) = tmp_path.rglob(f"*{bundle.SUFFIX}")
    os.truncate(file, 1000)
    assert start()() == "20 compiled"
    (tmp_path / "logitd" / "callee.py").write_text(CALLEE.replace("2", "3"))
    assert start()() == "30 compiled"


def test_it_needs_no_folder_that_it_can_write(start):
    assert start(cache="/dev/null/cache")() == "20 compiled"


def test_with_bounds_checks_a_pinned_kernel_refuses_other_types_than_those_of_its_first_call(start):
    printed = start(program=PINNED, NUMBA_BOUNDSCHECK="1")()
    assert printed.splitlines() == ["3 4", "first is pinned to other types"]


def test_a_bundle_is_used_only_by_a_cpu_that_has_its_instructions(tmp_path, monkeypatch):
    monkeypatch.setattr(bundle, "ROOT", tmp_path)
    ours = bundle.folder_for(bundle.common_features())
    for folder in ours, bundle.folder_for([*bundle.common_features(), "unheard-of"]):
        folder.mkdir()
    assert bundle.folders.__wrapped__() == [ours]
