"""Running a `logitd` command in a fork of a process that has loaded the kernels, which saves seconds."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from logitd import cli

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.support.preloaded"])


def run(arguments, input):
    """As `subprocess.run` would, with its output captured as text."""
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        reader, writer = _FORKS.Pipe(duplex=False)
        process = _FORKS.Process(
            target=_main, args=(arguments, dict(os.environ), reader, outputs), daemon=True
        )
        process.start()
        reader.close()
        with writer, suppress(BrokenPipeError), open(writer.fileno(), "w", closefd=False) as stdin:
            stdin.write(input)
        process.join(300)
        process.kill()
        process.join()
        return subprocess.CompletedProcess(
            arguments, process.exitcode, *(path.read_text() for path in outputs)
        )


def _main(arguments, environment, stdin, outputs):
    os.environ.clear()
    os.environ.update(environment)
    os.dup2(stdin.fileno(), 0)
    for number, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), number)
    sys.stdin = os.fdopen(0)
    sys.argv = ["logitd", *arguments]
    cli.main()
