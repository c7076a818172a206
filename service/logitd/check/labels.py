"""When labels are missing or unreadable: where they seem to be, and what their words seem to mean."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from logitd.check.entries import decode_sample
from logitd.check.finding import Finding, Fix, list_names, pattern_for, printable_name
from logitd.check.profile import CATEGORY, FieldProfile
from logitd.check.sample import MessageSample
from logitd.outcomes import Outcome
from logitd.settings.fields import FieldSettings

MOST_CLASSES = 10
MOST_FIELDS = 200
VALUES_SEEN = 5000
# No field is the label, and each is a category.
_EVERYTHING = {"label_field": "\0", "categorical_fields": "*"}
_ENVELOPES = ("payload.after", "payload", "after")
_LIKELY_NAME = re.compile(
    r"label|target|class|outcome|click|conver|churn|fraud|spam|surviv|(^|\.)y$", re.IGNORECASE
)
_POSITIVE = {"1", "+1", "true"}
_NEGATIVE = {"0", "-1", "false"}
_SOUNDS_POSITIVE = re.compile(r"y|yes|t|true|pos.*|\+?1")
_SOUNDS_NEGATIVE = re.compile(r"n|f|false|no|no[nt_ -].*|neg.*|0|-1")


def label_findings(sample: MessageSample, settings: FieldSettings) -> Iterator[Finding]:
    """Findings on unreadable or missing labels, with the settings that would read them."""
    outcomes = sample.outcomes
    field = printable_name(settings.label_field)
    read, bad, missing = (
        outcomes[each] for each in (Outcome.EXAMPLE, Outcome.BAD_LABEL, Outcome.MISSING_LABEL)
    )
    if bad and bad >= read / 100:
        words = _label_words(sample, settings)
        problem = f"{bad:,} messages have a label that is not 1/0, 1/-1 or true/false."
        if inner := _label_inside(sample, settings):
            yield Finding(
                "bad_label",
                f"{problem} It lies inside an object.",
                (inner,),
                _label_field_fix(inner, settings),
            )
        elif len(words) == 2 or (bad > read and 0 < len(words) <= MOST_CLASSES):
            advice = (
                f"It has {len(words)} different value(s); make sure that the right one is named as positive."
            )
            yield Finding(
                "bad_label", f"{problem} {advice}", (settings.label_field,), _label_words_fix(words)
            )
        elif bad > read:
            yield _suggest_label_field("bad_label", problem, sample, settings)
    if missing and read + bad:
        text = f"{missing:,} messages have no {field}. Skip them if they are other events, and not the negatives."
        yield Finding("missing_label", text, (settings.label_field,), {"skip_unlabelled": ()})
    elif missing:
        yield _suggest_label_field(
            "missing_label", f"No message has a label in the field {field}.", sample, settings
        )


def _label_inside(sample: MessageSample, settings: FieldSettings) -> str | None:
    """The one field below the label's own, as when Avro's JSON encoding wraps a union's value."""
    path = settings.path_of(settings.label_field)
    paths = list(_fields_with_few_values(sample, path))
    return paths[0] if len(paths) == 1 and paths[0].lower().startswith(f"{path.lower()}.") else None


def _suggest_label_field(kind: str, problem: str, sample: MessageSample, settings: FieldSettings) -> Finding:
    fields = _fields_with_few_values(sample)
    pairs = [path for path, words in fields.items() if len(words) == 2]
    if not pairs:
        return Finding(kind, f"{problem} No field has just two values, as a label would.")

    def likelihood(path: str) -> tuple[bool, bool, bool, int]:
        words = fields[path]
        is_old = "before" in path.split(".")
        return bool(_LIKELY_NAME.search(path)), not is_old, _is_readable(words), words.total()

    paths = tuple(sorted(sorted(pairs), key=likelihood, reverse=True))
    words = fields[paths[0]]
    fix = {**_label_field_fix(paths[0], settings), **({} if _is_readable(words) else _label_words_fix(words))}
    if words.total() < min(VALUES_SEEN, max(each.total() for each in fields.values())):
        fix["skip_unlabelled"] = ()
    return Finding(
        kind, f"{problem} These have two values, the likeliest first: {list_names(paths)}.", paths, fix
    )


def _label_field_fix(path: str, settings: FieldSettings) -> Fix:
    root = next((root for root in _ENVELOPES if path.startswith(f"{root}.")), None)
    if root:
        return {"root_field": (root,), "label_field": (pattern_for(path.removeprefix(f"{root}.")),)}
    return {"label_field": ("$." * bool(settings.root_field) + pattern_for(path),)}


def _is_readable(words: Counter[str]) -> bool:
    return bool(words.keys() & _POSITIVE and words.keys() & _NEGATIVE)


def _label_words_fix(words: Counter[str]) -> Fix:
    """Guess the positive word. Where the words do not say: the rarer, or of two numbers the larger."""

    def positiveness(word: str) -> tuple[bool, int, bool, int]:
        size = int(word) if re.fullmatch(r"-?[0-9]{1,9}", word) and len(words) == 2 else 0
        return (
            not _SOUNDS_NEGATIVE.fullmatch(word),
            size,
            bool(_SOUNDS_POSITIVE.fullmatch(word)),
            -words[word],
        )

    positive, *others = map(pattern_for, sorted(words, key=positiveness, reverse=True))
    if not others and _SOUNDS_NEGATIVE.fullmatch(positive):
        return {"positive_label": ("*",), "negative_label": (positive,)}
    return {"positive_label": (positive,), "negative_label": tuple(others) or ("*",)}


def _label_words(sample: MessageSample, settings: FieldSettings) -> Counter[str]:
    if lines := [
        text for partition in sample if partition.syntax != "json" for text in partition.texts[:VALUES_SEEN]
    ]:
        return Counter(
            _lowered(word.decode(errors="replace")) for line in lines for word in line.split(None, 1)[:1]
        )
    return sum(_fields_with_few_values(sample, settings.path_of(settings.label_field)).values(), Counter())


def _fields_with_few_values(sample: MessageSample, pattern: str = "*") -> dict[str, Counter[str]]:
    """Value counts by whole path. The fields beside `features` and those inside it take a reading each."""
    found: dict[str, Counter[str]] = {}
    beside: set[str] = set()
    for prefix, ignored in ("", ("features",)), ("features.", ()):
        if prefix and not any(
            b'"features"' in text for partition in sample for text in partition.texts[:100]
        ):
            break
        settings = FieldSettings.model_validate(
            {**_EVERYTHING, "fields": (pattern,), "ignore_fields": ignored}
        )
        profile = FieldProfile(decode_sample(sample, settings, labelled=False))
        (few,) = (
            (profile.distinct <= 2 * MOST_CLASSES) & (profile.kinds[:, CATEGORY] == profile.present)
        ).nonzero()
        for field in few[np.argsort(-profile.present[few], kind="stable")[:MOST_FIELDS]].tolist():
            if (name := profile.name(field)) not in beside:
                counts = Counter(profile.categories(field, VALUES_SEEN))
                found[prefix + name] = sum(
                    (Counter({_lowered(word): n}) for word, n in counts.items()), Counter()
                )
        beside = set(found)
    return found


def _lowered(word: str) -> str:
    """In ASCII lower case, as patterns compare words."""
    return word.encode().lower().decode()
