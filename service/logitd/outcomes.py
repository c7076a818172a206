"""What can become of a message."""

from collections.abc import Mapping
from enum import IntEnum


class Outcome(IntEnum):
    """The result of decoding a message. Every name after the first two is a reason for rejection."""

    EXAMPLE = 0
    SKIPPED = 1
    MALFORMED = 2
    NOT_AN_OBJECT = 3
    MISSING_LABEL = 4
    BAD_LABEL = 5
    BAD_WEIGHT = 6
    BAD_FEATURES = 7
    NUMBER_TOO_LARGE = 8
    TOO_LARGE = 9
    TOO_DEEP = 10
    TOO_MANY_FEATURES = 11
    MISSING_ID = 12
    NO_KNOWN_FIELD = 13  # only for `score`, whose hint names the fields

    @property
    def reason(self) -> str:
        """The name as logs and metrics spell it."""
        return self.name.lower()


HINTS = {
    "malformed": "it is not valid in the format being read; check --format and the producer",
    "not_an_object": "one message must be one JSON object; check --format and --root-field",
    "missing_label": "it has no label; check --label-field and --root-field, or set --skip-unlabelled",
    "bad_label": "a label is 1/0, 1/-1 or true/false; name other words with --positive-label and "
    "--negative-label",
    "bad_weight": "an importance weight is a number from 0 to 1e15",
    "bad_features": "`features` must be an object or a list",
    "number_too_large": "a number's size is above 1e150; name its field in --ignore-fields",
    "too_large": "it is above the limit of 16 MiB",
    "too_deep": "it is nested more than 64 levels deep",
    "too_many_features": "it has over 250,000 features, or megabytes of names; narrow it with --fields",
    "missing_id": "it has no string or number to join on; check --join-on and --root-field",
}
MALFORMED_HINTS = {
    "json": "it was read as JSON, and is not valid JSON; if it is in another format, set --format",
    "vw": "a vw line is LABEL [WEIGHT] [TAG]|FEATURES, and a value that starts as a number must be one",
    "libsvm": "a LIBSVM line is LABEL INDEX:NUMBER ...; check --format",
}


def commonest_cause(rejected: Mapping[str, float], hints: Mapping[str, str]) -> str:
    """The end of a sentence on rejections, given how many there were for each reason."""
    reason = max(rejected, key=rejected.__getitem__)
    return f"most as {reason}: {hints[reason]}"
