"""`logitd train`."""

import logging
import os
from contextlib import suppress

from logitd import process
from logitd.check.finding import printable_name
from logitd.check.sorting import sorted_by
from logitd.commands.remembering import remembered
from logitd.commands.working import work
from logitd.faults import Refusal, Stopped
from logitd.messages import Position
from logitd.settings.model import Settings
from logitd.sources.files.folders import files_in
from logitd.sources.files.shuffled import ShuffledSource
from logitd.sources.files.source import FileSource

log = logging.getLogger(__name__)
MOST_SHUFFLED_BYTES = 2**30  # of files, unless the user asks for it


def main(settings: Settings, files: list[str], as_json: bool) -> int:
    settings = remembered(settings)
    files = files_in(files)
    source = FileSource(settings, files)
    again = None
    if settings.passes > 1:
        if not source.can_read_again():
            raise Refusal("--passes needs files that can be read again, not a pipe")
        again = FileSource(settings, files).read(Position(), process.stop)
    if settings.shards > 1 and not source.can_read_again():
        raise Refusal("--shards needs files that can be read again, not a pipe")
    if settings.order == "shuffled" or (
        settings.order == "auto" and _needs_shuffling(settings, files, source)
    ):
        if settings.shards > 1:
            log.warning("Files that are shuffled are learned by one process, whatever --shards says")
        return work(settings, ShuffledSource(settings, files), as_json, finite=True, again=again)
    return work(settings, source, as_json, finite=True, again=again, files=files)


def _needs_shuffling(settings: Settings, files: list[str], source: FileSource) -> bool:
    found: list[str | None] = []

    def look() -> None:
        with suppress(Stopped, Refusal):  # a damaged file is refused once it has been learned up to the fault
            found.append(sorted_by(settings, files, process.stop))

    if not (source.can_read_again() and process.unless_stopped(look) and found and found[0]):
        return False
    cause = f"sorted by {printable_name(found[0])}, which would leave a model of its last part"
    if sum(map(os.path.getsize, files)) > MOST_SHUFFLED_BYTES:
        raise Refusal(
            f"the input is {cause}; set --order shuffled, which holds it all in memory, "
            "or --order given if that is the order of time"
        )
    log.warning("The input is %s, so it is shuffled. If that is the order of time, set --order given", cause)
    return True
