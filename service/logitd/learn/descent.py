"""The online update: each row is scored, then learned, in time proportional to its own entries."""

import math
from typing import NamedTuple

import numpy as np

from logitd.compiled.arrays import Boxed
from logitd.compiled.jit import Array, Record, at, inline, kernel
from logitd.compiled.primitives import copy_record, prefetch
from logitd.compiled.simd import LANES, add_each, block_at, gather, lanes_at, lanes_from, scatter, total
from logitd.features.rows import INTERCEPT, LOOK_AHEAD
from logitd.learn.penalties import Penalty, add_to_weight, apply_pending, exempt_from_penalties, weight_of
from logitd.learn.rules import Rule, move
from logitd.learn.schedules import ADAPTED_EVERY, TRACE_DECAY, TRACE_FADE, Schedule, adapt_factors, scheduled
from logitd.model.logistic import probability

SQUARES_CAP = 1e4  # on AdaGrad's sum of squares
LEAST_CURVATURE = 200.0  # that an average spans, so that it holds enough of a rare label
_SMALLEST_SCALE = 1e-100

Columns = Array | None  # None for all of them, which spares listing millions

# Every coordinate has these, then its rule's state. The running average of a weight is `weight - lag * lag_scale`,
# and its trace is `trace * trace_scale`. So one shared factor moves all of them on at once. `moved` is how far
# the weight has moved since the snapshot of that number was taken, and `seen` counts its updates.
COORDINATE = [(name, "f8") for name in ("raw", "lag", "trace", "moved", "snapshot", "seen")]
# What an optimizer keeps beside its coordinates.
STEP_STATE = np.dtype(
    [
        ("steps", "i8"),
        ("step_size", "f8"),  # η, before a group's factor
        ("mean_factor", "f8"),
        ("curvature", "f8"),  # since the last snapshot, as the sum of the squared errors
        ("step_sum", "f8"),
        ("lag_scale", "f8"),
        ("trace_scale", "f8"),
    ]
)


class Hyperparameters(NamedTuple):
    """All that steers an optimizer, but for its rule's own constants."""

    schedule: int
    rate: float  # c
    penalty: Penalty
    textbook: bool
    scale_free: bool
    recency: float  # for each example, the average takes in a share of recency / (steps + recency) ...
    horizon: float  # ... or of 1 / horizon, if that is more


class Memory(NamedTuple):
    """The arrays that an optimizer changes."""

    states: Array  # one STEP_STATE
    coordinates: Array
    groups: Array
    scratch: Array  # a row's coordinates between scoring and updating, in SIMD blocks of eight


@kernel
def descend(
    rule: Rule, hyper: Hyperparameters, memory: Memory, box: Boxed, steps: Array, logits: Array
) -> None:
    """Learn a row for each step. `logits` gets two for each: the last snapshot's, and the average's."""
    states, coordinates, groups, scratch = memory
    state = states[0]
    rows = box[0]
    for row in range(len(steps)):
        step = steps[at(row)]
        start, stop = rows.heads[at(row)].stop, rows.heads[at(row + 1)].stop
        state.steps += 1
        lag_gain, trace_gain = 1 / state.lag_scale, 1 / state.trace_scale
        step_sum, step_size, snapshot = state.step_sum, state.step_size, step.snapshot
        weights = lags = moves = 0.0
        for entry in range(start, stop, LANES):
            for ahead in range(LOOK_AHEAD - LANES, LOOK_AHEAD):
                prefetch(coordinates, rows.columns[at(entry + ahead)])
            block = block_at(scratch, entry - start)
            values = lanes_at(rows.values, entry)
            gather(block, coordinates, rows.columns, entry)
            apply_pending(block, hyper.penalty, step_sum, step_size, lag_gain)
            is_current = max(block.snapshot - snapshot + 1, 0.0)  # 1 or 0, with no branch
            block.moved = block.moved * is_current
            block.snapshot = snapshot
            weights += weight_of(block) * values
            lags += block.lag * values
            moves += block.moved * values
        logit = total(weights)
        logits[0, at(row)] = logit - total(moves)
        logits[1, at(row)] = logit - total(lags) * state.lag_scale

        predicted = probability(logit)
        error = step.importance * (predicted - step.label)
        state.curvature += error * error
        rate = scheduled(hyper.schedule, hyper.rate, state.steps)
        step_size = state.step_size = rate / _divisor(hyper, step)
        cap = math.inf if hyper.textbook else SQUARES_CAP
        trace_scale = state.trace_scale
        adapts = hyper.schedule == Schedule.ADAPTIVE and step.is_unseen
        # Backwards, so that the intercept is written after the padding that repeats it.
        for entry in range(stop - LANES, start - 1, -LANES):
            block = block_at(scratch, entry - start)
            gradient = error * lanes_at(rows.values, entry)
            factor = lanes_from(groups, "factor", rows.groups, entry)
            if adapts:
                add_each(groups, "hypergradient", rows.groups, entry, gradient * block.trace * trace_scale)
            direction, scale = move(rule, block, gradient, cap)
            change = add_to_weight(block, -step_size * factor * direction, factor * scale)
            block.lag += change * lag_gain
            block.moved += change
            block.seen += 1.0
            block.trace = TRACE_DECAY * block.trace - direction * trace_gain
            scatter(block, coordinates, rows.columns, entry)
        exempt_from_penalties(coordinates[INTERCEPT])
        state.step_sum += step_size * step.importance
        if adapts and state.steps % ADAPTED_EVERY == 0:
            state.mean_factor = adapt_factors(groups)
        _fade(hyper, state, step.snapshot_age, coordinates)


@inline
def _divisor(hyper: Hyperparameters, step: Record) -> float:
    """Of the step size, so that one c suits narrow and wide rows."""
    return math.sqrt(step.row_square) if hyper.scale_free else float(step.row_square)


@inline
def _fade(hyper: Hyperparameters, state: Record, snapshot_age: int, coordinates: Array) -> None:
    """Move every trace on by one example. The averages move only when a snapshot is taken."""
    if snapshot_age:
        while_young = snapshot_age * hyper.recency / (state.steps + hyper.recency)
        when_old = min(snapshot_age / hyper.horizon, state.curvature / LEAST_CURVATURE)
        state.lag_scale *= 1 - max(while_young, when_old)
        state.curvature = 0.0
    state.trace_scale *= TRACE_FADE
    if min(state.lag_scale, state.trace_scale) < _SMALLEST_SCALE:  # once in millions of examples
        for column in range(len(coordinates)):
            coordinates[column].lag *= state.lag_scale
            coordinates[column].trace *= state.trace_scale
        state.lag_scale = state.trace_scale = 1.0


@kernel
def add_served_weights(
    penalty: Penalty, memory: Memory, shares: tuple[float, float], columns: Columns, weights: Array
) -> None:
    """Add to `weights` these shares of the columns' last weights and of their averages. It changes no state."""
    states, coordinates, _, scratch = memory
    state = states[0]
    coordinate = scratch[0]
    for index in range(len(weights)):
        if columns is not None:
            prefetch(coordinates, columns[at(min(index + 16, len(columns) - 1))])
        copy_record(scratch, 0, coordinates, index if columns is None else columns[at(index)])
        apply_pending(coordinate, penalty, state.step_sum, state.step_size, 0.0)
        weight = weight_of(coordinate)
        if weight or not penalty.l1:  # a weight that L1 holds at zero stays exactly there
            weights[at(index)] += shares[0] * weight + shares[1] * (weight - coordinate.lag * state.lag_scale)


@kernel
def apply_all_penalties(penalty: Penalty, step_states: Array, coordinates: Array) -> None:
    """Leave each weight in its raw value, so that the penalty state can be thrown away."""
    step = step_states[0]
    for column in range(len(coordinates)):
        apply_pending(coordinates[column], penalty, step.step_sum, step.step_size, 0.0)
        coordinates[column].raw = weight_of(coordinates[column])
