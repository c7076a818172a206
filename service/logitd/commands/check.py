"""`logitd check`: describe a sample's fields, and warn of problems before any learning."""

import json
import math
import textwrap
from threading import Event
from typing import Any

from logitd.check.finding import Finding, as_flags, printable_name
from logitd.check.join import join_findings, join_lines, join_summary
from logitd.check.profile import KINDS, FieldProfile
from logitd.check.report import examine
from logitd.check.sample import MessageSample
from logitd.check.sampling import sample_files, sample_topic
from logitd.check.sorting import sorted_by
from logitd.commands.remembering import remembered
from logitd.decode.batches import batches
from logitd.decode.decoder import Decoder
from logitd.decode.examples import Examples
from logitd.decode.names import unmatched_text
from logitd.faults import Refusal
from logitd.outcomes import HINTS, Outcome
from logitd.settings.model import Settings
from logitd.sources.files.folders import files_in
from logitd.sources.files.source import FileSource

FIELDS_SHOWN = 50
WIDTH = 100


def main(settings: Settings, files: list[str], as_json: bool) -> int:
    settings = remembered(settings, joins=not files)
    if not files and not settings.topic:
        raise Refusal("name a FILE, or a topic with --bootstrap-servers HOST:PORT and --topic NAME")
    sample, findings, join = (sample_files(settings, files), [], None) if files else sample_topic(settings)
    if not sample.outcomes:
        is_open = join and join.waiting_for
        raise Refusal(
            "no example's label window has closed yet" if is_open else "there are no messages to check"
        )
    profile, found = examine(sample, settings)
    findings += [*(join_findings(join) if join else ()), *_name_findings(sample, settings), *found]
    findings += _order_findings(settings, files_in(files))
    findings += _rejection_findings(sample, {finding.kind for finding in findings})
    summary = _summary(sample, profile, findings) | ({"join": join_summary(join)} if join else {})
    print(json.dumps(summary) if as_json else "\n".join(_lines(summary)))
    return 0


def _name_findings(sample: MessageSample, settings: Settings) -> list[Finding]:
    """A name is compared with all fields, also those that the settings leave out."""
    if not sample.unmatched_names:
        return []
    decoder = Decoder(settings.model_copy(update={"fields": (), "ignore_fields": ()}))
    out = Examples()
    for partition in sample:
        list(batches(decoder, partition.messages(), lambda: out))
    fields = list(dict.fromkeys([*decoder.field_paths(), *sample.field_paths]))
    return [
        Finding("unmatched_name", f"{unmatched_text(name, fields)}.", (name.written,))
        for name in sample.unmatched_names
        if fields
    ]


def _order_findings(settings: Settings, files: list[str]) -> list[Finding]:
    is_looked_at = files and settings.order != "shuffled" and FileSource(settings, files).can_read_again()
    if not (field := is_looked_at and sorted_by(settings, files, Event())):
        return []
    text = (
        f"The input is sorted by {printable_name(field)}, which would leave a model of its last part. "
        "So `train` shuffles it, unless --order given says that this is the order of time."
    )
    return [Finding("sorted", text, (field,))]


def _rejection_findings(sample: MessageSample, explained: set[str]) -> list[Finding]:
    outcomes = sample.outcomes
    if set(outcomes) == {Outcome.SKIPPED}:
        return [
            Finding("all_skipped", "Every message is skipped; check --where, --label-field and the weights.")
        ]
    return [
        Finding(outcome.reason, f"{count:,} rejected as {outcome.reason}: {sample.hints[outcome.reason]}.")
        for outcome, count in outcomes.most_common()
        if outcome.reason in HINTS.keys() - explained
    ]


def _summary(sample: MessageSample, profile: FieldProfile, findings: list[Finding]) -> dict[str, Any]:
    outcomes = sample.outcomes
    labels = profile.decoded.labels
    return {
        "messages": outcomes.total(),
        "examples": outcomes[Outcome.EXAMPLE],
        "skipped": outcomes[Outcome.SKIPPED],
        "rejected": {outcome.reason: count for outcome, count in outcomes.items() if outcome.reason in HINTS},
        "measured": len(labels),
        "positive_rate": labels.mean() if outcomes[Outcome.EXAMPLE] and len(labels) else None,
        "fields": _fields(profile),
        "findings": [
            {"kind": each.kind, "text": each.text, "fields": each.fields, "settings": as_flags([each.fix])}
            for each in findings
        ],
        "settings": as_flags(finding.fix for finding in findings),
    }


def _fields(profile: FieldProfile) -> list[dict[str, Any]]:
    """A row for each field, the highest AUC first."""
    columns = (column.tolist() for column in (profile.kinds, profile.present, profile.distinct, profile.auc))
    fields = [
        {
            "name": profile.name(field),
            "read_as": [
                kind for count, kind in sorted(zip(kinds, KINDS, strict=True), reverse=True) if count
            ],
            "present": present / len(profile.decoded.labels),
            "distinct": distinct,
            "auc": None if math.isnan(auc) else auc,
        }
        for field, (kinds, present, distinct, auc) in enumerate(zip(*columns, strict=True))
    ]
    return sorted(fields, key=lambda field: (-(field["auc"] or 0), -field["present"], field["name"]))


def _lines(summary: dict[str, Any]) -> list[str]:
    rate = summary["positive_rate"]
    rejected = sum(summary["rejected"].values())
    lines = [
        f"{summary['messages']:,} messages: {summary['examples']:,} examples"
        + ("" if rate is None else f" ({rate:.1%} positive)")
        + f", {rejected:,} rejected, {summary['skipped']:,} skipped",
        *(join_lines(summary["join"]) if "join" in summary else ()),
        *_table(summary["fields"]),
    ]
    for finding in summary["findings"]:
        lines += [
            "",
            textwrap.fill(f"! {finding['text']}", WIDTH, subsequent_indent="  ", break_on_hyphens=False),
        ]
        lines += [f"    {finding['settings']}"] if finding["settings"] else []
    if sum(bool(finding["settings"]) for finding in summary["findings"]) > 1:
        lines += ["", "All together:", f"    {summary['settings']}"]
    return lines if summary["findings"] else [*lines, "", "Nothing found that will hurt."]


def _table(fields: list[dict[str, Any]]) -> list[str]:
    rows = [("field", "read as", "present", "distinct", "AUC")]
    for field in fields[:FIELDS_SHOWN]:
        present = f"{field['present']:.1%}"
        auc = "-" if field["auc"] is None else f"{field['auc']:.3f}"
        rows.append(
            (
                printable_name(field["name"]),
                ", ".join(field["read_as"]),
                present,
                f"{field['distinct']:,}",
                auc,
            )
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, "<<>>>", widths, strict=True))
        for row in rows
    ]
    more = [f"and {len(fields) - FIELDS_SHOWN:,} more fields; --json lists all"] * (
        len(fields) > FIELDS_SHOWN
    )
    return ["", *lines, *more] if fields else []
