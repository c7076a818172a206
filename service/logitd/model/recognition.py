"""Whether a model knows the fields of the examples that it is asked about."""

import logging
from typing import NamedTuple

import numpy as np

from logitd.compiled.arrays import Boxed, boxed
from logitd.compiled.jit import Array, Record, at, inline, kernel, pinned
from logitd.decode.examples import Examples
from logitd.decode.keys import Key
from logitd.decode.names import nearest
from logitd.faults import Refusal
from logitd.features.names import FeatureNames
from logitd.settings.model import ModelSettings

log = logging.getLogger(__name__)
_MOST_TALLIED = 100  # unknown fields
_NAMED = 3  # unknown fields, in a message
_KNOWN, _UNKNOWN = 1, 2  # as bits


class Recognition(NamedTuple):
    """For each example, whether it has a field of each kind. A new category of a known field counts as known."""

    has_known: Array
    has_unknown: Array

    @property
    def has_only_unknown(self) -> Array:
        """An example with no field at all has only missing values, and does not count."""
        return np.asarray(self.has_unknown & ~self.has_known)

    @property
    def all_have_known(self) -> bool:
        return bool(np.count_nonzero(self.has_known) == len(self.has_known))  # far quicker than `all`


def recognise(names: FeatureNames, examples: Examples) -> Recognition:
    """A learning model gains features all the time and fields seldom, so the fields found so far mostly do."""
    if names.are_fields_at_hand:
        found = _recognised(names.field_keys_so_far, examples)
        if names.has_found_all_fields or not np.count_nonzero(found.has_unknown):
            return found
    return _recognised(names.field_keys(), examples)


def _recognised(known: Array, examples: Examples) -> Recognition:
    found = np.zeros((2, examples.size), np.bool_)
    verdicts = np.zeros(examples.tree["size"], np.uint8)
    _recognise(boxed(examples.decoded), boxed(examples.tree), known, verdicts, found)
    return Recognition(found[0], found[1])


def unknown_fields(names: FeatureNames, examples: Examples, first: int, stop: int) -> list[str]:
    """The fields of these examples that the model has no feature of."""
    spans = (
        examples.decoded[kind]["names"][
            examples.heads[first][f"{kind}_stop"] : examples.heads[stop][f"{kind}_stop"]
        ]
        for kind in ("numbers", "categories")
    )
    fields = examples.tree["fields"][np.unique(np.concatenate([entries["field"] for entries in spans]))]
    unknown = fields[~names.has_fields(fields["key"])][["name_start", "path_stop"]].tolist()
    return sorted(
        {examples.tree["paths"][start:end].tobytes().decode(errors="replace") for start, end in unknown}
    )


def unknown_text(names: FeatureNames, unknown: list[str]) -> str:
    """A clause that names the first few, each with the model's field that is spelled most like it."""
    known = names.field_names()
    pairs = ((name[:100], nearest(name, known, cutoff=0.5)) for name in unknown[:_NAMED])
    listed = ", ".join(f"{name!r} (the nearest is {near!r})" if near else repr(name) for name, near in pairs)
    more = f" and {len(unknown) - _NAMED:,} more" if len(unknown) > _NAMED else ""
    return f"the model does not know {listed}{more}"


class FieldTally:
    """How well a model has known the fields of all the examples so far."""

    def __init__(self, names: FeatureNames) -> None:
        self.unknown: dict[str, None] = {}  # the first few, in order
        self._names = names
        self._has_known = False

    def take(self, examples: Examples) -> Recognition:
        found = recognise(self._names, examples)
        self._has_known |= bool(found.has_known.any())
        if found.has_unknown.any() and len(self.unknown) < _MOST_TALLIED:
            self.unknown |= dict.fromkeys(unknown_fields(self._names, examples, 0, examples.size))
        return found

    def check(self, model: str) -> None:
        """Refuse if no field was known, and warn if some were not. `model` is what the messages call it."""
        unknown = unknown_text(self._names, list(self.unknown)) if self.unknown else ""
        if not self._has_known:
            raise Refusal(f"no example has a field that {model} knows" + (f": {unknown}" if unknown else ""))
        if unknown:
            log.warning("Some fields play no part in %s, since %s", model, unknown)


def without_envelope(settings: ModelSettings) -> ModelSettings:
    """The settings for an example that comes bare, without the envelope of --root-field."""

    def bare(name: str) -> str:
        return name.strip().removeprefix("$.").removeprefix(f"{settings.root}.")

    lists = ("fields", "ignore_fields", "text_fields", "categorical_fields")
    changes = {name: tuple(map(bare, getattr(settings, name))) for name in lists}
    crosses = tuple(":".join(map(bare, pair.split(":"))) for pair in settings.cross)
    return settings.model_copy(update={**changes, "cross": crosses, "root_field": None})


def with_all_fields(settings: ModelSettings) -> ModelSettings:
    """The settings that also read what --fields leaves out, in which a misspelled field would go unseen."""
    return settings.model_copy(update={"fields": (), "cross": ()})


@inline
def _verdicts_on(tree: Record, known: Array, verdicts: Array, entries: Record, first: int, stop: int) -> int:
    """Those of all these entries' fields together. Each field is looked up once, and then kept in `verdicts`."""
    together = 0
    for entry in range(first, stop):
        field = at(entries.names[at(entry)].field)
        if not verdicts[field]:
            verdicts[field] = _KNOWN if _holds(known, tree.fields[field].key) else _UNKNOWN
        together |= verdicts[field]
    return together


@inline
def _holds(keys: Array, key: Key) -> bool:
    low, high = 0, len(keys)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if keys[at(middle)] < key else (low, middle)
    return bool(low < len(keys) and keys[at(low)] == key)


@pinned
@kernel
def _recognise(decoded: Boxed, tree: Boxed, known: Array, verdicts: Array, found: Array) -> None:
    source = decoded[0]
    for row in range(found.shape[1]):
        before, head = source.heads[at(row)], source.heads[at(row + 1)]
        both = _verdicts_on(tree[0], known, verdicts, source.numbers, before.numbers_stop, head.numbers_stop)
        both |= _verdicts_on(
            tree[0], known, verdicts, source.categories, before.categories_stop, head.categories_stop
        )
        found[0, row], found[1, row] = both & _KNOWN != 0, both & _UNKNOWN != 0
