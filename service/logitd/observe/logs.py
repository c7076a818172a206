"""Logs on standard error: readable on a terminal, and one JSON object a line anywhere else."""

import json
import logging
import sys
from datetime import UTC, datetime
from typing import Any

# kafka-python logs passwords at DEBUG, and an error for each retry that we already report in our own words.
_LIBRARY_LEVELS = {"kafka": logging.CRITICAL, "numba": logging.ERROR, "uvicorn": logging.ERROR}
_NOT_EXTRA = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_COLOURS = {"WARNING": "33", "ERROR": "31", "CRITICAL": "31"}
_CONTROL_CHARACTERS = {code: f"\\x{code:02x}" for code in [*range(32), *range(127, 160)]}


def configure() -> None:
    """Send all logs and warnings to standard error, and quieten the libraries."""
    handler = _StderrHandler()
    handler.setFormatter(_TerminalFormatter() if sys.stderr.isatty() else _JsonFormatter())
    send_to(handler)


def send_to(handler: logging.Handler) -> None:
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("logitd").setLevel(logging.INFO)
    for library, level in _LIBRARY_LEVELS.items():
        logging.getLogger(library).setLevel(level)


class _StderrHandler(logging.StreamHandler):  # type: ignore[type-arg]
    def emit(self, record: logging.LogRecord) -> None:
        self.stream = sys.stderr  # a Rich progress bar swaps it for one that prints above the bar
        super().emit(record)


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        extra = {name: value for name, value in _extra(record).items() if name not in line}
        # The round trip turns NaN and Infinity, which are not JSON, into text.
        return json.dumps(line | json.loads(json.dumps(extra, default=str), parse_constant=str))


class _TerminalFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = "".join(f" {name}={value}" for name, value in _extra(record).items())
        colour = _COLOURS.get(record.levelname)
        level = _paint(f"{record.levelname.lower()}: ", colour) if colour else ""
        clock = _paint(self.formatTime(record, "%H:%M:%S"), "2")
        line = (
            f"{clock} {level}{_escape_controls(record.getMessage())}{_paint(_escape_controls(fields), '2')}"
        )
        return f"{line}\n{self.formatException(record.exc_info)}" if record.exc_info else line


def _extra(record: logging.LogRecord) -> dict[str, Any]:
    return {name: value for name, value in vars(record).items() if name not in _NOT_EXTRA and name[0] != "_"}


def _escape_controls(text: str) -> str:
    """A field path comes from a message, and must not steer the terminal."""
    return text.translate(_CONTROL_CHARACTERS)


def _paint(text: str, style: str) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if text else ""
