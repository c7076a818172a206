"""What the decoder makes of messages, as plain Python values."""

import functools
import itertools
import json
from typing import NamedTuple

from logitd.decode.batches import batches
from logitd.decode.decoder import Decoder
from logitd.decode.examples import Examples
from logitd.messages import run_of_texts
from logitd.outcomes import Outcome
from logitd.settings.fields import FieldSettings

MISSING = "missing"  # as the value of a vector's coordinate, in place of NaN
REASONS = [outcome.reason for outcome in Outcome]


class Reading(NamedTuple):
    """A feature is (name, value). A name is (field, category), or a pair of those; a number's category is None."""

    outcome: str
    label: float = 0.0
    weight: float = 0.0
    features: tuple = ()


class Reader:
    """Keeps its field memo from call to call, and checks that names and keys go one to one."""

    def __init__(self, syntax="json", textbook=False, labelled=True, **settings):
        self.syntax, self.settings = syntax, FieldSettings(**settings)
        self.decoder = Decoder(self.settings, textbook, labelled)
        self.examples = Examples()
        self._keys, self._names = {}, {}

    def batches(self, texts):
        return batches(self.decoder, run_of_texts(texts, self.syntax), lambda: self.examples)

    def outcomes(self, texts):
        return [REASONS[outcome] for batch in self.batches(texts) for outcome in batch.outcomes]

    def read(self, texts):
        return self.read_run(run_of_texts(texts, self.syntax))

    def read_run(self, run):
        readings = []
        for batch in batches(self.decoder, run, lambda: self.examples):
            examples = self._examples()
            for outcome in batch.outcomes.tolist():
                readings.append(Reading(REASONS[outcome]) if outcome else next(examples))
        return readings

    def _examples(self):
        decoded, tree, counts = self.examples.decoded, self.examples.tree, self.examples.counts
        text, paths = (
            decoded["text"][: counts["text"]].tobytes(),
            tree["paths"][: tree["paths_stop"]].tobytes(),
        )

        @functools.cache
        def field_name(field):
            return paths[tree["fields"][field]["name_start"] : tree["fields"][field]["path_stop"]]

        def named(key, field, partner, start, stop, *_):
            name, partners = (field_name(field), text[start:stop] or None), decoded["partners"]
            if partner:
                name = name, named(int(partners["keys"][partner]), *partners["names"][partner].tolist())
            assert self._keys.setdefault(name, key) == key, f"{name} has two keys"
            assert self._names.setdefault(key, name) == name, f"{name} shares its key"
            return name

        def entries(kind):
            parts = (decoded[kind][part][: counts[kind]].tolist() for part in ("keys", "values", "names"))
            return [
                (named(key, *name), value if value == value else MISSING)
                for key, value, name in zip(*parts, strict=True)
            ]

        heads = self.examples.heads[: self.examples.size + 1].tolist()
        numbers, categories = entries("numbers"), [(name, 1.0) for name, _ in entries("categories")]
        for before, (label, weight, *stops) in itertools.pairwise(heads):
            features = numbers[before[2] : stops[0]] + categories[before[3] : stops[1]]
            yield Reading("example", label, weight, tuple(features))


def read(message, syntax="json", **settings):
    """Of bytes, text, or a value to be written as JSON."""
    text = message if isinstance(message, str | bytes) else json.dumps(message)
    return Reader(syntax, **settings).read([text.encode() if isinstance(text, str) else text])[0]


def outcome(message, syntax="json", **settings):
    return read(message, syntax, **settings).outcome


def features(message, syntax="json", **settings):
    """As {"age": 31, "country=de": 1}. No label is needed."""
    reading = read(message, syntax, **{"labelled": False, **settings})
    assert reading.outcome == "example"
    return {_shown(name): value for name, value in reversed(reading.features)}


def _shown(name):
    if isinstance(name[0], tuple):
        return " × ".join(map(_shown, name))
    return b"=".join(part for part in name if part is not None).decode()
