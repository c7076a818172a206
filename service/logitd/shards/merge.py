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

from logitd.compiled.arrays import copied, put, taken, words
from logitd.compiled.jit import Array, at, kernel
from logitd.learn.optimizer import Optimizer
from logitd.learn.penalties import Penalty, apply_pending
from logitd.shards.model_copy import OptimizerPart

COUPLINGS = (1.0, 2.0, 4.0, 8.0, 16.0, 64.0, math.inf)  # the values of κ that are tried
_PULLS = (1e-12, 1e3)  # bounds, within which no ratio below is 0 / 0
# How each field of a coordinate is merged. Any other is a rule's running mean, and is averaged by sightings.
_AS_THE_WEIGHT = ("raw", "credit")
_FADING = ("lag", "trace")  # the same, but in units that each shard has faded by a factor of its own
_SUMMED = ("seen", "squares", "step_sum")  # so the penalties that no shard has applied stay pending
_OF_THE_SNAPSHOT = ("moved", "snapshot")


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
        self._own_slots = slots
        self._slots = np.concatenate(slots)
        self._pulls = np.clip(np.concatenate(pulls), *_PULLS)
        self._step = optimizer.step[0].copy()
        self._base = taken(optimizer.coordinates, columns)
        self._names = self._base.dtype.names or ()
        if any(optimizer.hyper.penalty):
            _apply_pending(optimizer.hyper.penalty, optimizer.step, self._base)

    def changes_of_weights(self, chosen: Array) -> Array:
        """How far each of COUPLINGS would move the weight of each column that this mask marks."""
        renumbered = np.cumsum(chosen) - 1
        entries = [np.flatnonzero(chosen[own]) for own in self._own_slots]
        (all_entries,) = chosen[self._slots].nonzero()
        slots, pulls = renumbered[self._slots[all_entries]], self._pulls[all_entries]
        base, sums = {}, {}
        for name in set(_AS_THE_WEIGHT) & set(self._names):
            base[name] = self._base[name][chosen]
            found = [part.coordinates[name][own] for part, own in zip(self._parts, entries, strict=True)]
            sums[name] = np.bincount(slots, np.concatenate(found) - base[name][slots])
        shares = (_shares(coupling, slots, pulls) for coupling in COUPLINGS)
        moved = [_weights({name: base[name] + share * sums[name] for name in sums}) for share in shares]
        return np.asarray(np.stack(moved, axis=1) - _weights(base)[:, None])

    def apply(self, coupling: float, snapshot: int) -> Array:
        """Make the merged state the optimizer's. Returns how often each of the columns has now been seen."""
        self._merge_steps()
        merged = copied(self._base)
        merged["moved"], merged["snapshot"] = 0.0, snapshot
        shares = _shares(coupling, self._slots, self._pulls)
        seen = self._base["seen"].copy()
        sightings = [
            part.coordinates["seen"] - seen[own]
            for part, own in zip(self._parts, self._own_slots, strict=True)
        ]
        all_sightings = np.bincount(self._slots, np.concatenate(sightings))
        for part, slots, own in zip(self._parts, self._own_slots, sightings, strict=True):
            _add_changes(
                _floats(merged),
                _floats(self._base),
                _floats(part.coordinates),
                slots,
                self._rules(part),
                shares,
                own / all_sightings[slots],
            )
        put(self._optimizer.coordinates, self._columns, merged)
        return np.asarray(seen + all_sightings)

    def _rules(self, part: OptimizerPart) -> Array:
        """For each field, what a shard's change counts for: by its column's share, as it is, and by sightings."""
        rules = np.zeros((len(self._names), 3))
        for name, rule in zip(self._names, rules, strict=True):
            if name in _FADING:
                rule[0] = part.step[f"{name}_scale"][0] / self._optimizer.step[f"{name}_scale"][0]
            elif name not in _OF_THE_SNAPSHOT:
                rule[0 if name in _AS_THE_WEIGHT else 1 if name in _SUMMED else 2] = 1.0
        return rules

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


def _floats(coordinates: Array) -> Array:
    return words(coordinates).view(float)


def _shares(coupling: float, slots: Array, pulls: Array) -> Array:
    """The share of the sum of the shards' changes that each column takes."""
    together = np.expm1(-coupling * np.bincount(slots, pulls))
    return np.asarray(together / np.bincount(slots, np.expm1(-coupling * pulls)))


def _weights(state: dict[str, Array]) -> Array:
    """L1 shrinks a raw value by its credit."""
    credit = state.get("credit", 0.0)
    return np.asarray(state["raw"] - np.clip(state["raw"], -credit, credit))


@kernel
def _add_changes(
    merged: Array, base: Array, own: Array, slots: Array, rules: Array, shares: Array, sightings: Array
) -> None:
    """The first three have a row for each coordinate, and a column for each of its fields."""
    for index in range(len(slots)):
        slot = at(slots[index])
        for field in range(len(rules)):
            share = rules[field, 0] * shares[slot] + rules[field, 1] + rules[field, 2] * sightings[index]
            merged[slot, field] += share * (own[index, field] - base[slot, field])


@kernel
def _apply_pending(penalty: Penalty, steps: Array, coordinates: Array) -> None:
    """As each shard has done at its first touch, which must count only once."""
    step = steps[0]
    for index in range(len(coordinates)):
        apply_pending(coordinates[index], penalty, step.step_sum, step.step_size, 1 / step.lag_scale)
