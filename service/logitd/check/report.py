"""All that a sample shows."""

from typing import NamedTuple

from logitd.check.entries import tabulate
from logitd.check.finding import Finding
from logitd.check.hazards import field_findings, order_findings
from logitd.check.labels import label_findings
from logitd.check.profile import Profile
from logitd.check.sample import Sample
from logitd.outcomes import Outcome
from logitd.settings.fields import FieldSettings


class Report(NamedTuple):
    profile: Profile
    findings: list[Finding]


def examine(sample: Sample, settings: FieldSettings) -> Report:
    """Without one readable label, the fields are still shown, but nothing is claimed of them."""
    labelled = sample.outcomes[Outcome.EXAMPLE] > 0
    profile = Profile(tabulate(sample, settings, labelled))
    findings = list(label_findings(sample, settings))
    if labelled and not any(finding.kind == "bad_label" for finding in findings):
        findings += order_findings(profile.table)
    return Report(profile, [*findings, *(field_findings(profile, settings) if labelled else ())])
