"""--cross: a further feature for each pair of features from two fields."""

import math

from logitd import limits
from logitd.compiled.jit import at, inline
from logitd.compiled.primitives import copy_record
from logitd.decode.examples import Decoded, Entries
from logitd.decode.keys import joined
from logitd.decode.tree import Field, Tree
from logitd.outcomes import Outcome

# Pairs of a feature with itself add nothing, so the limit on features alone would not bound the time.
MOST_PAIRS = 4 * limits.FEATURES


@inline
def add_crosses(out: Decoded, tree: Tree, crosses: int) -> None:
    """Add the message's crossed features. Two categories give a category; a number gives a product."""
    counts = out.counts
    head = out.heads[at(out.counts.examples)]
    first = counts.partners
    _add_partners(out, tree, out.numbers, head.numbers_stop, counts.numbers, True)
    first_category = counts.partners
    _add_partners(out, tree, out.categories, head.categories_stop, counts.categories, False)
    for cross in range(crosses):
        lefts, rights = _split_sides(out, tree, first, 1 << cross)
        if lefts * rights > MOST_PAIRS:
            out.message.feature_fault = Outcome.TOO_MANY_FEATURES.value
            return
        for left in out.lefts[:lefts]:
            for right in out.rights[:rights]:
                wanted = not _is_repeat(out, tree, left, right, 1 << cross)
                if min(left, right) < first_category:
                    _write_pair(out, out.numbers, counts.numbers, left, right)
                    counts.numbers = min(counts.numbers + wanted, counts.number_limit)
                else:
                    _write_pair(out, out.categories, counts.categories, left, right)
                    counts.categories = min(counts.categories + wanted, counts.category_limit)


@inline
def _add_partners(
    out: Decoded, tree: Tree, entries: Entries, start: int, stop: int, has_values: bool
) -> None:
    """Copy the features that some cross names to `out.partners`."""
    partners = out.partners
    count = out.counts.partners
    for index in range(start, stop):
        field = tree.fields[at(entries.names[at(index)].field)]
        if field.cross_left | field.cross_right:
            partners.keys[at(count)] = entries.keys[at(index)]
            partners.values[at(count)] = entries.values[at(index)] if has_values else 1.0
            copy_record(partners.names, count, entries.names, index)
            count += 1
    out.counts.partners = count


@inline
def _split_sides(out: Decoded, tree: Tree, first: int, bit: int) -> tuple[int, int]:
    """How many partners are on the left of this cross, and how many on its right."""
    lefts = rights = 0
    for partner in range(first, out.counts.partners):
        out.lefts[at(lefts)] = out.rights[at(rights)] = partner
        lefts += _field_of(out, tree, partner).cross_left & bit != 0
        rights += _field_of(out, tree, partner).cross_right & bit != 0
    return lefts, rights


@inline
def _write_pair(out: Decoded, pairs: Entries, index: int, left: int, right: int) -> None:
    partners = out.partners
    product = partners.values[at(left)] * partners.values[at(right)]
    pairs.keys[at(index)] = joined(partners.keys[at(left)], partners.keys[at(right)])
    is_too_large = abs(product) > limits.NUMBER_SIZE  # and NaN, for a missing value, stays NaN
    pairs.values[at(index)] = math.copysign(limits.NUMBER_SIZE, product) if is_too_large else product
    copy_record(pairs.names, index, partners.names, left)
    name = pairs.names[at(index)]
    name.partner = right
    name.sparse |= partners.names[at(right)].sparse
    name.retired |= partners.names[at(right)].retired


@inline
def _is_repeat(out: Decoded, tree: Tree, left: int, right: int, bit: int) -> bool:
    """Whether to drop a pair: where the sides overlap, it comes in both orders, and a feature meets itself."""
    on_both_sides = _field_of(out, tree, left).cross_right & _field_of(out, tree, right).cross_left & bit
    return bool(on_both_sides and out.partners.keys[at(left)] >= out.partners.keys[at(right)])


@inline
def _field_of(out: Decoded, tree: Tree, partner: int) -> Field:
    return tree.fields[at(out.partners.names[at(partner)].field)]
