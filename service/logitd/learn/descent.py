"""The online update: each row is scored, then learned, in time proportional to its own entries."""

import math
from typing import NamedTuple

import numpy as np

from logitd.compiled.jit import Array, Record, at, inline, kernel
from logitd.compiled.primitives import prefetch
from logitd.features.rows import INTERCEPT, LOOK_AHEAD, Rows
from logitd.learn.logistic import probability
from logitd.learn.penalties import Penalty, paid, shrunk
from logitd.learn.rules import Rule, move
from logitd.learn.schedules import TRACE_DECAY, TRACE_LIFE, Schedule, adapt, scheduled

CEILING = 1e4  # on AdaGrad's sum of squares, for importance weights of 1
MEMORY = 10_000  # examples, for the running means of a row's size and importance
_FAINTEST = 1e-200

# Every coordinate has these, then its rule's state. The average of a weight is `weight - lag * pace.fade`,
# so that all averages move on at each example though only the touched ones are written.
COORDINATE = [("raw", "f8"), ("lag", "f8"), ("trace", "f4"), ("touched", "u4")]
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
    ]
)
Debts = Array | None  # None without penalties, which compiles them away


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
    rule: Rule, plan: Plan, paces: Array, coordinates: Array, debts: Debts, rows: Rows, logits: Array
) -> None:
    """Learn a row for each of `logits`, and leave there what it was scored beforehand."""
    pace = paces[0]
    for row in range(len(logits)):
        start, head = rows.heads[at(row)].stop, rows.heads[at(row + 1)]
        pace.steps += 1
        now, gain = np.uint32(pace.steps), 0.0 if plan.textbook else 1 / pace.fade

        logit = lag = trace = 0.0
        for entry in range(start, head.stop):
            prefetch(coordinates, rows.columns[at(entry + LOOK_AHEAD)])
            column, value = rows.columns[at(entry)], rows.values[at(entry)]
            coordinate = coordinates[column]
            if debts is not None:
                prefetch(debts, rows.columns[at(entry + LOOK_AHEAD)])
                _pay(plan.penalty, pace, coordinate, debts[column], gain)
            logit += _weight(coordinate, debts, column) * value
            lag += coordinate.lag * value
            trace += _trace(coordinate, now) * value
        logits[at(row)] = logit - lag * pace.fade if plan.predicts_with_average else logit

        importance, ceiling, divisor = _normalise(plan, pace, head)
        error = importance * (probability(logit) - head.label)
        if plan.schedule == Schedule.ADAPTIVE:
            adapt(pace, error * trace, plan.slowest, plan.fastest)
        step_size = pace.step_size = scheduled(plan.schedule, pace.rate, pace.steps) / divisor

        for entry in range(start, head.stop):
            column = rows.columns[at(entry)]
            coordinate = coordinates[column]
            direction, scale = move(rule, coordinate, error * rows.values[at(entry)], ceiling)
            change = -step_size * direction
            if debts is None:
                coordinate.raw += change
            else:
                change = _move_with_credit(coordinate, debts[column], change, scale)
            coordinate.lag += change * gain
            coordinate.trace, coordinate.touched = TRACE_DECAY * _trace(coordinate, now) + change, now
        if debts is not None:
            debts[INTERCEPT].scale = 0.0
            pace.clock += step_size * importance
        _fade(plan, pace, coordinates)


@inline
def _weight(coordinate: Record, debts: Debts, column: int) -> float:
    if debts is None:
        return float(coordinate.raw)
    return shrunk(coordinate.raw, debts[column].credit)


@inline
def _trace(coordinate: Record, now: np.uint32) -> np.float32:
    return np.float32(coordinate.trace) * np.float32(np.uint32(now - coordinate.touched) <= TRACE_LIFE)


@inline
def _pay(penalty: Penalty, pace: Record, coordinate: Record, debt: Record, gain: float) -> None:
    before = shrunk(coordinate.raw, debt.credit)
    raw, credit = paid(penalty, coordinate.raw, debt, pace.clock, pace.step_size)
    coordinate.raw, debt.credit, debt.clock = raw, credit, pace.clock
    coordinate.lag += (shrunk(raw, credit) - before) * gain


@inline
def _move_with_credit(coordinate: Record, debt: Record, change: float, scale: float) -> float:
    """How far the weight moves, when the raw value moves by `change`."""
    before = shrunk(coordinate.raw, debt.credit)
    coordinate.raw += change
    debt.scale = scale
    return shrunk(coordinate.raw, debt.credit) - before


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
    if pace.fade < _FAINTEST:  # once in millions of examples
        for column in range(len(coordinates)):
            coordinates[column].lag *= pace.fade
        pace.fade = 1.0


@kernel
def add_settled(
    plan: Plan, paces: Array, coordinates: Array, debts: Debts, share: float, columns: Array, weights: Array
) -> None:
    """Add a share of these columns' settled weights: penalties paid, and averaged. It changes no state."""
    pace = paces[0]
    for index in range(len(columns)):
        column = columns[index]
        weight, credit = coordinates[column].raw, 0.0
        if debts is not None:
            weight, credit = paid(plan.penalty, weight, debts[column], pace.clock, pace.step_size)
            weight = shrunk(weight, credit)
        if weight or not credit:  # a weight that L1 holds at zero stays exactly there
            weights[index] += share * (weight - coordinates[column].lag * pace.fade)


@kernel
def pay_in_full(plan: Plan, paces: Array, coordinates: Array, debts: Array) -> None:
    """Leave each weight in its raw value, so that the debts can be thrown away."""
    for column in range(len(coordinates)):
        _pay(plan.penalty, paces[0], coordinates[column], debts[column], 0.0)
        coordinates[column].raw = shrunk(coordinates[column].raw, debts[column].credit)
