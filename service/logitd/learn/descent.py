"""The online update: each row is scored, then learned, in time proportional to its own entries."""

import math
from typing import NamedTuple

import numpy as np

from logitd.compiled.arrays import Boxed
from logitd.compiled.jit import Array, Record, at, inline, kernel
from logitd.compiled.primitives import copy_record, prefetch
from logitd.compiled.simd import LANES, block_at, gather, lanes_at, scatter, total
from logitd.features.rows import INTERCEPT, LOOK_AHEAD
from logitd.learn.penalties import Penalty, add_to_weight, apply_pending, exempt_from_penalties, weight_of
from logitd.learn.rules import Rule, move
from logitd.learn.schedules import TRACE_DECAY, TRACE_FADE, Schedule, adapt_rate, scheduled
from logitd.model.logistic import probability

SQUARES_CAP = 1e4  # on AdaGrad's sum of squares, for importance weights of 1
MEMORY = 10_000  # examples, for the running means of a row's size and importance
_SMALLEST_SCALE = 1e-100

Columns = Array | None  # None for all of them, which spares listing millions

# Every coordinate has these, then its rule's state. The running average of a weight is `weight - lag * lag_scale`,
# and its trace is `trace * trace_scale`. So one shared factor moves all of them on at each example.
COORDINATE = [("raw", "f8"), ("lag", "f8"), ("trace", "f8")]
# What an optimizer keeps beside its coordinates.
STEP_STATE = np.dtype(
    [
        ("steps", "i8"),
        ("rate", "f8"),  # c
        ("step_size", "f8"),  # η
        ("hypergradient_squares", "f8"),
        ("row_square", "f8"),  # this and the next two are running means
        ("importance", "f8"),
        ("importance_square", "f8"),
        ("step_sum", "f8"),
        ("lag_scale", "f8"),
        ("trace_scale", "f8"),
    ]
)


class Hyperparameters(NamedTuple):
    """All that steers an optimizer, but for its rule's own constants."""

    schedule: int
    slowest: float  # this and the next bound a learned c
    fastest: float
    penalty: Penalty
    textbook: bool
    scale_free: bool
    recency: float  # the average takes in the newest weights with a share of recency / (steps + recency) ...
    horizon: float  # ... or of 1 / horizon, if that is more
    predicts_with_average: bool


@kernel
def descend(
    rule: Rule,
    hyper: Hyperparameters,
    step_states: Array,
    coordinates: Array,
    scratch: Array,
    box: Boxed,
    logits: Array,
) -> None:
    """Learn a row for each of `logits`, and leave there what it was scored beforehand.

    Between scoring and updating, a row's coordinates are held in `scratch`, in SIMD blocks of eight.
    """
    step = step_states[0]
    rows = box[0]
    for row in range(len(logits)):
        start = rows.heads[at(row)].stop
        head = rows.heads[at(row + 1)]
        step.steps += 1
        lag_gain, trace_gain = 1 / step.lag_scale, 1 / step.trace_scale
        step_sum = step.step_sum
        step_size = step.step_size
        weights = lags = traces = 0.0
        for entry in range(start, head.stop, LANES):
            for ahead in range(LOOK_AHEAD - LANES, LOOK_AHEAD):
                prefetch(coordinates, rows.columns[at(entry + ahead)])
            block = block_at(scratch, entry - start)
            values = lanes_at(rows.values, entry)
            gather(block, coordinates, rows.columns, entry)
            apply_pending(block, hyper.penalty, step_sum, step_size, lag_gain)
            weights += weight_of(block) * values
            lags += block.lag * values
            traces += block.trace * values
        logit, lag, trace = total(weights), total(lags), total(traces)
        logits[at(row)] = logit - lag * step.lag_scale if hyper.predicts_with_average else logit

        importance, cap, divisor = _normalise(hyper, step, head)
        error = importance * (probability(logit) - head.label)
        if hyper.schedule == Schedule.ADAPTIVE:
            adapt_rate(step, error * trace * step.trace_scale, hyper.slowest, hyper.fastest)
        step_size = step.step_size = scheduled(hyper.schedule, step.rate, step.steps) / divisor

        # Backwards, so that the intercept is written after the padding that repeats it.
        for entry in range(head.stop - LANES, start - 1, -LANES):
            block = block_at(scratch, entry - start)
            direction, scale = move(rule, block, error * lanes_at(rows.values, entry), cap)
            change = add_to_weight(block, -step_size * direction, scale)
            block.lag += change * lag_gain
            block.trace = TRACE_DECAY * block.trace + change * trace_gain
            scatter(block, coordinates, rows.columns, entry)
        exempt_from_penalties(coordinates[INTERCEPT])
        step.step_sum += step_size * importance
        _fade(hyper, step, coordinates)


@inline
def _normalise(hyper: Hyperparameters, step: Record, head: Record) -> tuple[float, float, float]:
    """The importance, AdaGrad's cap and the step size's divisor, such that no unit of measure matters."""
    if hyper.textbook:
        return head.weight, math.inf, 1.0
    share = 1 / min(step.steps, MEMORY)
    step.row_square += share * (head.square - step.row_square)
    step.importance += share * (head.weight - step.importance)
    importance = head.weight / step.importance
    step.importance_square += share * (importance * importance - step.importance_square)
    divisor = math.sqrt(step.row_square) if hyper.scale_free else step.row_square
    return importance, SQUARES_CAP * step.importance_square, divisor


@inline
def _fade(hyper: Hyperparameters, step: Record, coordinates: Array) -> None:
    """Move every average and trace on by one example."""
    step.lag_scale *= 1 - max(hyper.recency / (step.steps + hyper.recency), 1 / hyper.horizon)
    step.trace_scale *= TRACE_FADE
    if min(step.lag_scale, step.trace_scale) < _SMALLEST_SCALE:  # once in millions of examples
        for column in range(len(coordinates)):
            coordinates[column].lag *= step.lag_scale
            coordinates[column].trace *= step.trace_scale
        step.lag_scale = step.trace_scale = 1.0


@kernel
def add_served_weights(
    hyper: Hyperparameters,
    step_states: Array,
    coordinates: Array,
    scratch: Array,
    share: float,
    columns: Columns,
    weights: Array,
) -> None:
    """Add a share of these columns' weights as they are served: penalised and averaged. It changes no state."""
    step = step_states[0]
    coordinate = scratch[0]
    for index in range(len(weights)):
        if columns is not None:
            prefetch(coordinates, columns[at(min(index + 16, len(columns) - 1))])
        copy_record(scratch, 0, coordinates, index if columns is None else columns[at(index)])
        apply_pending(coordinate, hyper.penalty, step.step_sum, step.step_size, 0.0)
        weight = weight_of(coordinate)
        if weight or not hyper.penalty.l1:  # a weight that L1 holds at zero stays exactly there
            weights[at(index)] += share * (
                weight if hyper.textbook else weight - coordinate.lag * step.lag_scale
            )


@kernel
def apply_all_penalties(penalty: Penalty, step_states: Array, coordinates: Array) -> None:
    """Leave each weight in its raw value, so that the penalty state can be thrown away."""
    step = step_states[0]
    for column in range(len(coordinates)):
        apply_pending(coordinates[column], penalty, step.step_sum, step.step_size, 0.0)
        coordinates[column].raw = weight_of(coordinates[column])
