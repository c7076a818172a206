"""--segment-by: the quality of predictions for each common value of a field."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from logitd.compiled.jit import Array
from logitd.decode.batches import Batch, batches
from logitd.decode.decoder import Decoder
from logitd.decode.examples import Examples
from logitd.decode.keys import NO_KEY
from logitd.evaluate.quality import Quality, Scores
from logitd.messages import Messages
from logitd.settings.fields import FieldSettings

MOST_VALUES, LEAST_SHARE, FEWEST_EXAMPLES = 20, 0.01, 20  # for a value to be a segment of its own
MISSING, OTHER = "(missing)", "(other)"
LONGEST_VALUE = 64  # bytes that are shown
RECENT = 100_000  # scores that a worker keeps for each field
_MOST_NAMES, _KEPT_NAMES = 20_000, 1000
_SCORE = np.dtype([("value", "u8"), ("logit", "f8"), ("label", "f4"), ("weight", "f8")])


class Segment(NamedTuple):
    field: str
    value: str
    examples: int
    quality: Quality


class SegmentScores(NamedTuple):
    """Scores, each with the key of its value in one field."""

    field: str
    scores: Array
    names: dict[int, str]

    def segments(self) -> list[Segment]:
        """The common values, the commonest first; then the rest, and the examples without the field."""
        values = self.scores["value"]
        keys, counts = np.unique(values[values != NO_KEY], return_counts=True)
        common = [
            int(keys[place])
            for place in np.argsort(-counts, kind="stable")[:MOST_VALUES]
            if counts[place] >= max(FEWEST_EXAMPLES, LEAST_SHARE * len(values))
            and int(keys[place]) in self.names
        ]
        chosen = {self.names[key]: key for key in common if self.names[key] not in (MISSING, OTHER)}
        masks = {name: values == np.uint64(key) for name, key in chosen.items()}
        masks[OTHER] = ~np.isin(values, np.array([0, *chosen.values()], np.uint64))
        masks[MISSING] = values == NO_KEY
        parts = {name: self.scores[mask] for name, mask in masks.items()}
        return [
            Segment(
                self.field, name, len(part), Quality(Scores(part["logit"], part["label"], part["weight"]))
            )
            for name, part in parts.items()
            if len(part)
        ]


class _WholeMessage(FieldSettings):
    """So that a field is found both in `features` and beside it."""

    @property
    def has_features_key(self) -> bool:
        return False


class SegmentField:
    """Reads one field of each example as a category, whether or not it is learned. Of a list, the first counts."""

    def __init__(self, field: str, settings: FieldSettings) -> None:
        self.field = field
        paths = (settings.path_of(field), settings.path_of(f"features.{field}"))
        self._decoder = Decoder(
            _WholeMessage.model_validate({"label_field": "\0", "fields": paths, "categorical_fields": paths}),
            textbook=True,
            labelled=False,
        )
        self._decoded = Examples()
        self._counts: Counter[int] = Counter()
        self.names: dict[int, str] = {}

    def scores(self, messages: Messages, scores: Scores) -> Array:
        """The score of each of these messages, with its value's key."""
        found = np.zeros(len(scores.logits), _SCORE)
        found["logit"], found["label"], found["weight"] = scores
        for part in batches(self._decoder, messages, lambda: self._decoded):
            stops = part.examples.heads["categories_stop"][: part.examples.size + 1]
            has_value = stops[1:] > stops[:-1]
            entries = stops[:-1][has_value]
            keys = part.examples.decoded["categories"]["keys"][entries]
            found["value"][part.example_indices[has_value]] = keys
            self._name(keys, entries)
        return found

    def _name(self, keys: Array, entries: Array) -> None:
        if len(self.names) > _MOST_NAMES:
            self._counts = Counter(dict(self._counts.most_common(_KEPT_NAMES)))
            self.names = {key: self.names[key] for key in self._counts}
        distinct, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
        decoded = self._decoded.decoded
        text = decoded["text"]
        spans = decoded["categories"]["names"][entries[firsts]][["start", "stop"]].tolist()
        for key, count, (start, stop) in zip(distinct.tolist(), counts.tolist(), spans, strict=True):
            self._counts[key] += count
            if key not in self.names:
                self.names[key] = (
                    text[start : min(stop, start + LONGEST_VALUE)].tobytes().decode(errors="replace")
                )


class RecentSegments:
    """A worker's last RECENT scores for one field."""

    def __init__(self, field: str, settings: FieldSettings) -> None:
        self._field = SegmentField(field, settings)
        self._ring = np.zeros(RECENT, _SCORE)
        self._count = 0
        self._dice = np.random.default_rng(0)

    def take(self, batch: Batch, scores: Scores, periods: tuple[float, float]) -> None:
        """Of each label, one score in its period is kept, and stands for the others."""
        period = np.array(periods)[scores.labels.astype(int)]
        (kept,) = (self._dice.random(len(period)) * period < 1).nonzero()
        chosen = Scores(scores.logits[kept], scores.labels[kept], (scores.weights * period)[kept])
        found = self._field.scores(batch.example_messages(kept), chosen)
        self._ring[(self._count + np.arange(len(found))) % RECENT] = found
        self._count += len(found)

    def scores(self) -> SegmentScores:
        return SegmentScores(self._field.field, self._ring[: self._count].copy(), dict(self._field.names))
