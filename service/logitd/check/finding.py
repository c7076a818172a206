"""A problem in the data, the settings that fix it, and how both are printed."""

import shlex
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from logitd.settings.model import flag

NAMES_SHOWN = 5
NAME_LENGTH = 60
Fix = Mapping[str, tuple[str, ...]]  # a setting's values; none for a switch


class Finding(NamedTuple):
    kind: str
    text: str  # holds field paths, and never a value
    fields: tuple[str, ...] = ()
    fix: Fix = {}  # noqa: RUF012

    @property
    def quotes_labels(self) -> bool:
        """Whether the fix holds label words. They are message contents, which stay out of logs."""
        return "positive_label" in self.fix


def as_flags(fixes: Iterable[Fix]) -> str:
    """Fixes as shell flags. Values of one setting are joined, since a flag replaces a variable's value."""
    merged: dict[str, dict[str, None]] = {}
    for fix in fixes:
        for name, values in fix.items():
            merged.setdefault(name, {}).update(dict.fromkeys(values))
    return " ".join(_as_flag(name, ",".join(values)) for name, values in merged.items())


def _as_flag(name: str, value: str) -> str:
    return flag(name) + ("=" if value.startswith("-") else " ") + shlex.quote(value) if value else flag(name)


def pattern_for(text: str) -> str:
    """A pattern that matches `text`, with a wildcard for what a list of names or a terminal cannot take."""
    safe = "".join(letter if letter.isprintable() and letter not in ",\ufffd" else "*" for letter in text)
    if len(safe) > 4 * NAME_LENGTH:
        safe = safe[: 4 * NAME_LENGTH] + "*"
    return "*" * safe.startswith(" ") + safe.strip() + "*" * safe.endswith(" ")


def printable_name(name: str) -> str:
    """A field's name, cut short and safe for a terminal."""
    printable = "".join(letter if letter.isprintable() else "?" for letter in name[:NAME_LENGTH])
    return printable + "..." * (len(name) > NAME_LENGTH) or "(no name)"


def list_names(names: tuple[str, ...]) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(map(printable_name, names[:NAMES_SHOWN])) + more
