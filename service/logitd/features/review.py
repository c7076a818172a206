"""The review: at set ages, the survey decides which fields are common, and how each is treated."""

import numpy as np

from logitd.compiled.jit import Array
from logitd.features.admission import RETURN_GAP
from logitd.features.cells import Cut
from logitd.features.index import Index
from logitd.features.names import BEFORE_PARTNER, FeatureNames, without_values
from logitd.features.rescaling import SETTLED_AFTER, TAIL, rescale
from logitd.features.slots import EMPTY, targets_of
from logitd.features.survey import FIRST_REVIEW, KEPT_VALUES, TALLY, Survey
from logitd.features.terms import FIRST_TERM, TERM, Draft, Side

LONGEST_PERIOD = 8192  # examples between reviews; until then, half the model's age
NEWCOMER_EXAMPLES = 64  # of a period, in which to look for new fields
COMMON_ABOVE, RARE_BELOW = 0.1, 0.01  # shares of the examples
FEWEST_SIGHTINGS = 3
FADE = 0.5  # of the tallies, at each review

EARLIEST, LATEST = 6e8, 4.2e9  # Unix times in 1989 and 2103
TIME_LEVELS = (0, 3, 6, 9)  # seconds, milliseconds, microseconds and nanoseconds
MOST_TIMES = 16

FEWEST_NEW = 16 * RETURN_GAP  # new categories, and examples, before a term is closed
CLOSED_BELOW, OPEN_ABOVE = 0.02, 0.04  # categories that come again, for each new one
FEWEST_RETURNS = 8
ID_SHARE = 0.5  # of an id's categories, so many are new


def review_fields(index: Index, survey: Survey, names: FeatureNames, draft: Draft, now: int) -> Array:
    """Change the draft and the index's scalings, and start the next period. Returns each term's moments."""
    _drop_rare_fields(survey, draft)
    _close_ids(survey["tallies"][: len(draft.terms)], draft.terms, now)
    moments = _review_numbers(index, survey, draft)
    _add_common_fields(index, survey, names, draft)
    _start_period(survey, len(draft.terms), now)
    return moments


def clear_tallies(survey: Survey, terms: list[int], now: int) -> None:
    """For terms that have just been added."""
    survey["tallies"][terms] = np.zeros(1, TALLY)
    survey["tallies"]["since"][terms] = now
    survey["values"][terms] = np.nan  # sorted last


def _presence(tallies: Array) -> Array:
    present = np.maximum(tallies["with_number"], tallies["with_category"])
    return np.asarray(present / np.maximum(tallies["examples"], 1))


def _drop_rare_fields(survey: Survey, draft: Draft) -> None:
    tallies = survey["tallies"][draft.fields]
    is_rare = (_presence(tallies) < RARE_BELOW) & (tallies["examples"] > 1 / RARE_BELOW)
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
    units = 10.0 ** np.array(TIME_LEVELS)
    fits = (
        (low[:, None] > EARLIEST * units)
        & (high[:, None] < LATEST * units)
        & ~draft.terms["crossed"][fields, None]
    )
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


def _close_ids(tallies: Array, terms: Array, now: int) -> None:
    """Close a term whose categories do not come again, as ids and instants do not; open it once they do."""
    new, returns, elapsed = tallies["new"], tallies["returns"], now - tallies["since"]
    is_due = (np.minimum(new, elapsed) >= FEWEST_NEW) & (np.arange(len(terms)) >= FIRST_TERM)
    is_mostly_new = (new >= ID_SHARE * elapsed * _presence(tallies)) | terms["is_time"]
    closes = is_due & is_mostly_new & (returns < CLOSED_BELOW * new)
    opens = terms["closed"] & (returns >= np.maximum(FEWEST_RETURNS, OPEN_ABOVE * new))
    terms["closed"] = (terms["closed"] | closes) & ~opens
    judged = is_due | opens
    tallies["new"][judged] = tallies["returns"][judged] = 0
    tallies["since"][judged] = now


def _start_period(survey: Survey, terms: int, now: int) -> None:
    for name in ("examples", "with_number", "with_category", "uncrossable"):
        survey["tallies"][name][:terms] *= FADE
    counts = survey["counts"][0]
    length = min(max(FIRST_REVIEW, now // 2), LONGEST_PERIOD)
    counts["review_at"] = now + length
    counts["tally_period"] = max(1.0, length / KEPT_VALUES)
    counts["newcomer_period"] = max(1.0, length / NEWCOMER_EXAMPLES)
    counts["newcomers"] = counts["newcomer_examples"] = 0
