"""Something that will hurt, and the settings that mend it."""

import shlex
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from logitd.settings.model import flag

NAMES_SHOWN, NAME_LENGTH = 5, 60
Mend = Mapping[str, tuple[str, ...]]  # a setting's values; none for a switch


class Finding(NamedTuple):
    kind: str
    text: str  # holds field paths, and never a value
    fields: tuple[str, ...] = ()
    mend: Mend = {}  # noqa: RUF012

    @property
    def quotes_labels(self) -> bool:
        """Label words are message contents, which stay out of logs."""
        return "positive_label" in self.mend


def as_flags(mends: Iterable[Mend]) -> str:
    """For a shell. Values of one setting are joined, since a flag replaces a variable rather than add to it."""
    merged: dict[str, dict[str, None]] = {}
    for mend in mends:
        for name, values in mend.items():
            merged.setdefault(name, {}).update(dict.fromkeys(values))
    return " ".join(_as_flag(name, ",".join(values)) for name, values in merged.items())


def _as_flag(name: str, value: str) -> str:
    return flag(name) + ("=" if value.startswith("-") else " ") + shlex.quote(value) if value else flag(name)


def pattern_for(text: str) -> str:
    """With a wildcard for what a list of names cannot hold, or a terminal should not be sent."""
    safe = "".join(letter if letter.isprintable() and letter not in ",\ufffd" else "*" for letter in text)
    if len(safe) > 4 * NAME_LENGTH:
        safe = safe[: 4 * NAME_LENGTH] + "*"
    return "*" * safe.startswith(" ") + safe.strip() + "*" * safe.endswith(" ")


def shown(name: str) -> str:
    printable = "".join(letter if letter.isprintable() else "?" for letter in name[:NAME_LENGTH])
    return printable + "..." * (len(name) > NAME_LENGTH) or "(no name)"


def listed(names: tuple[str, ...]) -> str:
    more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(map(shown, names[:NAMES_SHOWN])) + more
