"""Running the commands of a page of the manual."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cli import command

DOCS = Path(__file__).parents[2] / "docs"
FRACTION = r"[-+]?\d+\.\d+"
END_OF_BLOCK = "-- end of block --"


def run_blocks(blocks, folder):
    """What each block printed. One shell runs them all, and stops at the first command that fails."""
    (folder / "logitd").write_text(f'#!/bin/sh\nexec {shlex.join(command())} "$@"\n')
    (folder / "logitd").chmod(0o700)
    script = "trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n" + f"echo '{END_OF_BLOCK}'\n".join(blocks)
    path = os.pathsep.join([str(folder), str(Path(sys.executable).parent), os.environ["PATH"]])
    result = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=folder,
        env=os.environ | {"PATH": path, "COLUMNS": "100", "no_proxy": "localhost"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.split(END_OF_BLOCK)


def shape(text):
    """Less what may differ between machines: digits, the checkpoint's number, and drawings."""
    return re.sub(r'(?<="checkpoint":)\d+|[\s─■▁-█]', "", re.sub(FRACTION, "#", text))


def assert_prints_what_it_shows(page, folder):
    steps = re.findall(r"```sh\n([^`]*)```(?:(?:(?!```).)*```text\n([^`]*)```)?", page, re.DOTALL)
    assert len(steps) == page.count("```sh")
    assert sum(bool(shown) for _, shown in steps) == page.count("```text") > 0
    for (_, shown), printed in zip(steps, run_blocks([block for block, _ in steps], folder), strict=True):
        assert shape(printed).endswith(shape(shown))
        numbers = [float(number) for number in re.findall(FRACTION, shown)]
        found = [float(number) for number in re.findall(FRACTION, printed)]
        assert found[len(found) - len(numbers) :] == pytest.approx(numbers, abs=0.02)
