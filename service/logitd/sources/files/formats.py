"""Which reader a file gets."""

import codecs
from collections.abc import Iterator
from threading import Event

from logitd.faults import Refusal
from logitd.messages import Messages, syntax_of
from logitd.read_ahead import read_ahead
from logitd.settings.input import SCHEMA_FORMATS, TABLE_FORMATS, Format
from logitd.settings.model import Settings
from logitd.sources.files.folders import path_values
from logitd.sources.files.json_array import OPENING, ArrayAsLines
from logitd.sources.files.lines import ReturnsAsNewlines, line_runs
from logitd.sources.files.spark_json import with_plain_vectors
from logitd.sources.files.streams import Input, Peeked, Stream, Unreadable

SUFFIXES: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".vw": "vw",
    ".libsvm": "libsvm",
    ".svm": "libsvm",
    ".svmlight": "libsvm",
    ".avro": "avro",
}


class FileReader:
    """Reads one file from its start, as often as asked. Making it checks that the format can be read."""

    def __init__(self, settings: Settings, path: str, labelled: bool = True) -> None:
        self.input = Input(path)
        self._settings = settings
        self._labelled = labelled
        self._format = settings.format or SUFFIXES.get(self.input.suffix, "json")
        self.syntax = syntax_of(self._format)
        if self._format in SCHEMA_FORMATS:
            name = self._format.capitalize()
            raise Refusal(f"{self.input.name}: {name} is read from topics only; save it as Parquet or JSON")
        self.folder_values = (
            path_values(path) if self.syntax == "json" and self.input.size is not None else {}
        )

    def runs(self, stop: Event) -> Iterator[Messages]:
        """Its messages, with no partition or cursor yet. Unzipping and splitting get a thread of their own."""
        is_costly = self.input.is_gzipped or self._format in TABLE_FORMATS
        runs = self._runs(stop)
        return filter(None, read_ahead(runs, held=4)) if is_costly else runs

    def _runs(self, stop: Event) -> Iterator[Messages]:
        with self.input.open(stop) as stream:
            if self._format == "parquet":
                from logitd.sources.files.parquet import parquet_runs

                yield from parquet_runs(self.input, stop)
            elif self._format in ("csv", "tsv"):
                from logitd.sources.files.delimited import delimited_runs

                yield from delimited_runs(stream, self._settings, self._labelled)
            elif self._format == "json":
                yield from with_plain_vectors(line_runs(self._as_lines(stream)))
            else:
                yield from line_runs(self._as_lines(stream))

    def _as_lines(self, stream: Stream) -> Stream:
        text = Peeked(stream, lambda head: head.lstrip(codecs.BOM_UTF8 + b"[ \t\r\n"))
        if text.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise Unreadable("is UTF-16 text; save it as UTF-8")
        text.head = text.head.removeprefix(codecs.BOM_UTF8)
        if self._format == "json" and (opening := OPENING.match(text.head)):
            text.head = text.head[opening.end() :]
            return ArrayAsLines(text)
        return ReturnsAsNewlines(text) if b"\n" not in text.head and b"\r" in text.head[:-1] else text
