"""The results as Markdown and as a chart."""

import math
import os
import platform
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed.timing import Rate, Spread

RATES_HEADER = """\
| Work | logitd, examples/s | Beside | Its examples/s | Ratio | Goal | Examples | Log loss | Start-up, s |
|---|--:|---|--:|--:|---|--:|--:|--:|"""
BOUNDS_HEADER = "| Measure | Result | Goal |\n|---|--:|---|"


class Ratio(NamedTuple):
    work: str
    goal: float | None
    peer: str
    ours: Rate
    theirs: Rate

    @property
    def value(self) -> float | None:
        ours, theirs = self.ours.examples_a_second, self.theirs.examples_a_second
        return ours.median / theirs.median if ours and theirs else None

    def row(self) -> str:
        sides, value = (self.ours, self.theirs), self.value
        rates = [_spread(side.examples_a_second) for side in sides]
        goal = f"{self.goal:g}x: {_verdict(value and value >= self.goal)}" if self.goal else ""
        counts = " / ".join(dict.fromkeys(f"{side.examples:,}" for side in sides))
        losses = " / ".join("–" if side.log_loss is None else f"{side.log_loss:.4f}" for side in sides)
        start_ups = " / ".join("–" if side.start_up is None else f"{side.start_up:.1f}" for side in sides)
        ratio = f"{value:.2f}x" if value else "–"
        return _row(self.work, rates[0], self.peer, rates[1], ratio, goal, counts, losses, start_ups)


def bound_row(work: str, most: float, unit: str, values: list[float]) -> str:
    spread = None if any(map(math.isnan, values)) else Spread.of(values)
    return _row(
        work, _spread(spread, f" {unit}"), f"{most:g} {unit}: {_verdict(spread and spread.median < most)}"
    )


def setting(scale: float, repeats: int) -> str:
    peers = ", ".join(f"{name} {version(name)}" for name in ("vowpalwabbit", "river", "scikit-learn"))
    return (
        f"{os.cpu_count()} cores ({platform.machine()}), Python {platform.python_version()}, {peers}. "
        f"Medians of {repeats}, with the range, at scale {scale:g}. In a pair, ours comes first."
    )


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _verdict(met: object) -> str:
    return "not measured" if met is None else "met" if met else "**missed**"


def _spread(spread: Spread | None, unit: str = "") -> str:
    if spread is None:
        return "too short to time"
    median, low, high = (f"{float(f'{value:.3g}'):,.10g}" for value in spread)
    return f"{median}{unit}" + (f" ({low}–{high})" if low != high else "")


def draw(ratios: list[Ratio], path: Path) -> None:
    """Each ratio to a peer, beside its goal."""
    from matplotlib.figure import Figure

    shown = [each for each in reversed(ratios) if each.value and each.goal and each.goal >= 1]
    values, places = [each.value or 0 for each in shown], range(len(shown))
    figure = Figure(figsize=(9, 1.2 + 0.3 * len(shown)), layout="constrained")
    axes = figure.subplots()
    colours = [
        "#2a7ab0" if value >= (each.goal or 0) else "#d9903b"
        for value, each in zip(values, shown, strict=True)
    ]
    axes.barh(places, [value - 1 for value in values], left=1, color=colours)
    axes.scatter([each.goal for each in shown], places, marker="|", s=160, color="black", zorder=3)
    axes.set_yticks(places, [f"{each.work.split(', to ')[0]}  vs  {each.peer}" for each in shown])
    axes.secondary_yaxis("right").set_yticks(places, [f"{value:.2f}x" for value in values])
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_xlabel("logitd's rate over the peer's (black marks the goal; orange misses it)")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=120)
