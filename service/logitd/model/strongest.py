"""What matters most in a model: its fields, the crosses that it has found, and single features."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from logitd.compiled.jit import Array
from logitd.features.cells import Cut
from logitd.features.index import Kind
from logitd.features.names import Parts, display_name, parts
from logitd.features.terms import OTHER_FIELDS, Side, field_names, sides_of
from logitd.model.effects import CHUNK, Effects, NumericFeature
from logitd.model.model import Model

CURVE_POINTS = 12

Found = tuple[float, dict[str, Any]]  # a feature's strength, and its description


class Usage(NamedTuple):
    """What the examples were like. A prediction needs none of it."""

    seen: Array  # by column
    lowest: Array  # this and the next bound the usual values of each numeric feature
    highest: Array
    effects: Array  # by term: the standard deviation of its share of the logit; NaN until it is measured


def terms_by_effect(model: Model, usage: Usage) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The fields and the crosses that were found, strongest first. A time's hour, weekday and date are fields."""
    layout = model.lookup.layout
    names = [display_name(parts(name)) for name in field_names(layout)]
    fields, crosses = [], []
    for number in np.argsort(-usage.effects, kind="stable").tolist():
        effect = None if np.isnan(usage.effects[number]) else float(usage.effects[number])
        sides = [_side_name(names, side) for side in sides_of(layout.terms[number])]
        if len(sides) > 1:
            crosses.append({"cross": " × ".join(sides), "effect": effect})
        elif layout.terms["key"][number]:
            fields.append({"field": sides[0] if sides else names[number], "effect": effect})
        elif number == OTHER_FIELDS and effect:
            fields.append({"field": "(all rare fields)", "effect": effect})
    return fields, crosses


def _side_name(names: list[str], side: Side) -> str:
    if side.cut == Cut.CATEGORY:
        return names[side.field]
    how = f"by {2.0**side.level:.6g}" if side.cut == Cut.STEP else side.cut.name.lower()
    return f"{names[side.field]} ({how})"


def strongest_features(model: Model, usage: Usage, count: int) -> list[dict[str, Any]]:
    """Those that move the logit furthest over all examples, so that a rare one needs a larger weight."""
    effects = Effects(model)
    shares = (usage.seen + 1) / (model.identity.examples + 2)
    found = chain(
        _indicators(model, effects, usage, shares, count),
        _plain_numbers(model, effects, usage, shares, count),
        _curves(model, effects, usage, shares),
    )
    return [one for _, one in sorted(found, key=lambda pair: -pair[0]) if one["effect"]][:count]


def _indicators(model: Model, effects: Effects, usage: Usage, shares: Array, count: int) -> Iterator[Found]:
    strengths = np.abs(model.weights) * np.sqrt(shares * (1 - shares))
    categories = _by_strength(effects.weighted(Kind.CATEGORY), strengths)[:count]
    for column, (name, weight) in zip(categories, effects.categories(categories), strict=True):
        yield strengths[column], _described(name, "category", weight, usage.seen[column])
    derived = _by_strength(effects.weighted(Kind.DERIVED), strengths)[:CHUNK]
    in_use = ((column, one) for column, one in zip(derived, effects.derived(derived), strict=True) if one)
    for column, one in islice(in_use, count):
        yield strengths[column], _described(one.name, "derived", one.weight, usage.seen[column])


def _plain_numbers(
    model: Model, effects: Effects, usage: Usage, shares: Array, count: int
) -> Iterator[Found]:
    scalings = model.lookup.scalings
    columns = model.lookup.numerics["column"]
    strengths = np.abs(model.weights[columns]) * np.sqrt(shares[columns] * (1 - shares[columns]))
    if model.settings.textbook:  # its values are not of size 1
        strengths = np.abs(model.weights[columns])
    plain = _by_strength(np.flatnonzero(~scalings["bucketed"] & (scalings["limit"] > 0)), strengths)[:count]
    for numeric, one in zip(plain, effects.numbers(plain), strict=True):
        seen = usage.seen[columns[numeric]]
        yield strengths[numeric], _described(one.name, "number", one.slope, seen, per=1 / one.gain)


def _curves(model: Model, effects: Effects, usage: Usage, shares: Array) -> Iterator[Found]:
    curved = np.flatnonzero(model.lookup.scalings["bucketed"])
    for numeric, one in zip(curved, effects.numbers(curved), strict=True):
        column = model.lookup.numerics["column"][numeric]
        curve = _curve(one, usage.lowest[numeric], usage.highest[numeric])
        heights = [height for _, height in curve]
        low, high = min(heights), max(heights)
        rise = high - low if heights.index(low) <= heights.index(high) else low - high
        strength = float(np.std(heights) * np.sqrt(shares[column]))
        yield strength, _described(one.name, "number", rise, usage.seen[column], curve=curve)


def _curve(number: NumericFeature, lowest: float, highest: float) -> list[tuple[float, float]]:
    return [(value, number.effect(value)) for value in np.linspace(lowest, highest, CURVE_POINTS).tolist()]


def _by_strength(places: Array, strengths: Array) -> Array:
    return places[np.argsort(-strengths[places], kind="stable")]


def _described(name: Parts, kind: str, effect: float, seen: float, **details: Any) -> dict[str, Any]:
    return {"feature": display_name(name), "kind": kind, "effect": effect, "seen": int(seen), **details}
