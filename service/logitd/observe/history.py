"""The model's whole life as a bounded list of points, for the live page."""

import math
import time
from collections.abc import Callable
from typing import Any

from logitd.evaluate.quality import Quality, finite
from logitd.observe.snapshot import Activity, Learning, Snapshot

HistoryPoint = dict[str, Any]

MOST_POINTS = 300
MOST_MARKS = 30
SECONDS_BETWEEN_POINTS = 1.0
GROWTH_BETWEEN_POINTS = 1.2  # catches the steep start of the curve, which a fast source passes in a moment


class History:
    """The learning curve, thinned to at most `MOST_POINTS` points."""

    def __init__(
        self, saved: dict[str, Any] | None = None, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._points: list[HistoryPoint] = list((saved or {}).get("points", []))
        self._marks: list[HistoryPoint] = list((saved or {}).get("marks", []))
        self._clock = clock
        self._examples: int = self._points[-1]["examples"] if self._points else 0
        self._due_at = -math.inf
        self._rate_mark: tuple[float, int] | None = None

    def due(self, examples: int) -> bool:
        """Whether it is time to record another point."""
        grown = examples > self._examples * GROWTH_BETWEEN_POINTS
        return grown or (examples != self._examples and self._clock() >= self._due_at)

    def record(self, snapshot: Snapshot) -> None:
        if snapshot.learning is None or not snapshot.learning.examples:
            return
        self._examples = snapshot.learning.examples
        self._due_at = self._clock() + SECONDS_BETWEEN_POINTS
        # Points from beyond here belong to a stretch that was rolled back.
        points = [point for point in self._points if point["examples"] < self._examples]
        points.append(
            point_of(snapshot.learning, snapshot.activity) | {"rate": self._rate(snapshot.activity)}
        )
        if len(points) > MOST_POINTS:
            del points[_most_crowded(points)]
        self._points = points  # swapped whole and never changed, so a reader needs no lock

    def mark(self, kind: str, examples: int) -> None:
        """Note a restart or a halt, at this age of the model."""
        earlier = [mark for mark in self._marks if mark["examples"] <= examples]
        self._marks = [*earlier, {"kind": kind, "examples": examples, "time": time.time()}][-MOST_MARKS:]

    def save(self) -> dict[str, Any]:
        """The points and marks, as a checkpoint keeps them and the constructor takes them."""
        return {"points": self._points, "marks": self._marks}

    def _rate(self, activity: Activity) -> float | None:
        """Examples a second since the last rate, once that is long enough ago to mean something."""
        now = self._clock()
        then, examples = self._rate_mark = self._rate_mark or (now, activity.examples)
        if now - then < SECONDS_BETWEEN_POINTS:
            return None
        self._rate_mark = now, activity.examples
        return (activity.examples - examples) / (now - then)


def point_of(learning: Learning, activity: Activity) -> HistoryPoint:
    """The curve's figures at this moment."""
    recent = Quality(learning.recent)
    return {
        "examples": learning.examples,
        "time": time.time(),
        "frozen_log_loss": Quality(learning.frozen).log_loss,
        "objective": finite(learning.objective),
        "best_objective": finite(learning.best_objective),
        "log_loss": recent.log_loss,
        "base_rate_log_loss": recent.base_rate_log_loss,
        "lag": sum(activity.lag.values()) if activity.lag and activity.ready else None,
    }


def _most_crowded(points: list[HistoryPoint]) -> int:
    """The inner point that is missed least, on a linear and a logarithmic axis alike."""
    first, last = points[0]["examples"], points[-1]["examples"]
    span = math.log1p((last - first) / first)
    places = [point["examples"] / last + math.log(point["examples"] / first) / span for point in points]
    return min(range(1, len(points) - 1), key=lambda index: places[index + 1] - places[index - 1])
