"""`python -m benchmarks.methods` runs all five experiments, and draws them for docs/methods.md."""

from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np

from benchmarks.methods import adaptive, subgradient
from benchmarks.methods.least_squares import LeastSquares
from benchmarks.methods.logistic import RATES, Logistic

IMAGES = Path(__file__).parents[2] / "docs" / "images"
FLOOR = 1e-13  # gaps below this are rounding


def valley(left: Any, middle: Any, right: Any) -> None:
    w1, w2 = np.meshgrid(*[np.linspace(-0.1, 1.1, 100)] * 2)
    for axes, flatness in ((left, 0.01), (middle, 0.1)):
        axes.contour(w1, w2, np.sqrt(w1**2 + flatness * w2**2), 12, colors="0.85", linewidths=0.8)
        for rule, colour in (("sgd", "C0"), ("adagrad", "C2")):
            axes.plot(*adaptive.valley(rule, flatness)[1].T, ".-", color=colour, label=rule)
        axes.set(title=f"w₁² + {flatness}·w₂², 100 steps", xlabel="w₁", ylabel="w₂")
    for rate, colour in ((0.1, "C0"), (1.1, "C3")):
        result, _ = adaptive.valley("sgd", 0.01, rate)
        right.semilogy(result.history, colour, label=f"c = {rate}: stopped by {result.stopped_by}")
    right.set(title="Descent with a long step", xlabel="step", ylabel="f", ylim=(1e-3, 1e17))


def flat_points(left: Any, middle: Any, right: Any) -> None:
    for rule in adaptive.RULES:
        left.plot(adaptive.cubic(rule)[1], label=rule)
        middle.plot(np.hypot(*adaptive.saddle(rule)[1].T), label=rule)
        right.plot(np.hypot(*adaptive.saddle(rule, 1e-3)[1].T), label=rule)
    left.axhline(0, color="0.7", linewidth=0.8)
    left.set(title="x³ from 1", xlabel="step", ylabel="x", xlim=(0, 100), ylim=(-1, 1.05))
    for axes, start in ((middle, "(1, 0)"), (right, "(1, 0.001)")):
        axes.set(title=f"x² − y² from {start}", xlabel="step", ylabel="distance from the saddle")
        axes.set(xlim=(0, 200), ylim=(-0.05, 2))


def corners(left: Any, middle: Any, right: Any) -> None:
    grid = np.meshgrid(np.linspace(-0.3, 1.6, 191), np.linspace(-0.8, 0.8, 161))
    left.contour(*grid, subgradient.diamond(grid), np.arange(0.25, 3, 0.25), colors="0.85", linewidths=0.8)
    left.plot([-0.3, 0, 1, 0, -0.3], [0.35, 0.5, 0, -0.5, -0.35], label="f = 1")
    left.quiver(*subgradient.CORNER, *-subgradient.CORNER_SUBGRADIENT, scale=4, scale_units="xy", angles="xy")
    left.set(title="|x₁| + 2|x₂|: −g points uphill", xlabel="x₁", ylabel="x₂")
    pieces = subgradient.Pieces()
    for name in subgradient.SCHEDULES:
        result = pieces.descend(name)
        if name == "0.05":
            middle.loglog(result.history - pieces.optimum, "0.85", linewidth=0.3)
        middle.loglog(result.best_history - pieces.optimum, label=name)
    middle.set(
        title="max(aᵢᵀx + bᵢ); grey is f at 0.05", xlabel="step", ylabel="f_best − f*", xlim=(10, 30_000)
    )
    for steps, gaps in zip(subgradient.NOISY_STEPS, pieces.noisy_gaps().T, strict=True):
        right.hist(gaps, np.linspace(0, 1.2, 49), alpha=0.7, label=f"{steps:,} steps")
    right.set(title="Noisy subgradients, 100 runs", xlabel="f_best − f*", ylabel="runs")


def least_squares(left: Any, right: Any) -> None:
    problem = LeastSquares()
    for axes, l1 in ((left, 0.0), (right, 0.003)):
        optimum = problem.value(problem.optimum(l1), l1)
        for name, result in (
            ("full gradient", problem.by_full_gradient(l1)),
            ("one row", problem.by_rows(l1)),
        ):
            axes.semilogy(result.history[:31] / optimum - 1, label=name)
            print(f"least squares, l1 = {l1}, {name}: {result.f / optimum - 1:.2e} above the optimum")
        axes.set(title=f"Least squares, l1 = {l1:g}", xlabel="passes over the matrix", ylabel="f / f* − 1")


def logistic(left: Any, middle: Any, right: Any) -> None:
    passes = (1, 2, 3, 5, 8, 12, 16, 20)
    for axes, penalty in ((middle, "l1"), (right, "l2")):
        problem = Logistic(penalty)
        gaps = problem.by_full_gradient().history - problem.optimum(False)
        left.semilogy(gaps[gaps > FLOOR], label=penalty)
        optimum = problem.optimum(True)
        for rule in RATES:
            excess = [problem.by_worker(rule, count) / optimum - 1 for count in passes]
            axes.semilogy(passes, excess, ".-", label=rule)
            print(f"logistic, {penalty}, {rule}: {excess[-1]:.3%} above the optimum")
        axes.axhline(0.01, color="0.7", linewidth=0.8)
        axes.set(title=f"The worker, {penalty} = 0.001", xlabel="passes", ylabel="f / f* − 1")
        axes.set_xticks([1, 5, 10, 15, 20])
    left.set(title="Full gradient", xlabel="step", ylabel="f − f*")


def main() -> None:
    IMAGES.mkdir(exist_ok=True)
    plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False, "axes.titlesize": 11})
    for draw in (valley, flat_points, corners, least_squares, logistic):
        figure, row = plt.subplots(1, draw.__code__.co_argcount, figsize=(11, 3.4), layout="constrained")
        draw(*row)
        for axes in row:
            axes.legend(fontsize=9)
        figure.savefig(IMAGES / f"methods-{draw.__name__.replace('_', '-')}.png", dpi=90)


if __name__ == "__main__":
    main()
