"""`logitd evaluate`."""

import json
import logging
import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from typing import Any

from logitd import process
from logitd.check.sampling import stop_when_unreadable
from logitd.checkpoint.contents import Ledger
from logitd.checkpoint.models import Loaded, load_model, ready_to_predict
from logitd.checkpoint.series import checkpoints_at
from logitd.checkpoint.settings import inherited
from logitd.decode.batches import Batch, decode_ahead
from logitd.decode.decoder import Decoder
from logitd.faults import Refusal
from logitd.messages import Messages, Position
from logitd.run.evaluation import Evaluation
from logitd.run.name_watch import NameWatch
from logitd.run.skipper import Skipper
from logitd.settings.model import Settings
from logitd.settings.times import parse_time
from logitd.sources.files.source import FileSource
from logitd.sources.protocol import Item, Source
from logitd.sources.skips import without_times

log = logging.getLogger(__name__)


def main(settings: Settings, files: list[str], as_json: bool) -> int:
    if not files and not settings.topic:
        raise Refusal("name a FILE, or a topic with --bootstrap-servers HOST:PORT and --topic NAME")
    if files and settings.until:
        raise Refusal(
            "--until is for a topic, whose records have times; to choose rows of a file, use --where"
        )
    model, header, _ = _load(settings, settings.state_dir, settings.model)
    rival = None
    if settings.against or settings.against_model:
        name = (settings.against_model or "latest").lower()
        rival = _load(settings, settings.against or settings.state_dir, name).model
    reading = inherited(settings, header, joins=not files)
    with ExitStack() as stack:
        source = stack.enter_context(closing(_source(reading, files)))
        decoder = Decoder(reading, reading.textbook, join_on=source.join_on)
        names = NameWatch(reading, decoder, header, model.names.field_names)
        evaluation = Evaluation(reading, model, rival, source.join_on)
        stop = process.stop if files else stack.enter_context(stop_when_unreadable(source))
        items = Skipper(settings.skip, Ledger(), source.kind).applied(source.read(Position(), stop))
        for batch in decode_ahead(_until(settings.until, items), decoder):
            if isinstance(batch, Batch):
                evaluation.take(batch)
    if (mistakes := names.mistakes()) and decoder.field_paths():
        raise Refusal(names.describe(mistakes[0]))
    _print(evaluation.result(), as_json)
    return 0


def _load(settings: Settings, state_dir: Any, name: str) -> Loaded:
    loaded = load_model(checkpoints_at(state_dir), name)
    model = ready_to_predict(loaded.model, settings.given("negative_rate"))
    if model.settings.negative_rate < 1:
        log.info(
            "The probabilities are for full traffic. If these examples are downsampled too, set --negative-rate 1"
        )
    return loaded._replace(model=model)


def _source(settings: Settings, files: list[str]) -> Source:
    if files:
        return FileSource(settings, files)
    from logitd.sources.kafka.source import KafkaSource

    return KafkaSource.read_only(settings)


def _until(end: str | None, items: Iterable[Item]) -> Iterator[Item]:
    """Records come in time order, so reading ends with the first run that lies wholly after the end."""
    seconds = parse_time(end).timestamp() if end else math.inf
    for item in items:
        if isinstance(item, Messages) and item.stamps is not None and len(item.offsets):
            if item.stamps[0].min() >= 1000 * seconds:
                return
            item = without_times(item, seconds, math.inf)
        yield item


def _print(result: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(result))
    else:
        from logitd.commands.evaluation_display import show

        show(result)
