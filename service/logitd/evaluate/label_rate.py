"""Following the share of positives, to tell when it has collapsed or exploded.

A broken feed of labels differs from a quiet night in that the features do not explain it. So a shift counts only
if it took the model by surprise, and is far beyond the stream's usual swings. It is over once the share has been
back for a while, and the model has caught up.
"""

import math
from typing import NamedTuple

import numpy as np

from logitd.compiled.arrays import quick_fields, restored
from logitd.compiled.jit import Array, Record, inline

# A swing is the logarithm of the recent odds over the usual ones. A shift takes one of at least SHIFT, and of
# SHIFT_SWINGS times their usual size. It has ended at half of that.
SHIFT, SHIFT_SWINGS, WIDEST_SWING = math.log(4), 3.5, 8.0
# The recent share is taken over so many of the rarer label, within these numbers of examples.
RARE_LABELS, SHORTEST, LONGEST = 25, 250, 100_000
USUAL_OVER, RECOVERY_OVER = 40, 200  # times as many examples
FEWEST_EXAMPLES = 2000
UNEXPLAINED = 0.25  # the least share of a shift that the model did not predict
CALIBRATED = 0.2
RARE_SHARE, LONGEST_PERIOD = 0.05, 200.0  # of a window of scores; see `renew_periods`

_STATE = np.dtype(
    [
        ("examples", "i8"),
        ("shift", "i8"),  # -1 after a collapse, 1 after an explosion, and 0 otherwise
        ("debt", "i8"),  # the examples for which the share has yet to be back
        *((share, "f8") for share in ("usual", "recent")),
        ("swing_square", "f8"),  # its usual mean
        ("importance", "f8"),  # this and the next are recent means too
        ("surplus", "f8"),  # of positives over predicted ones
        *((period, "f8") for period in ("negative_period", "positive_period")),
    ]
)


class Shift(NamedTuple):
    direction: int
    usual: float
    recent: float

    def __str__(self) -> str:
        change = "collapsed" if self.direction < 0 else "exploded"
        return f"the share of positive labels {change} from {self.usual:.3%}, and is {self.recent:.3%} now"


class LabelRate:
    def __init__(self, saved: Array | None) -> None:
        self.records = restored(np.zeros(1, _STATE) if saved is None else saved, _STATE)
        self._state = self.records[0]
        self._quick_state = quick_fields(self.records)

    @property
    def shift(self) -> Shift | None:
        state = self._state
        return (
            Shift(int(state["shift"]), float(state["usual"]), float(state["recent"]))
            if state["shift"]
            else None
        )

    @property
    def periods(self) -> tuple[float, float]:
        """For each label: a window of scores takes one example in so many."""
        state = self._quick_state
        return max(1.0, state["negative_period"][0]), max(1.0, state["positive_period"][0])

    def renew_periods(self, window: int) -> None:
        """Thin out the commoner label, so that a window of so many scores reaches back to enough of the rarer."""
        state = self._state
        usual = state["usual"]
        odds = usual / (1 - usual) if state["examples"] >= window and 0 < usual < 1 else 1.0
        wanted = RARE_SHARE / (1 - RARE_SHARE)
        state["negative_period"] = min(wanted / odds, LONGEST_PERIOD)
        state["positive_period"] = min(wanted * odds, LONGEST_PERIOD)

    def accept(self) -> bool:
        """Take the recent share as usual, and return whether that was done. One label alone is never usual."""
        state = self._state
        if min(state["recent"], 1 - state["recent"]) < 1 / LONGEST:
            return False
        state["usual"], state["shift"] = state["recent"], 0
        return True


@inline
def follow(state: Record, label: float, weight: float, predicted: float) -> None:
    """Take in one example."""
    rare = min(state.usual, 1 - state.usual)
    span = max(SHORTEST, RARE_LABELS / max(rare, RARE_LABELS / LONGEST))
    state.examples += 1
    share = 1 / min(span, state.examples)
    state.recent += share * (label - state.recent)
    state.importance += share * (weight - state.importance)
    state.surplus += share * (weight * (label - predicted) - state.surplus)
    swing = _swing(state)
    shift = max(SHIFT, SHIFT_SWINGS * math.sqrt(state.swing_square))
    if not state.shift:
        share = 1 / min(USUAL_OVER * span, state.examples)
        state.usual += share * (label - state.usual)
        state.swing_square += share * (swing * swing - state.swing_square)
        direction = int(swing > shift) - int(swing < -shift)
        unexplained = UNEXPLAINED * abs(state.recent - state.usual) * state.importance
        if direction * state.surplus > unexplained and state.examples >= max(FEWEST_EXAMPLES, 2 * span):
            state.shift = direction
            state.debt = 0
    elif state.shift * swing > shift / 2:
        state.debt = min(state.debt + 1, int(RECOVERY_OVER * span))
    elif state.debt:
        state.debt -= 1
    elif abs(state.surplus) <= CALIBRATED * rare * state.importance:
        state.shift = 0


@inline
def _swing(state: Record) -> float:
    above, below = state.recent * (1 - state.usual), state.usual * (1 - state.recent)
    return min(max(math.log((above + 1e-12) / (below + 1e-12)), -WIDEST_SWING), WIDEST_SWING)
