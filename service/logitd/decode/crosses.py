"""--cross: a further feature for each pair of features from two fields."""

from logitd import limits
from logitd.compiled.jit import Array, Record, at, inline, subroutine
from logitd.decode.examples import Examples
from logitd.decode.keys import joined
from logitd.decode.outcomes import Outcome
from logitd.decode.patterns import Patterns

# Pairs of a feature with itself add nothing, so the limit on features alone would not bound the time.
MOST_PAIRS = 4 * limits.FEATURES


@subroutine
def add_crosses(out: Examples, patterns: Patterns) -> None:
    """Two categories give a category. A pair with a number gives a number: their product."""
    tally, head = out.tally[0], out.heads[at(out.tally[0].examples)]
    numbers, categories = (head.numbers_stop, tally.numbers), (head.categories_stop, tally.categories)
    for cross in range(patterns.crosses):
        first, crossed_before = tally.partners, tally.numbers + tally.categories
        _enlist_partners(out, out.numbers, numbers, 1 << cross)
        first_category = tally.partners
        _enlist_partners(out, out.categories, categories, 1 << cross)
        lefts = _count_lefts(out, out.numbers, numbers, 1 << cross)
        lefts += _count_lefts(out, out.categories, categories, 1 << cross)
        if lefts * (tally.partners - first) > MOST_PAIRS:
            tally.feature_fault = Outcome.TOO_MANY_FEATURES.value
            return
        _pair(out, out.numbers, numbers, (first, tally.partners), 1 << cross, True)
        _pair(out, out.categories, categories, (first, first_category), 1 << cross, True)
        _pair(out, out.categories, categories, (first_category, tally.partners), 1 << cross, False)
        if tally.numbers + tally.categories == crossed_before:
            tally.partners = first
        if tally.numbers == tally.number_limit or tally.categories == tally.category_limit:
            return


@inline
def _enlist_partners(out: Examples, entries: Array, span: tuple[int, int], bit: int) -> None:
    tally = out.tally[0]
    for index in range(span[0], span[1]):
        if out.fields[at(entries[at(index)].field)].cross_right & bit:
            out.partners[at(tally.partners)] = entries[at(index)]
            tally.partners += 1


@inline
def _count_lefts(out: Examples, entries: Array, span: tuple[int, int], bit: int) -> int:
    count = 0
    for index in range(span[0], span[1]):
        count += out.fields[at(entries[at(index)].field)].cross_left & bit != 0
    return count


@subroutine
def _pair(
    out: Examples, entries: Array, span: tuple[int, int], partners: tuple[int, int], bit: int, numeric: bool
) -> None:
    tally = out.tally[0]
    pairs, limit = (out.numbers, tally.number_limit) if numeric else (out.categories, tally.category_limit)
    count = tally.numbers if numeric else tally.categories
    for index in range(span[0], span[1]):
        left = entries[at(index)]
        if not out.fields[at(left.field)].cross_left & bit or count == limit:
            continue
        for partner in range(partners[0], partners[1]):
            right, pair = out.partners[at(partner)], pairs[at(count)]
            pair.key = joined(left.key, right.key)
            pair.value = max(-limits.NUMBER_SIZE, min(left.value * right.value, limits.NUMBER_SIZE))
            pair.field, pair.partner, pair.start, pair.stop = left.field, partner, left.start, left.stop
            count = min(count + (not _is_repeat(out, left, right, bit)), limit)
    if numeric:
        tally.numbers = count
    else:
        tally.categories = count


@inline
def _is_repeat(out: Examples, left: Record, right: Record, bit: int) -> bool:
    """Where the two sides overlap, a pair comes up in both orders, and a feature meets itself."""
    on_both_sides = out.fields[at(left.field)].cross_right & out.fields[at(right.field)].cross_left & bit
    return bool((on_both_sides != 0) & (left.key >= right.key))
