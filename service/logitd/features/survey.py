"""What is noted of a sample of the examples while they are learned, for the next review and the next search."""

import math

import numpy as np

from logitd.compiled.arrays import State, by_field, reserved_record
from logitd.compiled.jit import Array, Record, at, inline
from logitd.decode.keys import NO_KEY, Key
from logitd.features.categories import derived_key
from logitd.features.context import Context, field_key, meet
from logitd.features.sampling import is_sampled
from logitd.features.slots import EMPTY
from logitd.features.terms import FIRST_TERM, MOST_TERMS, OTHER_FIELDS, TERM, term_of

Survey = Record

FIRST_REVIEW = 4  # examples
KEPT_VALUES = 256  # of each common field's number
MOST_NEWCOMERS = 2**18
MOST_CANDIDATES = 48
SEARCHED_EXAMPLES = 2**13

# Of one term. The first four count sampled examples, and fade at each review. A field is `uncrossable` where it has
# several categories, or one that was not admitted.
TALLY = np.dtype(
    [
        *((share, "f8") for share in ("examples", "with_number", "with_category", "uncrossable")),
        ("values", "i8"),  # how many have been kept, of which the last KEPT_VALUES are still there
        # Its categories that were new, and that came again, in all examples after number `since`.
        *((count, "i8") for count in ("new", "returns", "since")),
    ]
)
# A field that has no term, once for each sampled example that has it, with one of its features.
NEWCOMER = np.dtype([("key", "u8"), ("feature", "u8"), ("sparse", "?")])
_COUNTS = np.dtype(
    [
        *((age, "i8") for age in ("review_at", "search_at")),
        *((period, "f8") for period in ("tally_period", "newcomer_period", "search_period")),
        ("newcomers", "i8"),
        ("newcomer_examples", "i8"),  # that they were listed from
        ("searches", "i8"),
        ("candidates", "i8"),
        ("coded", "i8"),  # examples whose cells have been noted
        ("errors", "i8"),  # ... and of those, how many have been learned
    ]
)
_ERROR = np.dtype([("gradient", "f8"), ("curvature", "f8")])  # of the loss, by the logit
_SURVEY = np.dtype(
    [
        ("counts", _COUNTS, (1,)),
        ("tallies", TALLY, (MOST_TERMS,)),
        ("values", "f8", (MOST_TERMS, KEPT_VALUES)),
        # For the search: the derived terms that may be crossed, each example's cell in each, and its error.
        ("codes", "u2", (SEARCHED_EXAMPLES, MOST_CANDIDATES)),
        ("errors", _ERROR, (SEARCHED_EXAMPLES,)),
        ("candidates", TERM, (MOST_CANDIDATES,)),
        ("newcomers", NEWCOMER, (MOST_NEWCOMERS,)),
    ]
)


def restored_survey(state: State, examples: int, textbook: bool) -> Survey:
    """From `survey_state`. With no state, it begins now; under --textbook, nothing is ever sampled."""
    survey = reserved_record(_SURVEY)
    counts = survey["counts"][0]
    counts["review_at"] = 2**62 if textbook else examples + FIRST_REVIEW
    counts["tally_period"] = counts["newcomer_period"] = math.inf if textbook else 1.0
    counts["search_period"] = math.inf
    for name, saved in state.items():
        if survey[name].dtype.names:
            for field, values in by_field(saved).items():
                survey[name][field][: len(values)] = values
        else:
            rows, columns = saved.shape
            survey[name][:rows, :columns] = saved
    return survey


def survey_state(survey: Survey, terms: int) -> State:
    """A copy of the parts that are in use."""
    counts = survey["counts"][0]
    used = {
        "counts": survey["counts"],
        "tallies": survey["tallies"][:terms],
        "values": survey["values"][:terms],
        "codes": survey["codes"][: counts["coded"], : counts["candidates"]],
        "errors": survey["errors"][: counts["errors"]],
        "candidates": survey["candidates"][: counts["candidates"]],
        "newcomers": survey["newcomers"][: counts["newcomers"]],
    }
    return {name: array.copy() for name, array in used.items()}


def presence(tallies: Array) -> Array:
    """The share of the sampled examples that have each field."""
    present = np.maximum(tallies["with_number"], tallies["with_category"])
    return np.asarray(present / np.maximum(tallies["examples"], 1))


@inline
def take_survey(context: Context, before: Record, example: Record) -> None:
    """After the example has been encoded, while the rows' scratch space holds its fields."""
    survey = context.table.survey[0]
    counts = survey.counts[0]
    if is_sampled(context.now, counts.tally_period):
        _tally(context, survey)
    if is_sampled(context.now, counts.newcomer_period) and counts.newcomers < MOST_NEWCOMERS:
        _list_newcomers(context, survey, before, example)
    if is_sampled(context.now, counts.search_period) and counts.coded < SEARCHED_EXAMPLES:
        for candidate in range(counts.candidates):
            key = derived_key(context, survey.candidates[candidate])
            survey.codes[counts.coded, candidate] = 0 if key == NO_KEY else max(np.uint16(key), 1)
        counts.coded += 1


@inline
def _tally(context: Context, survey: Survey) -> None:
    terms = context.table.layout.terms
    for term in range(FIRST_TERM, len(terms)):
        held = context.rows.held[at(term)]
        tally = survey.tallies[at(term)]
        has_category = held.category_stamp == context.stamp
        tally.examples += 1
        tally.with_category += has_category
        tally.uncrossable += has_category & ((held.category == NO_KEY) | (held.category_column == EMPTY))
        is_sparse = terms[at(term)].sparse
        left_out = 0.0 if is_sparse else math.nan
        value = held.number if held.number_stamp == context.stamp else left_out
        if not math.isnan(value):
            tally.with_number += value != 0 or not is_sparse
            survey.values[term, tally.values % KEPT_VALUES] = value
            tally.values += 1


@inline
def _list_newcomers(context: Context, survey: Survey, before: Record, example: Record) -> None:
    numbers = context.source.numbers
    categories = context.source.categories
    survey.counts[0].newcomer_examples += 1
    for entry in range(before.numbers_stop, example.numbers_stop):
        key = numbers.keys[at(entry)]
        is_sparse = numbers.names[at(entry)].sparse
        if abs(numbers.values[at(entry)]) > 0 or not is_sparse:
            _list_if_new(context, survey, key, key, is_sparse)
    for entry in range(before.categories_stop, example.categories_stop):
        name = categories.names[at(entry)]
        if not name.retired:
            _list_if_new(context, survey, field_key(context, name), categories.keys[at(entry)], False)


@inline
def _list_if_new(context: Context, survey: Survey, key: Key, feature: Key, is_sparse: bool) -> None:
    counts = survey.counts[0]
    has_room = counts.newcomers < MOST_NEWCOMERS
    if has_room and term_of(context.table.layout, key) == OTHER_FIELDS and not meet(context, key):
        newcomer = survey.newcomers[at(counts.newcomers)]
        newcomer.key = key
        newcomer.feature = feature
        newcomer.sparse = is_sparse
        counts.newcomers += 1
