"""`logitd demo`."""

from logitd.commands.remembering import remembered
from logitd.commands.working import work
from logitd.settings.model import Settings
from logitd.sources.demo import DemoSource


def main(settings: Settings, files: list[str], as_json: bool) -> int:
    settings = remembered(settings)
    return work(settings, DemoSource(settings), as_json, finite=settings.examples is not None)
