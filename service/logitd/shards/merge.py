"""Merging what the shards have learned of one optimizer's weights.

Shard k has moved a weight by Δₖ, under a pull sₖ = κ·Σ step size·q(1−q)·x². On a quadratic loss it has then gone
ρₖ = 1 − exp(−sₖ) of the way to its optimum, and one learner with all the examples would have gone 1 − exp(−Σsₖ). So

    Δ = ΣΔₖ · (1 − exp(−Σsₖ)) / Σρₖ

which is a sum for rare features and a mean for common ones. κ is 1 for a feature that alone decides its rows. Other
features that come with it remove the same error, so its own share of the way shrinks, and κ grows by as much. That
depends on the data, so each round tries several on rows that no shard has learned. An infinite κ gives the mean.
"""

import math

import numpy as np

from logitd.compiled.jit import Array, kernel
from logitd.learn.optimizer import Optimizer
from logitd.learn.penalties import Penalty, apply_pending
from logitd.shards.model_copy import OptimizerPart, put, taken

COUPLINGS = (1.0, 2.0, 4.0, 8.0, 16.0, 64.0, math.inf)  # the values of κ that are tried
_PULLS = (1e-12, 1e3)  # bounds, within which no ratio below is 0 / 0
_MOVED_TOGETHER = ("raw", "credit")
_SUMMED = ("seen", "squares")
_OWN_RULES = ("lag", "trace", "moved", "snapshot", "step_sum")


class Merge:
    """`slots` has, for each shard, the index into `columns` of each of its coordinates."""

    def __init__(
        self,
        optimizer: Optimizer,
        columns: Array,
        slots: list[Array],
        parts: list[OptimizerPart],
        pulls: list[Array],
    ) -> None:
        self._optimizer = optimizer
        self._columns = columns
        self._parts = parts
        self._counts = [len(each) for each in slots]
        self._slots = np.concatenate(slots)
        self._pulls = np.clip(np.concatenate(pulls), *_PULLS)
        self._step = optimizer.step[0].copy()
        self._base = taken(optimizer.coordinates, columns)
        if any(optimizer.hyper.penalty):
            _apply_pending(optimizer.hyper.penalty, optimizer.step, self._base)
        self._names = self._base.dtype.names or ()
        self._sums = {name: self._sum(self._change(name)) for name in _MOVED_TOGETHER if name in self._names}

    def changes_of_weights(self, chosen: Array) -> list[Array]:
        """For each of COUPLINGS, how far it would move the weights of the columns that this mask marks."""
        is_chosen = chosen[self._slots]
        slots, pulls = (np.cumsum(chosen) - 1)[self._slots[is_chosen]], self._pulls[is_chosen]
        base = {name: self._base[name][chosen] for name in self._sums}
        sums = {name: total[chosen] for name, total in self._sums.items()}
        shares = (_shares(coupling, slots, pulls) for coupling in COUPLINGS)
        return [
            _weights({name: base[name] + share * sums[name] for name in sums}) - _weights(base)
            for share in shares
        ]

    def apply(self, coupling: float, snapshot: int) -> None:
        """Make the merged state the optimizer's."""
        merged, before, step = self._base.copy(), self._step, self._optimizer.step[0]
        shares = _shares(coupling, self._slots, self._pulls)
        self._merge_steps()
        for name, total in self._sums.items():
            merged[name] += shares * total
        # What each shard has added to a running average or a trace fades by that shard's own factor.
        for name in ("lag", "trace"):
            scales = np.repeat([part.step[f"{name}_scale"][0] for part in self._parts], self._counts)
            merged[name] += shares * self._sum(self._change(name) * scales) / step[f"{name}_scale"]
        sightings = self._change("seen")
        for name in set(self._names) - {*self._sums, *_OWN_RULES}:
            change = self._change(name)
            merged[name] += (
                self._sum(change) if name in _SUMMED else self._sum(sightings * change) / self._sum(sightings)
            )
        if "step_sum" in self._names:  # the penalties that no shard has applied stay pending
            merged["step_sum"] = before["step_sum"] + self._sum(self._joined("step_sum") - before["step_sum"])
        merged["moved"], merged["snapshot"] = 0.0, snapshot
        put(self._optimizer.coordinates, self._columns, merged)

    def _merge_steps(self) -> None:
        """Counts add up. Step sizes and the fading are means, by each shard's share of the examples."""
        step, groups, before = self._optimizer.step, self._optimizer.groups, self._step
        steps = np.concatenate([part.step for part in self._parts])
        counts = steps["steps"] - before["steps"]
        for name in ("steps", "step_sum"):
            step[name] += (steps[name] - before[name]).sum()
        for name in ("lag_scale", "trace_scale"):
            step[name] = np.exp(np.average(np.log(steps[name]), weights=counts))
        step["step_size"] = np.average(steps["step_size"], weights=counts)
        own = np.stack([part.groups for part in self._parts])
        groups["factor"] = np.exp(np.average(np.log(own["factor"]), axis=0, weights=counts))
        groups["squares"] = np.average(own["squares"], axis=0, weights=counts)

    def _joined(self, name: str) -> Array:
        return np.concatenate([part.coordinates[name] for part in self._parts])

    def _change(self, name: str) -> Array:
        """Of each shard's coordinates, one shard after another."""
        return np.asarray(self._joined(name) - self._base[name][self._slots])

    def _sum(self, values: Array) -> Array:
        """Over the shards, for each column."""
        return np.bincount(self._slots, values, len(self._columns))


def _shares(coupling: float, slots: Array, pulls: Array) -> Array:
    """The share of the sum of the shards' changes that each column takes."""
    together = np.expm1(-coupling * np.bincount(slots, pulls))
    return np.asarray(together / np.bincount(slots, np.expm1(-coupling * pulls)))


def _weights(state: dict[str, Array]) -> Array:
    """L1 shrinks a raw value by its credit."""
    credit = state.get("credit", 0.0)
    return np.asarray(state["raw"] - np.clip(state["raw"], -credit, credit))


@kernel
def _apply_pending(penalty: Penalty, steps: Array, coordinates: Array) -> None:
    """As each shard has done at its first touch, which must count only once."""
    step = steps[0]
    for index in range(len(coordinates)):
        apply_pending(coordinates[index], penalty, step.step_sum, step.step_size, 1 / step.lag_scale)
