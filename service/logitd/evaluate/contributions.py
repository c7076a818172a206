"""How far each term moves the logit: the standard deviation of its share, over the examples lately measured."""

import numpy as np

from logitd.compiled.jit import Array, at, inline
from logitd.features.rows import Rows
from logitd.features.terms import PARTS, Layout, field_names

MEMORY = 10_000  # measured examples, or a quarter of the model's age if that is less

CONTRIBUTION = np.dtype(
    [
        ("key", "u8"),  # of the term that has this number
        ("examples", "i8"),
        ("sum", "f8"),
        ("squares", "f8"),
        ("share", "f8"),  # in the row being measured
    ]
)


@inline
def add_row(contributions: Array, weights: Array, rows: Rows, row: int) -> None:
    """Take in one row. The caller counts the examples."""
    start, stop = rows.heads[at(row)].stop, rows.heads[at(row + 1)].stop
    for entry in range(start, stop):
        if rows.columns[at(entry)] < len(weights):
            share = weights[rows.columns[at(entry)]] * rows.values[at(entry)]
            contributions[at(rows.groups[at(entry)] // PARTS)].share += share
    for entry in range(start, stop):
        own = contributions[at(rows.groups[at(entry)] // PARTS)]
        own.sum += own.share
        own.squares += own.share * own.share
        own.share = 0.0


def carried_over(former: Array, terms: Array, seen: int) -> Array:
    """The contributions to go on with under these terms, after `seen` examples. Old examples fade."""
    contributions = _matched(former, terms)
    kept = np.minimum(contributions["examples"], min(MEMORY, seen // 4))
    for name in ("sum", "squares"):
        contributions[name] *= kept / np.maximum(contributions["examples"], 1)
    contributions["examples"] = kept
    return contributions


def deviations(contributions: Array, terms: Array) -> Array:
    """For each of these terms; NaN for one that has not been measured."""
    own = _matched(contributions, terms)
    examples = np.where(own["examples"] > 0, own["examples"], np.nan)
    return np.asarray(np.sqrt(np.maximum(own["squares"] / examples - (own["sum"] / examples) ** 2, 0)))


def by_field_name(layout: Layout, effects: Array) -> dict[str, float]:
    """Those of the terms that are single fields, and that have been measured."""
    terms = layout.terms
    chosen = np.flatnonzero((terms["name_length"] > 0) & ~terms["crossed"] & ~np.isnan(effects)).tolist()
    names = field_names(layout)
    return {names[number].decode(errors="replace"): float(effects[number]) for number in chosen}


def _matched(contributions: Array, terms: Array) -> Array:
    """A record for each term, which is empty where the number has gone to another term."""
    matched = np.zeros(len(terms), CONTRIBUTION)
    matched[: len(contributions)] = contributions[: len(terms)]
    matched[matched["key"] != terms["key"]] = np.zeros(1, CONTRIBUTION)
    matched["key"] = terms["key"]
    return matched
