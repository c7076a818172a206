"""The scaling of a common number, from its recent values. No few wild values can move it."""

import math
from typing import NamedTuple

import numpy as np

from logitd.compiled.jit import Array, Record, at, inline, kernel
from logitd.features.scaling import CLIP, SMALLEST_SPREAD
from logitd.features.survey import KEPT_VALUES

CENTRED_ABOVE = 0.6  # the share of the examples that have the number
SETTLED_AFTER = 200  # values; until then, a number's scaling is set anew at each review
TAIL = 0.1  # the share of the values that is clipped at each end
WIDENING = 1.2  # makes up for the clipping
FARTHEST = 3.0  # values are also clipped at so many widths of their densest half from their median
SPREAD_CHANGE, CENTRE_CHANGE = 2.0, 2.0  # a settled scaling stays, until this factor or so many spreads
SKEWED = 0.8  # the spread as a share of the mean
GRID_STEP = 0.7  # spreads, to the nearest power of two


class Moments(NamedTuple):
    """A robust mean and deviation."""

    center: float
    spread: float  # zero if the values are all the same


@inline
def robust_moments(ordered: Array) -> Moments:
    """Of sorted values."""
    count = len(ordered)
    median = ordered[count // 2]
    half = count // 2
    width = math.inf
    for first in range(count - half):
        width = min(width, ordered[first + half] - ordered[first])
    if width == 0:
        return _around_mode(ordered, median)
    tail = int(TAIL * count + 0.5)
    low = max(ordered[tail], median - FARTHEST * width)
    high = min(ordered[count - 1 - tail], median + FARTHEST * width)
    mean = _clipped_mean(ordered, low, high)
    square = 0.0
    for value in ordered:
        square += (max(low, min(value, high)) - mean) ** 2 / count
    return Moments(mean, WIDENING * math.sqrt(square))


@inline
def _around_mode(ordered: Array, mode: float) -> Moments:
    """Where most values are equal, the spread is set by how far the others usually lie from them."""
    low, high = 0, len(ordered) - 1
    others = 0
    for value in ordered:
        others += value != mode
    for _ in range(others // 2):  # drop the further half of them
        if mode - ordered[at(low)] > ordered[at(high)] - mode:
            low += 1
        else:
            high -= 1
    distance = max(mode - ordered[at(low)], ordered[at(high)] - mode)
    return Moments(_clipped_mean(ordered, mode - distance, mode + distance), 0.5 * distance)


@inline
def _clipped_mean(ordered: Array, low: float, high: float) -> float:
    excess = 0.0
    for value in ordered:
        excess += max(low, min(value, high)) - low
    return low + excess / len(ordered)


@kernel
def rescale(
    tallies: Array, ordered: Array, targets: Array, numerics: Array, scalings: Array, out: Array
) -> None:
    """Review each field's number, given its tally, its sorted values and its place among the numeric features.

    `out` gets their moments.
    """
    for field in range(len(targets)):
        tally = tallies[field]
        values = ordered[field, : min(tally.values, KEPT_VALUES)]
        moments = robust_moments(values)
        out[field, 0], out[field, 1] = moments
        numeric = numerics[targets[field]]
        scaling = scalings[targets[field]]
        if moments.spread < SMALLEST_SPREAD:
            continue
        numeric.lowest = max(values[0], moments.center - 2 * moments.spread)
        numeric.highest = min(values[-1], moments.center + 2 * moments.spread)
        if not (scaling.centred and numeric.count >= SETTLED_AFTER and scaling.limit == CLIP):
            if tally.with_number > CENTRED_ABOVE * tally.examples:
                _adopt(numeric, scaling, moments, values)
        elif len(values) >= SETTLED_AFTER:
            if not numeric.spread:  # from format 1: its weights suit its scaling, until the values move
                numeric.center, numeric.spread = moments
            elif _has_moved(numeric, moments):
                _adopt(numeric, scaling, moments, values)


@inline
def _has_moved(numeric: Record, moments: Moments) -> bool:
    ratio = moments.spread / numeric.spread
    shift = abs(moments.center - numeric.center) / numeric.spread
    return not (1 / SPREAD_CHANGE < ratio < SPREAD_CHANGE and shift < CENTRE_CHANGE)


@inline
def is_skewed(center: float, spread: float, lowest: float) -> bool:
    """Whether a number is like an amount or a count, whose ratios say more than its differences."""
    return lowest >= 0 and spread > SKEWED * center


@inline
def _adopt(numeric: Record, scaling: Record, moments: Moments, values: Array) -> None:
    numeric.center, numeric.spread = moments
    numeric.count = len(values)
    scaling.center = moments.center
    scaling.gain = 1 / moments.spread
    scaling.limit = CLIP
    scaling.centred = scaling.bucketed = True
    level = math.log2(GRID_STEP * moments.spread)
    if not scaling.has_grid or abs(level - scaling.grid_level) >= 1:
        scaling.grid_level = math.floor(level + 0.5)
    are_whole = True
    for value in values:
        are_whole &= value == np.floor(value)
    # Buckets suit a count, and other small whole numbers have a category each.
    is_count = is_skewed(moments.center, moments.spread, values[0])
    scaling.has_grid = not (are_whole and (is_count or scaling.grid_level <= 0))
