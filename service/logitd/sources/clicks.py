"""A synthetic click log. Example number n depends only on the arguments and on n."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

BLOCK = 4096  # examples drawn together
ZIPF_EXPONENT = 1.1
LOGIT_SPREAD = 2.0  # the standard deviation of the true logit
TextFormat = Literal["json", "vw", "csv"]


class ClickField(NamedTuple):
    """A field of the log. Its values are drawn by Zipf's law: the first are the most common."""

    name: str
    values: Sequence[Any]  # a range is a count; anything else is categories

    @property
    def is_count(self) -> bool:
        return isinstance(self.values, range)


def _ids(name: str, count: int) -> ClickField:
    return ClickField(name, [f"{name}-{number}" for number in range(1, count + 1)])


SHOP = (
    ClickField("visits", range(200)),
    ClickField("cart_items", range(12)),
    ClickField("days_since_order", range(365)),
    ClickField("slot", range(1, 9)),
    ClickField("country", ["us", "de", "in", "br", "gb", "fr", "jp", "mx", "ca", "es", "pl", "se"]),
    ClickField("device", ["phone", "desktop", "tablet", "tv"]),
    ClickField("browser", ["chrome", "safari", "edge", "firefox", "opera"]),
    ClickField("referrer", ["search", "direct", "social", "email", "partner"]),
    ClickField("department", ["clothes", "home", "toys", "books", "garden", "sport", "food", "music"]),
    _ids("campaign", 60),
    _ids("site", 800),
    _ids("ad", 5000),
)


class ClickArrays(NamedTuple):
    """A range of examples, before they are written as text."""

    labels: NDArray[Any]  # 0 or 1
    ranks: NDArray[Any]  # [field, example]: the index into the field's values
    probabilities: NDArray[Any]  # the true ones, which no model can beat


@dataclass(frozen=True, eq=False)
class ClickLog:
    """Generates examples from a known logistic model, whose weights drift."""

    seed: int = 0
    fields: Sequence[ClickField] = SHOP
    base_rate: float = 0.2
    drift_period: int | None = 4_000_000  # examples in which every effect swings through one full cycle
    redraw_at: int | None = None  # from this example on, every third field has new effects

    def sample(self, start: int, stop: int) -> ClickArrays:
        """Examples `start` up to `stop`."""
        first = start // BLOCK
        blocks = [self._block(number) for number in range(first, max(first, (stop - 1) // BLOCK) + 1)]
        wanted = slice(start - first * BLOCK, stop - first * BLOCK)
        return ClickArrays(
            *(np.concatenate(parts, axis=-1)[..., wanted] for parts in zip(*blocks, strict=True))
        )

    def lines(self, start: int, stop: int, format: TextFormat = "json") -> bytes:
        """Examples `start` up to `stop` as lines of text. CSV has the label first, and no header."""
        labels, ranks, _ = self.sample(start, stop)
        cells = [texts[chosen] for texts, chosen in zip(self._texts(format), [labels, *ranks], strict=True)]
        padded = np.hstack([cell.view(np.uint8).reshape(len(cell), cell.itemsize) for cell in cells])
        return padded.tobytes().translate(None, b"\0")

    def _block(self, number: int) -> ClickArrays:
        random = np.random.default_rng([self.seed, 1, number])
        ranks = self._draw_ranks(random)
        logits = self._intercept + self._logits(ranks, number * BLOCK + np.arange(BLOCK))
        probabilities = 1 / (1 + np.exp(-logits))
        return ClickArrays((random.random(BLOCK) < probabilities).astype(np.int64), ranks, probabilities)

    def _draw_ranks(self, random: np.random.Generator) -> NDArray[Any]:
        sizes = np.array([[len(field.values)] for field in self.fields])
        power = 1 - ZIPF_EXPONENT
        shares = random.random((len(sizes), BLOCK))
        ranks = (1 + shares * ((sizes + 1.0) ** power - 1)) ** (1 / power) - 1
        return np.asarray(np.minimum(ranks.astype(np.int64), sizes - 1))

    def _logits(self, ranks: NDArray[Any], numbers: NDArray[Any]) -> NDArray[Any]:
        redrawn = (numbers >= (np.inf if self.redraw_at is None else self.redraw_at)).astype(np.int64)
        pairs = np.zeros((len(numbers), 2))
        for index, effects in enumerate(self._effects):
            pairs += effects[ranks[index], redrawn if index % 3 == 0 else 0]
        angles = 2 * np.pi * numbers / (self.drift_period or np.inf)
        return np.asarray(pairs[:, 0] * np.cos(angles) + pairs[:, 1] * np.sin(angles))

    @functools.cached_property
    def _effects(self) -> list[NDArray[Any]]:
        """By field: [value, before or after the redraw, the two effects between which drift turns]."""
        random = np.random.default_rng([self.seed, 0])
        tables = []
        for field, ranks in zip(self.fields, self._draw_ranks(random), strict=True):
            size = len(field.values)
            if field.is_count:
                table = np.log1p(np.arange(size))[:, None, None] * random.normal(size=(2, 2))
            else:
                table = random.normal(size=(size, 2, 2))
            scale = LOGIT_SPREAD / np.sqrt(len(self.fields)) / table[ranks].std(axis=0).clip(1e-9)
            tables.append(((table - table[ranks].mean(axis=0)) * scale).astype(np.float32))
        return tables

    @functools.cached_property
    def _intercept(self) -> float:
        logits = self._logits(self._draw_ranks(np.random.default_rng([self.seed, 2])), np.full(BLOCK, -1))
        candidates = np.linspace(-20, 20, 161)
        rates = (1 / (1 + np.exp(-candidates[:, None] - logits))).mean(axis=1)
        return float(np.interp(self.base_rate, rates, candidates))

    @functools.cached_property
    def _texts(self) -> Any:
        return functools.cache(functools.partial(_texts, self.fields))


def _texts(fields: Sequence[ClickField], format: TextFormat) -> list[NDArray[Any]]:
    """For the label and each field, the piece of a line that each of its values makes."""
    labels, count, category, comma, ending = {
        "json": (['{"label":0,"features":{', '{"label":1,"features":{'], '"{}":{}', '"{}":"{}"', ",", "}}\n"),
        "vw": (["-1 | ", "1 | "], "{}:{}", "{}={}", " ", "\n"),
        "csv": (["0,", "1,"], "{1}", "{1}", ",", "\n"),
    }[format]
    texts = [np.array(labels, "S")]
    for field in fields:
        piece = count if field.is_count else category
        after = ending if field is fields[-1] else comma
        texts.append(np.array([piece.format(field.name, value) + after for value in field.values], "S"))
    return texts
