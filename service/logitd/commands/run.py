"""`logitd run`."""

from logitd.commands.remembering import remembered
from logitd.commands.working import work
from logitd.faults import Refusal
from logitd.settings.model import Settings, flag
from logitd.sources.kafka.source import KafkaSource


def main(settings: Settings, files: list[str], as_json: bool) -> int:
    settings = remembered(settings, joins=True)
    for name in ("bootstrap_servers", "topic", "state_dir"):
        if not getattr(settings, name):
            raise Refusal(f"{flag(name)} is needed")
    return work(settings, KafkaSource(settings), as_json, finite=settings.stop_at_end)
