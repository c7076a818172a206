"""Running the `logitd` command as a user does."""

import json
import re
import signal
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.support import forked
from tests.support.programs import eventually, free_port


def command(*arguments):
    return [sys.executable, "-m", "logitd", *map(str, arguments)]


def logitd(*arguments, **options):
    if options.keys() <= {"input"}:
        return forked.run(list(map(str, arguments)), options.get("input", ""))
    return subprocess.run(command(*arguments), capture_output=True, text=True, timeout=300, **options)


def summary(*arguments, **options):
    """What a command that must succeed prints with --json."""
    result = logitd(*arguments, "--json", **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


class Service:
    """A long-running `logitd` command with an HTTP port, killed when its `with` block ends."""

    def __init__(self, *arguments, **options):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log")
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                command(*arguments, "--port", self.port), stdout=subprocess.PIPE, stderr=log, **options
            )

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.process.kill()
        self.process.communicate()
        if failure:
            print(self.log)
        self._folder.cleanup()

    @property
    def log(self):
        return self._log.read_text()

    def get(self, path):
        """The status and body; status 0 while nothing listens."""
        try:
            with urllib.request.urlopen(self.url + path, timeout=30) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            assert self.process.poll() is None, self.log
            return 0, ""

    def metric(self, name, **labels):
        """The sum of the samples that have these labels, or None if there are none."""
        values = [
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None

    def wait_for_examples(self, count):
        eventually(lambda: (self.metric("logitd_examples_total") or 0) >= count)

    def wait_for_log(self, pattern):
        return eventually(lambda: re.search(pattern, self.log))

    def stop(self, number=signal.SIGTERM, exits=0):
        """Stop it gracefully; the summary, if it was started with --json."""
        self.process.send_signal(number)
        output, _ = self.process.communicate(timeout=60)
        assert self.process.returncode == exits, self.log
        return json.loads(output) if output.startswith(b"{") else None
