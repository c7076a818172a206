"""The search for crosses: which pairs of fields explain errors that the model has recently made?

Each pair gets a small table of its cells, fitted to a sample of the errors. Each error is predicted before it is
learned, and the pair's score is by how many standard errors those predictions agree with the errors.
"""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np

from logitd.compiled.arrays import Boxed
from logitd.compiled.jit import Array, at, inline, kernel
from logitd.features.cells import Cut
from logitd.features.rescaling import is_skewed
from logitd.features.sampling import is_sampled
from logitd.features.scaling import SMALLEST_SPREAD
from logitd.features.survey import MOST_CANDIDATES, SEARCHED_EXAMPLES, Survey
from logitd.features.terms import MOST_SIDES, TERM, Draft, Side, sides_of

FIRST_SAMPLE_AT = 200  # examples
GROWTH = 0.6  # of the model's age, from one search to the next ...
LONGEST_PERIOD = 2**19  # ... up to so many examples
MARGIN = 0.8  # standard errors by which a score must pass the best that chance gives among so many pairs
FEWEST_PAIRS = 10  # fewer count as so many, since searches come again and again
OWN_SHARE = 0.25  # of the score that a side gets alone; it is taken off the pair's, which it inflates
MOST_ADDED = 4  # in one search
STRONGEST_SIDES, OTHER_SIDES = 18, 6  # the candidates: those that contribute most, and others in turn
CELL_WIDTHS = (1.0, 0.5, 0.25)  # spreads; the searches take them in turn
MOST_UNCROSSABLE = 0.1  # as a share of the examples in which a field has a category
PRIOR = 4.0  # the curvature that each cell starts with
NOISE_FLOOR = 0.3  # added to the variance of a score, so that a few tiny errors prove nothing
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class PairScores(NamedTuple):
    """The pairs of candidates that may be crossed, and each one's score."""

    pairs: list[tuple[int, int]]
    scores: Array


def is_search_due(survey: Survey, most: int, now: int) -> bool:
    """`most` is the budget of crosses."""
    return bool(most and now >= max(FIRST_SAMPLE_AT, survey["counts"]["search_at"][0]))


def score_pairs(survey: Survey) -> PairScores:
    """The long part of a search. It changes nothing."""
    counts = survey["counts"][0]
    sides = [sides_of(candidate) for candidate in survey["candidates"][: counts["candidates"]]]
    places = range(len(sides))
    pairs = [(one, other) for one, other in combinations(places, 2) if _may_cross(sides[one] + sides[other])]
    errors = survey["errors"][: counts["coded"]]
    singles = [(place, place) for place in places]
    found = _scores(survey["codes"][: len(errors), : len(sides)], errors, singles + pairs)
    alone, together = np.split(found, [len(singles)])
    own = np.array([max(alone[one], alone[other], 0) for one, other in pairs])
    return PairScores(pairs, together - OWN_SHARE * own)


def search(
    survey: Survey,
    draft: Draft,
    found: PairScores | None,
    moments: Array,
    effects: Array,
    most: int,
    now: int,
    seen_share: float,
) -> None:
    """If a search is due, and so pairs were `found`, add the best crosses to the draft and begin the next sample.

    `moments` and `effects` are by term: its number's centre and spread, and how far it moves the logit.
    The survey sees only `seen_share` of the examples, since shards learn the rest.
    """
    counts = survey["counts"][0]
    _drop_weakest(draft, effects, most)
    if found is None:
        return
    _add_best(survey, draft, found, effects, most)
    candidates = _candidates(survey, draft, moments, effects, int(counts["searches"]))
    length = min(int(GROWTH * now), LONGEST_PERIOD)
    survey["candidates"][: len(candidates)] = candidates
    counts["candidates"] = len(candidates)
    counts["coded"] = counts["errors"] = 0
    counts["searches"] += 1
    counts["search_at"] = now + length
    counts["search_period"] = max(1.0, seen_share * length / SEARCHED_EXAMPLES)


@inline
def awaits_error(survey: Boxed, now: int) -> bool:
    """Whether the cells of example number `now` were noted. Ask for each example in turn."""
    counts = survey[0].counts[0]
    return bool(counts.errors < counts.coded and is_sampled(now, counts.search_period))


@inline
def note_error(survey: Boxed, gradient: float, curvature: float) -> None:
    """Keep the error of that example."""
    counts = survey[0].counts[0]
    error = survey[0].errors[at(counts.errors)]
    error.gradient = gradient
    error.curvature = curvature
    counts.errors += 1


def _crosses(draft: Draft, effects: Array) -> Array:
    """The numbers of the crosses, weakest first. Those that have not been measured yet come last."""
    numbers = np.flatnonzero(draft.terms["sides"] > 1)
    strengths = [math.nan if number in draft.added else effects[number] for number in numbers.tolist()]
    return numbers[np.argsort(strengths, kind="stable")]


def _drop_weakest(draft: Draft, effects: Array, most: int) -> None:
    crosses = _crosses(draft, effects)
    draft.drop(crosses[: max(0, len(crosses) - most)])


def _add_best(survey: Survey, draft: Draft, found: PairScores, effects: Array, most: int) -> None:
    """Where the budget is used up, a new cross replaces the weakest if it would move the logit further."""
    counts = survey["counts"][0]
    candidates = survey["candidates"][: counts["candidates"]]
    sides = [sides_of(candidate) for candidate in candidates]
    # A field may have lost its term since the sample began.
    is_valid = [
        draft.derived(own)["key"][0] == key for own, key in zip(sides, candidates["key"], strict=True)
    ]
    valid = [place for place, (one, other) in enumerate(found.pairs) if is_valid[one] and is_valid[other]]
    pairs, scores = [found.pairs[place] for place in valid], found.scores[valid]
    errors = survey["errors"][: counts["coded"]]
    least = MARGIN + math.sqrt(2 * math.log(max(len(pairs), FEWEST_PAIRS)))
    room = MOST_ADDED
    for place in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > least)]:
        one, other = pairs[place]
        cross = draft.derived(sides[one] + sides[other])
        if not room or cross["key"][0] in draft.terms["key"]:
            continue
        crosses = _crosses(draft, effects)
        if len(crosses) == most:
            weakest = crosses[0]
            effect = scores[place] / math.sqrt(errors["curvature"].sum())
            if weakest in draft.added or not effect > effects[weakest]:
                return
            draft.drop(crosses[:1])
        draft.add(cross, [b""])
        room -= 1


def _may_cross(sides: list[Side]) -> bool:
    """A field may come twice only as a time's hour and weekday."""
    fields = {(side.field, side.cut if side.cut >= Cut.HOUR else None) for side in sides}
    return len(fields) == len(sides) <= MOST_SIDES


def _candidates(survey: Survey, draft: Draft, moments: Array, effects: Array, turn: int) -> Array:
    """What the next search may cross: fields, hours and weekdays, and the pairs that were found before."""
    terms = draft.terms
    is_single = (
        (terms["key"] != 0) & (terms["sides"] <= 1) & (terms["cuts"][:, 0] != Cut.DATE) & ~terms["crossed"]
    )
    is_single[draft.added] = False
    ranked = np.flatnonzero(is_single)
    ranked = ranked[np.argsort(-effects[ranked], kind="stable")]
    others = np.roll(ranked[STRONGEST_SIDES:], -turn * OTHER_SIDES)[:OTHER_SIDES]
    singles = [
        [side]
        for number in [*ranked[:STRONGEST_SIDES].tolist(), *others.tolist()]
        for side in sides_of(terms[number]) or _ways_to_cut(survey, terms, number, moments[number], turn)
    ]
    pairs = [
        sides_of(terms[number]) for number in _crosses(draft, effects)[::-1] if terms["sides"][number] == 2
    ]
    chosen = (singles[: MOST_CANDIDATES * 2 // 3] + pairs)[:MOST_CANDIDATES]
    return np.concatenate([np.zeros(0, TERM), *map(draft.derived, chosen)])


def _ways_to_cut(survey: Survey, terms: Array, field: int, moments: Array, turn: int) -> list[Side]:
    tally = survey["tallies"][field]
    center, spread = moments.tolist()
    sides: list[Side] = []
    if terms["is_time"][field]:
        return sides
    if tally["uncrossable"] < MOST_UNCROSSABLE * tally["with_category"]:
        sides.append(Side(field, Cut.CATEGORY))
    if spread >= SMALLEST_SPREAD:
        width = CELL_WIDTHS[turn % len(CELL_WIDTHS)]
        in_octaves = width == 1 and is_skewed(center, spread, np.nanmin(survey["values"][field]))
        level = round(math.log2(width * spread))
        sides.append(Side(field, Cut.OCTAVE) if in_octaves else Side(field, Cut.STEP, level))
    return sides


def _scores(codes: Array, errors: Array, pairs: list[tuple[int, int]]) -> Array:
    curvatures = errors["curvature"].copy()
    # What the intercept could explain is left out.
    gradients = errors["gradient"] - curvatures * errors["gradient"].sum() / max(curvatures.sum(), 1e-300)
    cells = np.zeros((1 << len(errors).bit_length(), 2))
    scores = np.zeros(len(pairs))
    _score_pairs(
        codes.T.copy(), gradients, curvatures, np.array(pairs, np.int64).reshape(-1, 2), cells, scores
    )
    return scores


@kernel
def _score_pairs(
    codes: Array, gradients: Array, curvatures: Array, pairs: Array, cells: Array, scores: Array
) -> None:
    mask = np.uint64(len(cells) - 1)
    for pair in range(len(pairs)):
        left, right = codes[pairs[pair, 0]], codes[pairs[pair, 1]]
        for cell in range(len(cells)):
            cells[at(cell), 0] = 0.0
            cells[at(cell), 1] = PRIOR
        agreement, variance = 0.0, NOISE_FLOOR
        for example in range(len(gradients)):
            one, other = left[at(example)], right[at(example)]
            if one and other:
                cell = at(np.uint64(one << 16 | other) * _MIXER >> np.uint64(40) & mask)
                gradient, curvature = gradients[at(example)], curvatures[at(example)]
                predicted = cells[cell, 0] / cells[cell, 1]
                agreement += predicted * gradient
                variance += predicted * predicted * (curvature + gradient * gradient) / 2
                cells[cell, 0] += gradient
                cells[cell, 1] += curvature
        scores[pair] = agreement / math.sqrt(variance)
