"""`logitd demo`."""

from logitd.commands.working import work
from logitd.settings.model import Settings
from logitd.sources.demo import DemoSource


def main(settings: Settings, files: list[str], as_json: bool) -> int:
    return work(settings, DemoSource(settings), as_json, finite=settings.examples is not None)
