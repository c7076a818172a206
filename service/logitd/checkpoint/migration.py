"""Reading format 1, which held the kernels' records as they lay in memory, and no served weights.

Such a model has no terms yet: the first reviews find them. It serves just what it did, and its blend moves on
from there.
"""

import numpy as np

from logitd.checkpoint import schema
from logitd.checkpoint.contents import Checkpoint, Header
from logitd.compiled.arrays import State, by_field
from logitd.compiled.jit import Array
from logitd.features.scaling import MEMORY, SMALLEST_SPREAD
from logitd.features.terms import restored_layout
from logitd.learn.blend import new_blend
from logitd.learn.ensemble import Ensemble, optimizer_specs
from logitd.settings.model import ModelSettings, checked

_SAME = ("table.columns", "table.names", "windows.window", "windows.measured", "windows.gradient")
# The names that have changed: of arrays, and of the fields of their records.
_ARRAYS = {
    "totals": "progress.totals",
    "recent": "progress.recent",
    "table.census": "table.counts",
    "table.seen": "table.last_seen",
}
_FIELDS = {
    "born": "first_seen",
    "newcomers": "new_features",
    "counted_from": "new_since",
    "turned_away": "refused",
    "dropped": "evicted",
    "clock": "step_sum",
    "fade": "lag_scale",
}


def from_format_1(header: Header, arrays: dict[str, Array]) -> Checkpoint:
    """The same checkpoint in the present schema. The header has not changed."""
    settings = checked(ModelSettings, header.settings)
    old = {name: _with_present_fields(array) for name, array in arrays.items()}
    state = {name: old[name] for name in _SAME} | {new: old[name] for name, new in _ARRAYS.items()}
    state |= _numbers(old) | _optimizers(old, settings)
    width = len(arrays["table.columns"])
    ensemble = Ensemble(settings, state, width, restored_layout({}).terms)
    return Checkpoint(header, schema.arrays_of(state | {"weights": ensemble.served_weights(width)}))


def _with_present_fields(array: Array) -> Array | dict[str, Array]:
    if not array.dtype.names:
        return array
    return {_FIELDS.get(field, field): part for field, part in by_field(array).items()}


def _numbers(old: State) -> State:
    numerics = old["table.numerics"]
    mean, deviation = numerics["mean"], np.sqrt(numerics["variance"])
    size = np.hypot(mean, deviation)
    lowest, highest = np.clip(
        [mean - 2 * deviation, mean + 2 * deviation], numerics["lowest"], numerics["highest"]
    )
    state: State = {
        "table.numerics": {
            "column": numerics["column"],
            "count": np.clip(numerics["count"], 0, MEMORY) * (size >= SMALLEST_SPREAD),
            "size": size,
            "lowest": lowest,
            "highest": highest,
        }
    }
    for model in ("table", "windows.best", "windows.frozen"):
        scalings = old[f"{model}.scalings"]
        bucketed = numerics["bucketed"][: len(scalings["center"])] != 0
        state[f"{model}.scalings"] = scalings | {"bucketed": bucketed, "centred": scalings["center"] != 0}
    return state | {name: old[name] for name in ("windows.best.weights", "windows.frozen.weights")}


def _optimizers(old: State, settings: ModelSettings) -> State:
    """Format 1 served averaged weights, or under --textbook the last ones. Its traces had another unit."""
    names = [spec.name for spec in optimizer_specs(settings)]
    blend = new_blend(len(names), settings.textbook)
    blend["coefficient"] = 0.0
    blend["coefficient"][0 if settings.textbook else 1 : -1 : 2] = old["blend"]["coefficient"]
    blend["in_snapshot"] = blend["coefficient"]
    first = old[f"{names[0]}.pace"]
    state: State = {
        "blend": blend,
        "norms": {
            "examples": first["steps"],
            "snapshot_at": first["steps"],
            "row_square": first["row_square"],
            "weight": first["importance"],
            **dict.fromkeys(
                ("weighted_weight", "highest_weight"), first["importance"] * first["importance_square"]
            ),
            "unit": np.ones(1),
        },
    }
    for name in names:
        step = {
            field: old[f"{name}.pace"][field] for field in ("steps", "step_size", "step_sum", "lag_scale")
        }
        state[f"{name}.step"] = step | {"trace_scale": np.ones(1)}
        state[f"{name}.settings"] = old[f"{name}.terms"]
        state[f"{name}.coordinates"] = {
            field: part for field, part in old[f"{name}.coordinates"].items() if field != "trace"
        }
    return state
