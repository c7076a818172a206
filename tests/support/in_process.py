"""Running a `logitd` command in the test's own process, which saves the second that a start takes."""

import json
import logging
from typing import NamedTuple
from unittest import mock

from logitd import cli, process


class Result(NamedTuple):
    code: int
    output: str
    log: str  # with any refusal

    @property
    def summary(self):
        return json.loads(self.output)


class Commands:
    def __init__(self, capfd, caplog):
        self._capfd, self._caplog = capfd, caplog
        caplog.set_level(logging.INFO, "logitd")

    def run(self, *arguments):
        self._caplog.clear()
        with (
            mock.patch("sys.argv", ["logitd", *map(str, arguments)]),
            mock.patch.object(process, "prepare"),
            mock.patch.object(process, "leave") as leave,
        ):
            cli.main()
        output, errors = self._capfd.readouterr()
        return Result(leave.call_args.args[0], output, "\n".join([*self._caplog.messages, errors]))

    def summary(self, *arguments):
        result = self.run(*arguments, "--json")
        assert result.code == 0, result.log
        return result.summary

    def fingerprint(self, *arguments):
        return self.summary("train", *arguments)["fingerprint"]

    def predictions(self, *arguments):
        result = self.run("predict", *arguments)
        assert result.code == 0, result.log
        return [float(line) for line in result.output.splitlines()]
