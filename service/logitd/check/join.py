"""What a sample shows of a join: how its labels fared, and how long they took."""

from typing import Any

import numpy as np

from logitd.check.finding import Finding
from logitd.join_counts import DELAY_BOUNDS, JoinCounts
from logitd.settings.times import format_duration

SHARES = (0.5, 0.9, 0.99)
MOST_LATE = 0.05  # of the labels that have an example


def join_summary(counts: JoinCounts) -> dict[str, Any]:
    """The delays are the bounds of their buckets, and take in the late labels. One over a week is None."""
    cumulative = np.cumsum(counts.matched.counts + counts.late.counts)
    bounds = [*DELAY_BOUNDS, None]
    return {
        "window_seconds": counts.window_seconds,
        "matched": counts.matched.total,
        "late": counts.late.total,
        "unmatched": counts.unmatched,
        "unreadable": counts.unreadable,
        "delay_seconds": {
            str(share): bounds[int(cumulative.searchsorted(share * cumulative[-1]))]
            for share in (SHARES if cumulative[-1] else ())
        },
    }


def join_lines(join: dict[str, Any]) -> list[str]:
    counts = ", ".join(f"{join[name]:,} {name}" for name in ("matched", "late", "unmatched", "unreadable"))
    delays = ", ".join(
        f"{float(share):.0%} within {format_duration(seconds)}"
        for share, seconds in join["delay_seconds"].items()
        if seconds
    )
    return [f"Labels: {counts}", *([f"Their delay: {delays}"] if delays else [])]


def join_findings(counts: JoinCounts) -> list[Finding]:
    matched, late = counts.matched.total, counts.late.total
    findings = []
    if late > MOST_LATE * (matched + late):
        longest = join_summary(counts)["delay_seconds"][str(SHARES[-1])]
        is_longer = longest and longest > counts.window_seconds
        text = (
            f"{late / (matched + late):.0%} of the labels come after the window, and their examples are learned as "
            "negative. A longer window counts them, and makes the model that much older."
        )
        findings.append(
            Finding(
                "late_labels", text, fix={"label_window": (format_duration(longest),)} if is_longer else {}
            )
        )
    if counts.unmatched > matched + late or (counts.read and not matched + late):
        text = "Most labels name no example. Check that the join fields of both topics hold the same ids."
        findings.append(Finding("unmatched_labels", text))
    if not counts.read:
        findings.append(
            Finding("no_labels", "No label message counts. Check --label-topic and --label-where.")
        )
    return findings
