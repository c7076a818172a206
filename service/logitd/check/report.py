"""Examining a sample for leaks, ids, and label orders that make a model look better than it is."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from logitd.check.entries import DecodedSample, decode_sample
from logitd.check.finding import Finding, list_names, pattern_for
from logitd.check.labels import label_findings
from logitd.check.profile import CATEGORY, NUMBER, FieldProfile
from logitd.check.sample import MessageSample
from logitd.check.shapes import shape_findings
from logitd.compiled.jit import Array
from logitd.outcomes import Outcome
from logitd.settings.fields import FieldSettings

MIN_EXAMPLES = 100  # for a claim about all of them
MIN_PER_LABEL = 10
LEAKING_AUC = 0.998
MOST_FIELDS = 100  # in one finding
_BASE64 = re.compile(r"([A-Za-z0-9+/]{4}){0,3}([A-Za-z0-9+/]{4}|[A-Za-z0-9+/]{3}=|[A-Za-z0-9+/]{2}==)")

_TOO_LATE = (
    "If it is known only after the outcome, the metrics will look good and served predictions be wrong."
)
_TEXTS = {
    "leak_by_presence": f"Being there at all gives the label away: {{}}. {_TOO_LATE}",
    "leak_by_value": f"The value alone gives the label away: {{}}. {_TOO_LATE}",
    "base64_decimals": "These look like Kafka Connect's base64 decimals, and are read as categories: {}. "
    "Set decimal.format=NUMERIC on its JSON converter, or decimal.handling.mode=double in Debezium.",
    "unique_ids": "Ids, new in nearly every example: {}. They teach nothing, and cost time.",
}


class CheckReport(NamedTuple):
    profile: FieldProfile
    findings: list[Finding]


def examine(sample: MessageSample, settings: FieldSettings) -> CheckReport:
    """Profile the fields and list the problems. With no readable label, nothing is claimed of the fields."""
    labelled = sample.outcomes[Outcome.EXAMPLE] > 0
    profile = FieldProfile(decode_sample(sample, settings, labelled))
    findings = list(shape_findings(sample, settings))
    if not any(finding.kind == "json_in_string" for finding in findings):
        findings += label_findings(sample, settings)
    if labelled and not any(finding.kind == "bad_label" for finding in findings):
        findings += _order_findings(profile.decoded)
    return CheckReport(profile, [*findings, *(_field_findings(profile, settings) if labelled else ())])


def _field_findings(profile: FieldProfile, settings: FieldSettings) -> Iterator[Finding]:
    """The problems of single fields. A field is named once, for its worst."""
    named = np.zeros(len(profile), bool)
    tests = (_leaks_by_presence, _leaks_by_value, _base64_decimals, _unique_ids)
    for (kind, text), test in zip(_TEXTS.items(), tests, strict=True):
        found = test(profile) & ~named
        named |= found
        if names := tuple(sorted(map(profile.name, np.flatnonzero(found)[:MOST_FIELDS].tolist()))):
            patterns = [pattern for pattern in map(pattern_for, names) if pattern.strip("*")]
            fix = {"ignore_fields": (*settings.ignore_fields, *patterns)} if patterns else {}
            yield Finding(kind, text.format(list_names(names)), names, fix)


def _leaks_by_presence(profile: FieldProfile) -> Array:
    """Present, or absent, in half the examples of one label, and in next to none of the other."""
    totals = np.bincount(profile.decoded.labels, minlength=2)
    if totals.min() < MIN_PER_LABEL:
        return np.zeros(len(profile), bool)
    present = np.stack([profile.present - profile.with_positive, profile.with_positive], axis=1) / totals
    shares = np.stack([present, 1 - present])
    more = shares.max(axis=2)
    fewer = shares.min(axis=2)
    no_accident = more * totals.min() >= MIN_PER_LABEL
    leaks: Array = np.any((more >= 0.5) & (fewer <= more / 500) & no_accident, axis=0)
    return leaks


def _leaks_by_value(profile: FieldProfile) -> Array:
    enough = np.bincount(profile.decoded.labels, minlength=2).min() >= MIN_PER_LABEL
    leaks: Array = (profile.auc >= LEAKING_AUC) & enough
    return leaks


def _base64_decimals(profile: FieldProfile) -> Array:
    found = (
        profile.has_base64_lengths()
        & (profile.kinds[:, CATEGORY] == profile.present)
        & (profile.distinct >= 3)
    )
    for field in np.flatnonzero(found).tolist():
        values = profile.categories(field, 50)
        is_short = min(map(len, values)) <= 8  # ids in base64 are longer
        found[field] = is_short and _is_no_plain_code(values) and all(map(_BASE64.fullmatch, values))
    decimals: Array = found
    return decimals


def _is_no_plain_code(values: list[str]) -> bool:
    """Whether these are base64 rather than codes: padded, or three-byte amounts that begin with A or B."""
    if any(value.endswith("=") for value in values):
        return True
    ends = "".join(value[-1] for value in values if len(value) == 4)
    is_mixed = all(re.search(kind, ends) for kind in ("[a-z]", "[A-Z]", "[0-9]"))
    return (
        is_mixed and len(ends) == len(values) and sum(value[0] in "AB" for value in values) > len(values) / 2
    )


def _unique_ids(profile: FieldProfile) -> Array:
    """New in nearly every example. An amount may be too, so a number must count up or be very large."""
    present = profile.present
    kinds = profile.kinds
    is_single = kinds[:, CATEGORY] + kinds[:, NUMBER] == present
    is_id_like = (kinds[:, CATEGORY] > present / 2) | (profile.sequential_share() >= 0.9)
    ids: Array = (present >= MIN_EXAMPLES) & (profile.distinct >= 0.99 * present) & is_single & is_id_like
    for field in np.flatnonzero(ids).tolist():
        ids[field] = not profile.is_time(field)  # its hour and weekday may well teach something
    return ids


def _order_findings(decoded: DecodedSample) -> Iterator[Finding]:
    """Whether one label is missing, or the labels come in long runs."""
    labels = decoded.labels
    follows = np.diff(decoded.partitions) == 0
    rate = labels.mean() if len(labels) else 0.0
    if len(labels) >= MIN_EXAMPLES and rate in (0, 1):
        yield Finding(
            "one_label",
            f"All {len(labels):,} examples are {'positive' if rate else 'negative'}. Unless the other label is "
            "that rare, it is missing or comes later: both must be sent, after the same delay.",
        )
    changes = int(np.count_nonzero(np.diff(labels) & follows))
    if_mixed = 2 * rate * (1 - rate) * np.count_nonzero(follows)
    if if_mixed >= 2 * MIN_PER_LABEL and changes < if_mixed / 5:
        yield Finding(
            "label_runs",
            f"Labels come in long runs: {changes:,} changes in {len(labels):,} examples, where a mixed stream has "
            f"about {if_mixed:,.0f}. The model will echo the latest run, so AUC rises while served predictions "
            "swing. To mend this, send both labels after the same delay, or for files set --order shuffled.",
        )
