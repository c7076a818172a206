"""The field settings as one table of patterns, which kernels can match."""

import re
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from logitd.compiled.jit import Array, Record, at, inline, outline
from logitd.settings.fields import FieldSettings

STAR = ord("*")
BUILT_IN_LABELS = (("0", "false", "-1"), ("1", "true", "+1"))
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")


class Use(IntEnum):
    """What a pattern is for."""

    NOTHING = 0
    # Matched against a field's path. All but the last give the field a role.
    ROOT = 1
    FEATURES = 2
    LABEL = 3
    WEIGHT = 4
    PLAIN_WEIGHT = 5  # `weight`, which is the importance only beside `features`
    CONDITION = 6
    # Matched against a feature's name.
    ALLOW = 7
    IGNORE = 8
    TEXT = 9
    CATEGORICAL = 10
    CROSS_LEFT = 11
    CROSS_RIGHT = 12
    # Matched against a value.
    POSITIVE = 13
    NEGATIVE = 14
    WANTED = 15


_USES = {
    "fields": Use.ALLOW,
    "ignore_fields": Use.IGNORE,
    "text_fields": Use.TEXT,
    "categorical_fields": Use.CATEGORICAL,
}
PATTERN = np.dtype([("use", "i8"), ("start", "i8"), ("stop", "i8"), ("bit", "i8"), ("name", "i8")])


class Name(NamedTuple):
    """A field as a setting names it."""

    setting: str
    written: str


class _Row(NamedTuple):
    use: Use
    pattern: str
    bit: int = 0
    name: Name | None = None


class Patterns(NamedTuple):
    """The field settings for kernels: arrays of `PATTERN`, which point into `text`, and switches."""

    of_paths: Array
    of_names: Array
    of_labels: Array
    of_values: Array  # a condition's value has the bit of the condition's field
    text: Array
    matched: Array  # for each of `names_in`, whether a field has matched it; the last stands for none
    all_conditions: int
    crosses: int
    has_root: bool
    has_allow_list: bool
    skip_unlabelled: bool
    enriched: bool
    labelled: bool
    joined: bool  # the field with the label's role holds an id


def compile_patterns(
    settings: FieldSettings, enriched: bool, labelled: bool, join_on: str | None = None
) -> Patterns:
    """Turn the field settings into `Patterns`."""
    numbers = {name: number for number, name in enumerate(names_in(settings))}
    if join_on:  # a label that an example has all the same must not become a feature
        ignored = (*settings.ignore_fields, settings.label_field)
        settings = settings.model_copy(update={"label_field": join_on, "ignore_fields": ignored})
    text = bytearray()

    def table(rows: Sequence[_Row]) -> Array:
        spans = []
        for use, pattern, bit, name in rows:
            start = len(text)
            text.extend(pattern.encode(errors="replace").lower())
            spans.append((use, start, len(text), bit, numbers.get(name or Name("", ""), len(numbers))))
        return np.array(spans, PATTERN)

    conditions = _conditions(settings)
    bits = {field: 1 << index for index, field in enumerate(dict.fromkeys(field for field, _ in conditions))}
    return Patterns(
        of_paths=table(_path_patterns(settings, bits)),
        of_names=table(_name_patterns(settings)),
        of_labels=table(_label_patterns(settings)),
        of_values=table(
            [_Row(Use.WANTED, word, bits[field]) for field, value in conditions for word in _spellings(value)]
        ),
        text=np.frombuffer(text + b"\0", np.uint8),
        matched=np.zeros(len(numbers) + 1, np.bool_),
        all_conditions=sum(bits.values()),
        crosses=len(settings.cross),
        has_root=bool(settings.root_field),
        has_allow_list=bool(settings.fields),
        skip_unlabelled=settings.skip_unlabelled,
        enriched=enriched,
        labelled=labelled,
        joined=bool(join_on),
    )


def names_in(settings: FieldSettings) -> list[Name]:
    """The fields that the settings name, apart from the label's and the root, without which nothing is learned."""
    rows = [
        *_path_patterns(settings, {field: 0 for field, _ in _conditions(settings)}),
        *_name_patterns(settings),
    ]
    return list(dict.fromkeys(row.name for row in rows if row.name))


def _conditions(settings: FieldSettings) -> list[list[str]]:
    return [[part.strip() for part in condition.split("=", 1)] for condition in settings.where]


def _path_patterns(settings: FieldSettings, conditions: dict[str, int]) -> list[_Row]:
    root = settings.root
    path = settings.path_of
    weight = settings.weight_field
    # Of two roles for one field, the later wins.
    return [
        *([_Row(Use.ROOT, root)] if root else []),
        *([_Row(Use.FEATURES, path("features"))] if settings.has_features_key else []),
        _Row(Use.WEIGHT, path(weight), 0, Name("weight_field", weight))
        if weight
        else _Row(Use.PLAIN_WEIGHT, path("weight")),
        _Row(Use.LABEL, path(settings.label_field)),
        *(_Row(Use.CONDITION, path(field), bit, Name("where", field)) for field, bit in conditions.items()),
    ]


def _name_patterns(settings: FieldSettings) -> list[_Row]:
    named = [
        *(
            (use, 0, Name(setting, name))
            for setting, use in _USES.items()
            for name in getattr(settings, setting)
        ),
        *(
            (side, 1 << index, Name("cross", name.strip()))
            for index, pair in enumerate(settings.cross)
            for side, name in zip((Use.CROSS_LEFT, Use.CROSS_RIGHT), pair.split(":"), strict=True)
        ),
    ]
    # A key with dots in it, such as a table's column, is below each of its beginnings.
    return [
        _Row(use, alias + below, bit, name)
        for use, bit, name in named
        for alias in _aliases(name.written, settings)
        for below in ("", ".*")
    ]


def _aliases(name: str, settings: FieldSettings) -> set[str]:
    """The feature names that a setting may mean, since people also write them as the message shows them."""
    inside_root = name.removeprefix("$.").removeprefix(f"{settings.root}." if settings.root else "")
    return {name, inside_root, inside_root.removeprefix("features.")}


def label_of(word: str, settings: FieldSettings) -> Use | None:
    """What a word means as a label, unless only a wildcard gives it a meaning."""
    return next((row.use for row in _label_patterns(settings) if row.pattern.lower() == word.lower()), None)


def _label_patterns(settings: FieldSettings) -> list[_Row]:
    """The label words, where the first match decides: named ones, then built-in ones, then wildcards."""
    named = []
    built_in = []
    sides = (Use.NEGATIVE, settings.negative_label), (Use.POSITIVE, settings.positive_label)
    for (use, words), defaults in zip(sides, BUILT_IN_LABELS, strict=True):
        named += [_Row(use, spelling) for word in words for spelling in _spellings(word)]
        # Where the positive class is 2, class 1 is not positive as well.
        if not any(_DECIMAL.fullmatch(word) or word.lower() in ("true", "false") for word in words):
            built_in += [_Row(use, word) for word in defaults]
    wildcards = sorted(
        (row for row in reversed(named) if "*" in row.pattern), key=lambda row: row.pattern == "*"
    )
    return [*(row for row in named if "*" not in row.pattern), *built_in, *wildcards]


def _spellings(value: str) -> set[str]:
    """A value as written and, if it is a number, in the plain spelling by which numbers are matched."""
    has_decimals = "." in value and _DECIMAL.fullmatch(value)
    return {value, value.rstrip("0").removesuffix(".") if has_decimals else value}


@inline
def lower(byte: int) -> int:
    return byte + 32 if 65 <= byte <= 90 else byte


@outline
def matches(spelled: Array, pattern: Record, text: Array, start: int, stop: int) -> bool:
    """Whether the text fits the pattern, in any ASCII letter case."""
    here = pattern.start
    after_star = -1
    retry = start
    while start < stop:
        if here < pattern.stop and spelled[at(here)] == STAR:
            here += 1
            after_star = here
            retry = start
        elif here < pattern.stop and spelled[at(here)] == lower(text[at(start)]):
            here += 1
            start += 1
        elif after_star < 0:
            return False
        else:
            retry += 1
            here = after_star
            start = retry
    while here < pattern.stop and spelled[at(here)] == STAR:
        here += 1
    return bool(here == pattern.stop)


@inline
def may_match_longer(spelled: Array, pattern: Record, text: Array, start: int, stop: int) -> bool:
    """Whether some text that begins like this could fit the pattern."""
    for here in range(pattern.start, pattern.stop):
        if start == stop or spelled[at(here)] == STAR:
            return True
        if spelled[at(here)] != lower(text[at(start)]):
            return False
        start += 1
    return False
