"""An export's test vectors: made-up messages of the model's own features, with what `predict` answers."""

from datetime import UTC, datetime
from random import Random
from typing import Any

import numpy as np
import orjson

from logitd.compiled.jit import Array
from logitd.decode.batches import batches
from logitd.decode.decoder import Decoder
from logitd.decode.examples import Examples
from logitd.features.cells import EARLIEST, LATEST, Cut, start_of
from logitd.features.index import Kind
from logitd.features.names import Cell, Parts
from logitd.messages import run_of_texts
from logitd.model.effects import Effects, NumericFeature
from logitd.model.model import Model
from logitd.model.scorer import Scorer
from logitd.outcomes import Outcome

MESSAGES = 40
FEATURES = 16  # of each kind in a message, at most
EARLY_FEATURES = 200  # half of them are drawn from the first so many, which are the most common
LONGEST_NAME = 200  # characters


def scored_messages(model: Model, effects: Effects) -> list[dict[str, Any]]:
    """The same model always gives the same ones."""
    random = Random(0)
    columns = {kind: effects.weighted(kind) for kind in (Kind.CATEGORY, Kind.DERIVED)}
    numerics = np.arange(1, len(model.lookup.numerics))
    messages = [_wrapped(model, {})]
    for _ in range(MESSAGES - 1):
        features: dict[str, Any] = {}
        for name, _ in effects.categories(_some(random, columns[Kind.CATEGORY])):
            features |= {part[0]: _category(random, part) for part in _short(name)}
        for number in effects.numbers(_some(random, numerics)):
            features |= {
                part[0]: part[1] if part[1:] else _number(random, number) for part in _short(number.name)
            }
        for derived in filter(None, effects.derived(_some(random, columns[Kind.DERIVED])[:2])):
            features |= {
                part[0]: _in_cell(cell)
                for part, cell in zip(_short(derived.name), derived.cells, strict=False)
            }
        messages.append(_wrapped(model, features))
    return _scored(model, messages)


def _some(random: Random, places: Array) -> Array:
    ends = [min(len(places), EARLY_FEATURES), len(places)] * (FEATURES // 2) if len(places) else []
    return places.take(np.array([random.randrange(end) for end in ends], int))


def _short(name: Parts) -> Parts:
    return name if all(len(piece) <= LONGEST_NAME for part in name for piece in part) else []


def _category(random: Random, part: list[str]) -> Any:
    """By itself, as a tag, or as a word."""
    value = part[1]
    return random.choice(
        [value, value, value, [value, "unseen", value], f"{value.upper()}, {value} and more"]
    )


def _number(random: Random, number: NumericFeature) -> Any:
    """Mostly a usual value, and sometimes one that takes another path."""
    spread = 1 / number.gain if number.gain > 1e-100 else 1.0
    usual = float(f"{number.center + spread * random.gauss(0, 1):.12g}")
    if EARLIEST < usual < LATEST and random.random() < 0.5:
        return datetime.fromtimestamp(usual, UTC).isoformat()
    unusual = [0, None, True, str(round(usual)), round(usual) % 2**53, number.center + 10 * spread]
    return random.choice(unusual) if random.random() < 0.3 else usual


def _in_cell(cell: Cell) -> float | str:
    if isinstance(cell.value, str):
        return cell.value
    return start_of(cell.cut, cell.level, cell.value) * (1.5 if cell.cut == Cut.OCTAVE else 1)


def _wrapped(model: Model, features: dict[str, Any]) -> dict[str, Any]:
    settings = model.settings
    message = features if "features" in settings.ignore_fields else {"features": features}
    for key in reversed(settings.root.split(".") if settings.root else []):
        message = {key: message}
    return message


def _scored(model: Model, messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    decoder = Decoder.for_predicting(model.settings)
    scorer = Scorer()
    outcomes: list[int] = []
    probabilities: list[float] = []
    for batch in batches(decoder, run_of_texts(list(map(orjson.dumps, messages))), Examples):
        outcomes += batch.outcomes.tolist()
        probabilities += scorer.probabilities(model, batch.examples).tolist()
    valid = (
        message for message, outcome in zip(messages, outcomes, strict=True) if outcome == Outcome.EXAMPLE
    )
    return [
        {"message": message, "probability": probability}
        for message, probability in zip(valid, probabilities, strict=True)
        if not np.isnan(probability)
    ]
