"""`logitd train`."""

from pathlib import Path

from logitd import process
from logitd.commands.working import work
from logitd.faults import Refusal
from logitd.messages import Position
from logitd.settings.model import Settings
from logitd.sources.files.source import FileSource


def main(settings: Settings, files: list[str], as_json: bool) -> int:
    source = FileSource(settings, files)
    again = None
    if settings.passes > 1:
        if not all(Path(file).is_file() for file in files):
            raise Refusal("--passes needs files that can be read again, not a pipe")
        again = FileSource(settings, files).read(Position(), process.stop)
    return work(settings, source, as_json, finite=True, again=again)
