"""Which fields may be named in a metric. The keys of a map are users' data, so a map is watched only as a whole."""

import re
from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from logitd.watch.field_counts import FieldCounts

COMMON, STEADY = 0.1, 0.9  # shares of the examples
KEYS_PER_ENTRY = 8  # an object with more different keys than so many times its usual size is a map
_LIKE_AN_ID = re.compile(r"@|^\d+$|\d{3}|(?=.*\d)[0-9a-f]{6}|.{49}", re.IGNORECASE)


class Naming(NamedTuple):
    """An object's name ends in a dot, and the whole example's is empty."""

    rows: dict[str, int]  # of the common fields and maps that may be named, the commonest first
    maps: list[str]  # the objects that are surely maps


def names_in(counts: FieldCounts, watched: Collection[str], look_inside: bool) -> Naming:
    """`look_inside` says that enough examples have gone by for the keys of a map to have varied."""
    rows = counts.rows
    present, parents = rows["present"], rows["parent"]
    entries = np.bincount(parents[1:], present[1:], len(rows))
    keys = np.bincount(parents[1:], present[1:] > 0, len(rows))
    is_map = rows["is_crowded"] | (keys * present > KEYS_PER_ENTRY * entries)
    common = np.flatnonzero(present >= COMMON * counts.examples).tolist()
    names = dict(zip(common, counts.names(common), strict=True))
    children = defaultdict(list)
    for row in common[1:]:
        children[int(parents[row])].append(row)
    found: dict[str, int] = {}

    def visit(row: int) -> None:
        name = names[row]
        steady = [child for child in children[row] if present[child] >= STEADY * present[row]]
        own = {child: names[child].removeprefix(name).removesuffix(".") for child in children[row]}
        plain = [child for child in own if not _is_like_an_id(own[child])]
        is_record = bool(steady) and not is_map[row] and 2 * len(plain) > len(own)
        named = plain * is_record
        if not row:  # a column that every example has is no user's id, whatever it is called
            named += [child for child in steady if child not in named and "@" not in own[child]]
        elif name in watched:  # once taken for a map, always a map
            named = []
        if not named or not (is_record or name.endswith(".")):
            found[name] = row
        for child in named:
            if look_inside or not names[child].endswith("."):
                visit(child)

    visit(0)
    maps = [names[row] for row in common if row and is_map[row]]
    return Naming(dict(sorted(found.items(), key=lambda pair: -present[pair[1]])), maps)


@lru_cache(4096)
def _is_like_an_id(key: str) -> bool:
    return bool(_LIKE_AN_ID.search(key))


def label_of(name: str) -> str:
    """As the metrics and the log show it."""
    return f"{name}*" if is_group(name) else name


def is_group(name: str) -> bool:
    return not name or name.endswith(".")
