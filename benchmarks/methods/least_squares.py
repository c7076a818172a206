"""Experiment 4: sparse least squares, f(x) = ‖Ax − b‖²/m + l1·‖x‖₁.

`python -m benchmarks.methods.least_squares [L1]` runs it at full size, and reports the memory taken.
"""

import resource
import sys
from typing import Any

import numpy as np
import scipy.sparse

from benchmarks.methods.adaptive import Vector
from logitd import minimize
from logitd.library.minimize import Minimum

NOISE = 0.5
_BLOCK = 2**22  # entries drawn at once


class LeastSquares:
    """Each row has one Gaussian entry in every stretch of 1/density columns. A tenth of the true x is not zero."""

    def __init__(self, m: int = 2500, n: int = 500, density: float = 0.02) -> None:
        random, stretch = np.random.default_rng(0), round(1 / density)
        self.m, self.n, self.per_row = m, n, n // stretch
        values, columns = np.empty(m * self.per_row), np.empty((m, self.per_row), np.int32)
        random.standard_normal(out=values)
        for block in np.array_split(columns, 1 + columns.size // _BLOCK):
            block[:] = np.arange(0, n, stretch) + random.integers(stretch, size=block.shape)
        starts = np.arange(m + 1, dtype=np.int32) * self.per_row
        self.a = scipy.sparse.csr_array((values, columns.ravel(), starts), (m, n))
        truth = random.normal(size=n) * (random.random(n) < 0.1)
        self.b = self.a @ truth + random.normal(0, NOISE, m)

    def value(self, x: Vector, l1: float = 0.0) -> Any:
        return np.mean((self.a @ x - self.b) ** 2) + l1 * np.abs(x).sum()

    def gradient(self, x: Vector) -> Vector:
        return self.a.T @ (self.a @ x - self.b) * (2 / self.m)

    def row_gradient(self, x: Vector, row: int) -> tuple[Vector, Vector]:
        entries = slice(row * self.per_row, (row + 1) * self.per_row)
        columns, values = self.a.indices[entries], self.a.data[entries]
        return columns, 2 * (values @ x[columns] - self.b[row]) * values

    def by_full_gradient(self, l1: float, steps: int = 500) -> Minimum:
        """The step is 1/L, with L from the edge of the spectrum of a random matrix."""
        rate = self.n / (2 * self.per_row * (1 + (self.n / self.m) ** 0.5) ** 2)
        options = {"optimizer": "sgd", "learning_rate": rate, "l1": l1, "steps": steps}
        return minimize(self.value, self.gradient, np.zeros(self.n), **options)

    def by_rows(self, l1: float, passes: int = 30, **options: Any) -> Minimum:
        options = {"optimizer": "adagrad", "learning_rate": 0.15, "epsilon": 1.0} | options
        options |= {"l1": l1, "samples": self.m, "steps": passes * self.m}
        return minimize(self.value, self.row_gradient, np.zeros(self.n), **options)

    def optimum(self, l1: float) -> Vector:
        """By scipy's LSQR, or scikit-learn's coordinate descent."""
        from scipy.sparse.linalg import lsqr
        from sklearn.linear_model import Lasso

        if l1:
            return Lasso(l1 / 2, fit_intercept=False, tol=1e-12).fit(self.a, self.b).coef_
        return lsqr(self.a, self.b, atol=1e-12, btol=1e-12)[0]


def main(l1: float = 0.0) -> None:
    problem = LeastSquares(500_000, 400_000, 1e-3)
    matrix_bytes = sum(part.nbytes for part in (problem.a.data, problem.a.indices, problem.a.indptr))
    by_rows = {"optimizer": "sgd", "learning_rate": 0.5 / problem.per_row}
    for name, solve in {
        "5 full steps": lambda: problem.by_full_gradient(l1, 5),
        "1 pass of rows": lambda: problem.by_rows(l1, 1, **by_rows),
    }.items():
        result = solve()
        print(f"l1 = {l1:g}, {name}: f from {result.history[0]:.2f} to {result.f:.2f}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(
        f"Matrix {matrix_bytes / 1e9:.2f} GB, peak memory {peak / 1e9:.2f} GB: {peak / matrix_bytes:.2f} times"
    )


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
