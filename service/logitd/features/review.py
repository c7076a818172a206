"""The review: at set ages, the survey decides which fields are common, and how each is treated."""

import numpy as np

from logitd.compiled.jit import Array
from logitd.features.cells import TIME_LEVELS, Cut, time_units
from logitd.features.index import Index
from logitd.features.names import BEFORE_PARTNER, FeatureNames, without_values
from logitd.features.rescaling import SETTLED_AFTER, TAIL, rescale
from logitd.features.slots import EMPTY, targets_of
from logitd.features.survey import FIRST_REVIEW, KEPT_VALUES, TALLY, Survey, presence
from logitd.features.terms import TERM, Draft, Side

LONGEST_PERIOD = 8192  # examples between reviews; until then, half the model's age
NEWCOMER_EXAMPLES = 64  # of a period, in which to look for new fields
COMMON_ABOVE, RARE_BELOW = 0.1, 0.01  # shares of the examples
FEWEST_SIGHTINGS = 3
FADE = 0.5  # of the tallies, at each review
MOST_TIMES = 16  # fields


def review_fields(index: Index, survey: Survey, names: FeatureNames, draft: Draft, now: int) -> Array:
    """Change the draft and the index's scalings, and start the next period. Returns each term's moments."""
    _drop_rare_fields(survey, draft)
    moments = _review_numbers(index, survey, draft)
    _add_common_fields(index, survey, names, draft)
    _start_period(survey, len(draft.terms), now)
    return moments


def clear_tallies(survey: Survey, terms: list[int], now: int) -> None:
    """For terms that have just been added."""
    survey["tallies"][terms] = np.zeros(1, TALLY)
    survey["tallies"]["since"][terms] = now
    survey["values"][terms] = np.nan  # sorted last


def _drop_rare_fields(survey: Survey, draft: Draft) -> None:
    tallies = survey["tallies"][draft.fields]
    is_rare = (presence(tallies) < RARE_BELOW) & (tallies["examples"] > 1 / RARE_BELOW)
    draft.drop(draft.fields[is_rare])


def _add_common_fields(index: Index, survey: Survey, names: FeatureNames, draft: Draft) -> None:
    counts = survey["counts"][0]
    newcomers = survey["newcomers"][: counts["newcomers"]]
    keys, sightings = np.unique(newcomers["key"], return_counts=True)
    common = keys[sightings >= max(FEWEST_SIGHTINGS, COMMON_ABOVE * counts["newcomer_examples"])]
    if not len(common):
        return
    # A field's name is taken from one of its features, which a full table may have refused.
    newcomers = newcomers[np.isin(newcomers["key"], common)]
    targets = targets_of(index.slots, newcomers["feature"].copy())
    newcomers, targets = newcomers[targets != EMPTY], targets[targets != EMPTY]
    firsts = np.unique(newcomers["key"], return_index=True)[1]
    newcomers, columns = newcomers[firsts], targets[firsts]
    is_number = newcomers["key"] == newcomers["feature"]
    columns[is_number] = index.numerics["column"][columns[is_number]]
    new = np.zeros(len(newcomers), TERM)
    new["key"] = newcomers["key"]
    new["sparse"] = newcomers["sparse"]
    stored = zip(names.stored(columns), is_number.tolist(), strict=True)
    field_names = [name if is_whole else without_values(name) for name, is_whole in stored]
    new["crossed"] = [BEFORE_PARTNER in name for name in field_names]
    draft.add(new, field_names)


def _review_numbers(index: Index, survey: Survey, draft: Draft) -> Array:
    fields = draft.fields
    targets = targets_of(index.slots, draft.terms["key"][fields])
    has_values = (targets != EMPTY) & (survey["tallies"]["values"][fields] > 0)
    fields, targets = fields[has_values], targets[has_values]
    tallies = survey["tallies"][fields]
    ordered = np.sort(survey["values"][fields], axis=1)
    found = np.zeros((len(fields), 2))
    rescale(tallies, ordered, targets, index.numerics, index.scalings, found)

    _imply_zeros(index.scalings, targets, draft.terms, fields, ordered)
    _derive_from_times(draft, fields, ordered, np.minimum(tallies["values"], KEPT_VALUES))
    moments = np.zeros((len(draft.terms), 2))
    moments[fields] = found
    return moments


def _imply_zeros(scalings: Array, targets: Array, terms: Array, fields: Array, ordered: Array) -> None:
    """A vector's coordinate is zero where it is left out, unless its values show that it is never zero."""
    is_sparse = terms["sparse"][fields]
    is_centred = scalings["centred"][targets]
    may_be_zero = (ordered == 0).any(axis=1) | np.isnan(ordered[:, SETTLED_AFTER])
    terms["implied"][fields] = is_sparse & is_centred & may_be_zero
    scalings["skips_zero"][targets] = is_sparse & (may_be_zero | ~is_centred)


def _derive_from_times(draft: Draft, fields: Array, ordered: Array, counts: Array) -> None:
    """A number is a Unix time if all but its tails lie in the years that one could."""
    tails = (TAIL * counts).astype(int)
    low, high = (ordered[np.arange(len(fields)), places] for places in (tails, counts - 1 - tails))
    fits = time_units(low) & time_units(high) & ~draft.terms["crossed"][fields, None]
    for place, unit in zip(*np.nonzero(fits), strict=True):
        field = int(fields[place])
        level = TIME_LEVELS[unit]
        new = np.concatenate(
            [draft.derived([Side(field, cut, level)]) for cut in (Cut.HOUR, Cut.WEEKDAY, Cut.DATE)]
        )
        if new["key"][0] in draft.terms["key"]:
            continue
        if draft.terms["is_time"][field]:  # its unit has changed
            draft.drop_derived(np.array([field]))
        if draft.terms["is_time"][field] or draft.terms["is_time"].sum() < MOST_TIMES:
            draft.terms["is_time"][field] = True
            draft.add(new, [b""] * len(new))


def _start_period(survey: Survey, terms: int, now: int) -> None:
    for name in ("examples", "with_number", "with_category", "uncrossable"):
        survey["tallies"][name][:terms] *= FADE
    counts = survey["counts"][0]
    length = min(max(FIRST_REVIEW, now // 2), LONGEST_PERIOD)
    counts["review_at"] = now + length
    counts["tally_period"] = max(1.0, length / KEPT_VALUES)
    counts["newcomer_period"] = max(1.0, length / NEWCOMER_EXAMPLES)
    counts["newcomers"] = counts["newcomer_examples"] = 0
