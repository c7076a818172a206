"""The results as Markdown and as a chart."""

import math
import os
import platform
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed.timing import Rate, Spread

RATES_HEADER = """\
| Work | logitd, examples/s | Beside | Its examples/s | Ratio | Examples | Log loss | Start-up, s |
|---|--:|---|--:|--:|--:|--:|--:|"""
BOUNDS_HEADER = "| Measure | Result |\n|---|--:|"


class Ratio(NamedTuple):
    work: str
    peer: str
    ours: Rate
    theirs: Rate

    @property
    def value(self) -> float | None:
        ours, theirs = self.ours.examples_a_second, self.theirs.examples_a_second
        return ours.median / theirs.median if ours and theirs else None


def rate_rows(ratios: list[Ratio]) -> str:
    """The rows of one workload. logitd's own figures stand once, in the first."""
    rows = []
    for ratio in ratios:
        sides = (ratio.theirs,) if rows else (ratio.ours, ratio.theirs)
        ours = ("", "") if rows else (ratio.work, _spread(ratio.ours.examples_a_second))
        counts = " / ".join(dict.fromkeys(f"{side.examples:,}" for side in sides))
        losses = " / ".join("–" if side.log_loss is None else f"{side.log_loss:.4f}" for side in sides)
        start_ups = " / ".join("–" if side.start_up is None else f"{side.start_up:.1f}" for side in sides)
        value = f"{ratio.value:.2f}x" if ratio.value else "–"
        rows.append(
            _row(*ours, ratio.peer, _spread(ratio.theirs.examples_a_second), value, counts, losses, start_ups)
        )
    return "\n".join(rows)


def bound_row(work: str, unit: str, values: list[float]) -> str:
    return _row(work, _spread(None if any(map(math.isnan, values)) else Spread.of(values), f" {unit}"))


def setting(scale: float, repeats: int) -> str:
    peers = ", ".join(f"{name} {version(name)}" for name in ("vowpalwabbit", "river", "scikit-learn"))
    return (
        f"{os.cpu_count()} cores ({platform.machine()}), Python {platform.python_version()}, {peers}. "
        f"Medians of {repeats}, with the range, at scale {scale:g}. In a pair, ours comes first."
    )


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _spread(spread: Spread | None, unit: str = "") -> str:
    if spread is None:
        return "too short to time"
    median, low, high = (f"{float(f'{value:.3g}'):,.10g}" for value in spread)
    return f"{median}{unit}" + (f" ({low}–{high})" if low != high else "")


def draw(ratios: list[Ratio], path: Path) -> None:
    """Each ratio to a peer."""
    from matplotlib.figure import Figure

    shown = [
        each for each in reversed(ratios) if each.value and not each.peer.startswith(("logitd", "limit"))
    ]
    values, places = [each.value or 0 for each in shown], range(len(shown))
    figure = Figure(figsize=(9, 1.2 + 0.3 * len(shown)), layout="constrained")
    axes = figure.subplots()
    axes.barh(places, [value - 1 for value in values], left=1, color="#2a7ab0")
    axes.set_yticks(places, [f"{each.work}  vs  {each.peer}" for each in shown])
    axes.secondary_yaxis("right").set_yticks(places, [f"{value:.2f}x" for value in values])
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_xlabel("logitd's rate over the peer's")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=120)
