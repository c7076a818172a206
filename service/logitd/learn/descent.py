"""The online update: each row is scored, then learned, in time proportional to its own entries."""

import math
from typing import NamedTuple

import numpy as np

from logitd.compiled.arrays import Boxed
from logitd.compiled.jit import Array, Record, at, inline, kernel
from logitd.compiled.lanes import LANES, block_at, gather, lanes_at, scatter, total
from logitd.compiled.primitives import copy_record, prefetch
from logitd.features.rows import INTERCEPT, LOOK_AHEAD
from logitd.learn.logistic import probability
from logitd.learn.penalties import Penalty, catch_up, exempt, shift, weight_of
from logitd.learn.rules import Rule, move
from logitd.learn.schedules import TRACE_DECAY, TRACE_FADE, Schedule, adapt, scheduled

CEILING = 1e4  # on AdaGrad's sum of squares, for importance weights of 1
MEMORY = 10_000  # examples, for the running means of a row's size and importance
_FAINTEST = 1e-100

Columns = Array | None  # None for all of them, which spares listing millions

# Every coordinate has these, then its rule's state. The average of a weight is `weight - lag * pace.fade`,
# and its trace is `trace * pace.trace_fade`: so all of them move on at each example, though few are written.
COORDINATE = [("raw", "f8"), ("lag", "f8"), ("trace", "f8")]
PACE = np.dtype(
    [
        ("steps", "i8"),
        ("rate", "f8"),
        ("step_size", "f8"),
        ("overshoot_squares", "f8"),
        ("row_square", "f8"),
        ("importance", "f8"),
        ("importance_square", "f8"),
        ("clock", "f8"),
        ("fade", "f8"),
        ("trace_fade", "f8"),
    ]
)


class Plan(NamedTuple):
    schedule: int
    slowest: float
    fastest: float
    penalty: Penalty
    textbook: bool
    scale_free: bool
    recency: float  # the average takes in the newest weights with a share of recency / (steps + recency) ...
    horizon: float  # ... or of 1 / horizon, if that is more
    predicts_with_average: bool


@kernel
def descend(
    rule: Rule, plan: Plan, paces: Array, coordinates: Array, bench: Array, box: Boxed, logits: Array
) -> None:
    """Learn a row for each of `logits`, and leave there what it was scored beforehand.

    A row's coordinates wait on the `bench` in between, in blocks that are worked on like a single one.
    """
    pace, rows = paces[0], box[0]
    for row in range(len(logits)):
        start, head = rows.heads[at(row)].stop, rows.heads[at(row + 1)]
        pace.steps += 1
        gain, trace_gain, clock, step_size = 1 / pace.fade, 1 / pace.trace_fade, pace.clock, pace.step_size
        weights = lags = traces = 0.0
        for entry in range(start, head.stop, LANES):
            for ahead in range(LOOK_AHEAD - LANES, LOOK_AHEAD):
                prefetch(coordinates, rows.columns[at(entry + ahead)])
            block, values = block_at(bench, entry - start), lanes_at(rows.values, entry)
            gather(block, coordinates, rows.columns, entry)
            catch_up(block, plan.penalty, clock, step_size, gain)
            weights += weight_of(block) * values
            lags += block.lag * values
            traces += block.trace * values
        logit, lag, trace = total(weights), total(lags), total(traces)
        logits[at(row)] = logit - lag * pace.fade if plan.predicts_with_average else logit

        importance, ceiling, divisor = _normalise(plan, pace, head)
        error = importance * (probability(logit) - head.label)
        if plan.schedule == Schedule.ADAPTIVE:
            adapt(pace, error * trace * pace.trace_fade, plan.slowest, plan.fastest)
        step_size = pace.step_size = scheduled(plan.schedule, pace.rate, pace.steps) / divisor

        # Backwards, so that the intercept is written after the padding that repeats it.
        for entry in range(head.stop - LANES, start - 1, -LANES):
            block, values = block_at(bench, entry - start), lanes_at(rows.values, entry)
            direction, scale = move(rule, block, error * values, ceiling)
            change = shift(block, -step_size * direction, scale)
            block.lag += change * gain
            block.trace = TRACE_DECAY * block.trace + change * trace_gain
            scatter(block, coordinates, rows.columns, entry)
        exempt(coordinates[INTERCEPT])
        pace.clock += step_size * importance
        _fade(plan, pace, coordinates)


@inline
def _normalise(plan: Plan, pace: Record, head: Record) -> tuple[float, float, float]:
    """The importance, AdaGrad's ceiling and the step size's divisor, such that no unit of measure matters."""
    if plan.textbook:
        return head.weight, math.inf, 1.0
    share = 1 / min(pace.steps, MEMORY)
    pace.row_square += share * (head.square - pace.row_square)
    pace.importance += share * (head.weight - pace.importance)
    importance = head.weight / pace.importance
    pace.importance_square += share * (importance * importance - pace.importance_square)
    divisor = math.sqrt(pace.row_square) if plan.scale_free else pace.row_square
    return importance, CEILING * pace.importance_square, divisor


@inline
def _fade(plan: Plan, pace: Record, coordinates: Array) -> None:
    pace.fade *= 1 - max(plan.recency / (pace.steps + plan.recency), 1 / plan.horizon)
    pace.trace_fade *= TRACE_FADE
    if min(pace.fade, pace.trace_fade) < _FAINTEST:  # once in millions of examples
        for column in range(len(coordinates)):
            coordinates[column].lag *= pace.fade
            coordinates[column].trace *= pace.trace_fade
        pace.fade = pace.trace_fade = 1.0


@kernel
def add_settled(
    plan: Plan, paces: Array, coordinates: Array, bench: Array, share: float, columns: Columns, weights: Array
) -> None:
    """Add a share of these columns' settled weights: penalties paid, and averaged. It changes no state."""
    pace, coordinate = paces[0], bench[0]
    for index in range(len(weights)):
        copy_record(bench, 0, coordinates, index if columns is None else columns[at(index)])
        catch_up(coordinate, plan.penalty, pace.clock, pace.step_size, 0.0)
        weight = weight_of(coordinate)
        if weight or not plan.penalty.l1:  # a weight that L1 holds at zero stays exactly there
            weights[at(index)] += share * (weight if plan.textbook else weight - coordinate.lag * pace.fade)


@kernel
def pay_in_full(plan: Plan, paces: Array, coordinates: Array) -> None:
    """Leave each weight in its raw value, so that the debts can be thrown away."""
    pace = paces[0]
    for column in range(len(coordinates)):
        catch_up(coordinates[column], plan.penalty, pace.clock, pace.step_size, 0.0)
        coordinates[column].raw = weight_of(coordinates[column])
