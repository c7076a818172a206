"""docs/messages.md, written slowly and obviously on the standard `json`. It knows no limit but nesting."""

import calendar
import functools
import json
import math
import re
import unicodedata
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from tests.decode.reading import MISSING, Reading

PLAIN_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
TIME = re.compile(
    r"(?!0000)(\d{4})-(0[1-9]|1[012])-(0[1-9]|[12]\d|3[01])"
    r"(?:[T ](\d\d):(\d\d)(?::(\d\d)(?:[.,]\d*)?)?(?:Z|([-+])(\d\d)(?::?(\d\d))?)?)?",
    re.ASCII,
)
LARGEST = 1e150


class Numeral(str):
    """As it was written."""


class Members(list):
    """An object's pairs, repeats included."""


def encoded(text):
    """Raw bytes that are no UTF-8 arrive as surrogates, and only from vw text."""
    return text.encode(errors="surrogateescape")


@functools.lru_cache(2**16)
def fits(pattern, text):
    expression = b".*".join(map(re.escape, encoded(pattern).split(b"*")))
    return re.fullmatch(expression, encoded(text), re.IGNORECASE | re.DOTALL) is not None


def plain(number):
    if float(number) == 0:
        return "0"
    digits = format(Decimal(number), "f")
    return digits.rstrip("0").removesuffix(".") if "." in digits else digits


@functools.cache
def lowered(character):
    in_word = unicodedata.category(character)[0] in "LNM" or character == "_"
    if 0x20000 <= ord(character) < 0x40000:
        return character
    if not in_word or character in "\ufe0e\ufe0f" or ord(character) >= 0x40000:
        return " "
    return character if character in "ȺȾ" else character.lower()[0].replace("ς", "σ")


def as_number(value):
    """Its text, if it is a finite number or a plain decimal in quotes."""
    is_number = isinstance(value, Numeral) or (isinstance(value, str) and PLAIN_DECIMAL.fullmatch(value))
    return value if is_number and math.isfinite(float(value)) else None


def unix_time(text):
    if match := TIME.fullmatch(text):
        *clock, hours, minutes = (int(part or 0) for part in match.group(1, 2, 3, 4, 5, 6, 8, 9))
        return calendar.timegm(clock) - (3600 * hours + 60 * minutes) * (-1 if match[7] == "-" else 1)
    return None


def spellings(value):
    if isinstance(value, bool):
        return [json.dumps(value)]
    return [value, plain(value)] if as_number(value) else [value]


class Place(NamedTuple):
    path: str | None  # None for the message itself
    name: str | None  # None outside the root field
    role: str | None
    marks: frozenset  # the settings that name it, or something above it
    conditions: tuple

    @property
    def learned(self):
        return self.name is not None and "allow" in self.marks and "ignore" not in self.marks


class Rules:
    """What the settings say about each place in a message."""

    def __init__(self, settings, textbook=False):
        self.settings, self.textbook, self.root = settings, textbook, settings.root_field
        self.conditions = [tuple(condition.split("=", 1)) for condition in settings.where]
        self.roles = [("label", self._path(settings.label_field))]
        self.roles += [
            ("weight" if settings.weight_field else "beside", self._path(settings.weight_field or "weight"))
        ]
        self.roles += [] if "features" in settings.ignore_fields else [("features", self._path("features"))]
        self.named = {
            "allow": settings.fields or ["*"],
            "ignore": settings.ignore_fields,
            "text": settings.text_fields,
            "categorical": settings.categorical_fields,
        }
        for index, pair in enumerate(settings.cross):
            self.named["left", index], self.named["right", index] = ([side] for side in pair.split(":"))
        self.top = Place(None, None if self.root else "", None, self._marks(None if self.root else ""), ())
        self.child = functools.cache(self._child)

    def _path(self, field):
        return field[2:] if field.startswith("$.") else f"{self.root}.{field}" if self.root else field

    def _marks(self, name):
        return frozenset(
            mark
            for mark, patterns in self.named.items()
            for pattern in patterns
            if name is not None and (fits(pattern, name) or fits(f"{pattern}.*", name))
        )

    def _child(self, parent, key):
        path = key if parent.path is None else f"{parent.path}.{key}"
        role = next((role for role, pattern in self.roles if fits(pattern, path)), None)
        if role is None and parent.name is None and fits(self.root, path):
            role = "root"
        if role in ("root", "features"):
            name = ""
        elif parent.name is None:
            name = None
        else:
            name = (
                key if parent.path is None or parent.role in ("root", "features") else f"{parent.name}.{key}"
            )
        marks = parent.marks | self._marks(name) | ({"ignore"} if role in ("label", "weight") else set())
        conditions = tuple(pair for pair in self.conditions if fits(self._path(pair[0]), path))
        return Place(path, name, role, marks, conditions)

    def label(self, value):
        """1, 0 or None. The tests name no number as a label word here."""
        positive, negative = self.settings.positive_label, self.settings.negative_label
        words = [(word, 1.0) for word in (*positive, "1", "+1", "true")]
        words += [(word, 0.0) for word in (*negative, "0", "-1", "false")]
        words.sort(key=lambda pair: "*" in pair[0])
        return next((label for word, label in words if fits(word, spellings(value)[-1])), None)


class Example:
    """One message, as far as it has been read."""

    def __init__(self, rules):
        self.rules, self.labels, self.met = rules, set(), set()
        self.weights = {"weight": 1.0, "beside": 1.0}
        self.entries, self.wrapped = [], None  # an entry is (place, category or None, value)

    def walk(self, place, value):
        if place.role == "features":
            self.entries = []
        if not isinstance(value, list):
            self.scalar(place, value)
        elif place.role == "label":
            self.labels.add(None)
        elif place.role in self.weights:
            self.weights[place.role] = -1
        if isinstance(value, Members):
            for key, member in value:
                self.walk(self.rules.child(place, well_formed(key)), member)
        elif isinstance(value, list):
            self.elements(place, value)
        if place.role == "features":
            self.wrapped = list(self.entries) if isinstance(value, list) or value is None else "bad_features"

    def elements(self, place, values):
        for position, value in enumerate(values):
            is_word = isinstance(value, bool) or type(value) is str
            if is_word or (place.marks & {"text", "categorical"} and not isinstance(value, list)):
                self.scalar(place, value, is_tag=True)
            else:
                self.walk(self.rules.child(place, str(position)), value)

    def scalar(self, place, value, is_tag=False):
        if value is None or value == "":
            if not is_tag:
                self.missing(place)
            return
        value = well_formed(value) if type(value) is str else value
        self.special(place, value)
        if isinstance(value, bool):
            self.string(place, json.dumps(value), is_tag)
        elif isinstance(value, Numeral):
            self.number(place, value)
        else:
            self.string(place, value, is_tag)

    def missing(self, place):
        is_coordinate = re.fullmatch(r"(.*\.)?[0-9]+", place.name or "", re.DOTALL)
        if is_coordinate and not (self.rules.textbook or place.marks & {"text", "categorical"}):
            self.add(place, None, math.nan)

    def special(self, place, value):
        for field, wanted in place.conditions:
            if any(fits(one, other) for one in spellings(wanted) for other in spellings(value)):
                self.met.add(field)
        if place.role == "label":
            self.labels.add(self.rules.label(value))
        elif place.role in self.weights and self.weights[place.role] >= 0:
            self.weights[place.role] = float(as_number(value) or -1)

    def string(self, place, text, is_tag):
        untyped = not (is_tag or place.marks & {"text", "categorical"})
        value = {"true": 1, "false": 0}.get(text.lower(), unix_time(text)) if text.isascii() else None
        if untyped and value is not None and not self.rules.textbook:
            self.add(place, None, float(value))
            self.add(place, text)
        elif untyped and PLAIN_DECIMAL.fullmatch(text):
            self.number(place, text)
        elif "text" in place.marks or (untyped and len(re.findall(r"[^\x00- ]+", text)) >= 3):
            for word in "".join(map(lowered, text)).split(" "):
                self.add(place, word) if word else None
        else:
            self.add(place, text)

    def number(self, place, text):
        size, as_category = abs(float(text)), place.marks & {"text", "categorical"}
        if not as_category or size > LARGEST:
            self.add(place, None, float(text))
        may_be_id = size >= 3 and not self.rules.textbook
        if size <= LARGEST and (as_category or (may_be_id and "." not in plain(text))):
            self.add(place, plain(text))

    def add(self, place, category, value=1.0):
        if place.learned:
            self.entries.append((place, category, value))

    def reading(self):
        settings, entries = self.rules.settings, self.entries if self.wrapped is None else self.wrapped
        weight = self.weights["weight"] * (1 if self.wrapped is None else self.weights["beside"])
        if len(self.met) < len(dict(self.rules.conditions)) or (settings.skip_unlabelled and not self.labels):
            return Reading("skipped")
        if self.labels not in ({0}, {1}):
            return Reading("bad_label" if self.labels else "missing_label")
        if not 0 < weight <= 1e15:
            return Reading("bad_weight" if weight else "skipped")
        if entries == "bad_features":
            return Reading("bad_features")
        if any(abs(value) > LARGEST for _, _, value in entries):
            return Reading("number_too_large")
        features = [(name_of(entry), entry[2]) for entry in entries]
        features += [pair for index in range(len(settings.cross)) for pair in crossed(entries, index)]
        marked = tuple((name, MISSING if math.isnan(value) else value) for name, value in features)
        return Reading("example", *self.labels, weight, marked)


def name_of(entry):
    return encoded(entry[0].name), entry[1] and encoded(entry[1])


def crossed(entries, index):
    """Where a pair could come in either order, it is given in both: see `same`."""
    left, right = ("left", index), ("right", index)
    return [
        ((name_of(one), name_of(other)), float(np.clip(one[2] * other[2], -LARGEST, LARGEST)))
        for one in entries
        for other in entries
        if left in one[0].marks and right in other[0].marks and name_of(one) != name_of(other)
    ]


def well_formed(text):
    return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)


def depth(value):
    if not isinstance(value, list):
        return 0
    return 1 + max(
        map(depth, (pair[1] for pair in value) if isinstance(value, Members) else value), default=0
    )


_JSON = json.JSONDecoder(
    object_pairs_hook=Members,
    parse_float=Numeral,
    parse_int=Numeral,
    parse_constant=lambda word: None if word == "NaN" else Numeral(word),
)


def read_json(rules, message):
    if not message:
        return Reading("skipped")
    try:
        value = _JSON.decode(message.decode(errors="replace").removeprefix("\ufeff"))
    except ValueError:
        return Reading("malformed")
    if len(message) > 128 and depth(value) > 64:
        return Reading("too_deep")
    if not isinstance(value, Members):
        return Reading("not_an_object")
    example = Example(rules)
    example.walk(rules.top, value)
    return example.reading()


def same(ours, expected):
    """The order of features plays no part, nor that of a cross's halves."""
    return ours[:3] == expected[:3] and _unordered(ours.features) == _unordered(expected.features)


def _unordered(features):
    return {(frozenset(name) if isinstance(name[0], tuple) else name, value) for name, value in features}


def agrees_on_json(rules, message, ours):
    """Allows for the one freedom that the docs leave: invalid UTF-8 may go unnoticed where nothing reads it."""
    expected = read_json(rules, message)
    if same(ours, expected) or (expected.outcome, ours.outcome) == ("malformed", "too_deep"):
        return True
    return ours.outcome == "malformed" and message.decode(errors="ignore").encode() != message
