"""The arrays of a checkpoint: one for each quantity, by name, in a type that is stated here.

Kernels keep several quantities side by side in a record, in whatever order and types are fastest. A file knows
nothing of that. The array `table.numerics.mean` holds the field `mean` of the state's `table.numerics`, and
writing a quantity that is not listed here is an error. To change this file is to change the format.
"""

from logitd.compiled.arrays import State, by_field
from logitd.compiled.jit import Array

_COUNT, _FLOAT = "<i8", "<f8"


def _all(kind: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), kind)


_SCALINGS = _all(_FLOAT, "center gain limit")
_SCORES = _all(_FLOAT, "logit label weight cost")

# Each optimizer has these, under its own name. Its coordinates have only what its rule and penalties need.
_OPTIMIZER: dict[str, dict[str, str]] = {
    "settings": {"schedule": _COUNT} | _all(_FLOAT, "rate l1 l2"),
    "step": {"steps": _COUNT}
    | _all(_FLOAT, "rate step_size hypergradient_squares row_square importance importance_square")
    | _all(_FLOAT, "step_sum lag_scale trace_scale"),
    "coordinates": _all(_FLOAT, "raw lag trace credit step_sum scale")
    | _all(_FLOAT, "velocity velocity_mass squares mean mean_mass square square_mass"),
}
OPTIMIZERS = ("sgd", "momentum", "adagrad", "adam", "adagrad_slow", "adagrad_averaged")

_GROUPS: dict[str, dict[str, str]] = {
    # By column. Column 0 is the intercept.
    "table.columns": {"key": "<u8", "name_stop": _COUNT, "kind": "u1", "bucket": "<i2", "first_seen": "<u4"},
    # By numeric feature. Number 0 is unused.
    "table.numerics": {"column": "<u4", "bucketed": "?", "frequent": "?"}
    | _all(_FLOAT, "count mean variance lowest highest")
    | {"period_start": _COUNT, "occurrences": "<i4", "above_share": "<f4"},
    "table.scalings": _SCALINGS,
    "windows.best.scalings": _SCALINGS,
    "windows.frozen.scalings": _SCALINGS,
    # The last scores.
    "progress.recent": _SCORES,
    "windows.measured": _SCORES,
    # By optimizer.
    "blend": _all(_FLOAT, "coefficient covariance loss importance examples logit direction"),
    # One value each.
    "table.counts": _all(_COUNT, "examples columns numerics new_features new_since refused evicted"),
    "progress.totals": {"examples": _COUNT} | _all(_FLOAT, "weight loss positive"),
    "windows.window": _all(_COUNT, "stop measured")
    | _all(_FLOAT, "sample_period weight frozen_cost best_cost frozen_penalty best_penalty l1 l2")
    | _all(_FLOAT, "objective best_objective gradient_norm step_norm nonzero"),
    **{f"{optimizer}.{name}": fields for optimizer in OPTIMIZERS for name, fields in _OPTIMIZER.items()},
}

TYPES = {
    "weights": _FLOAT,  # of the latest model, as it is served
    "table.names": "u1",
    "table.last_seen": "<u4",
    **_all(_FLOAT, "windows.best.weights windows.frozen.weights windows.gradient"),
    **{f"{group}.{field}": kind for group, fields in _GROUPS.items() for field, kind in fields.items()},
}


def arrays_of(state: State) -> dict[str, Array]:
    """The state with its records taken apart. Nothing is copied."""
    arrays: dict[str, Array] = {}
    for name, saved in state.items():
        if name in _GROUPS:
            arrays |= {f"{name}.{field}": array for field, array in by_field(saved).items()}
        else:
            arrays[name] = saved
    return arrays


def state_of(arrays: dict[str, Array]) -> State:
    """The way back: where the state had records, it has a dict with an array for each field."""
    state: State = {}
    for name, array in arrays.items():
        group, _, field = name.rpartition(".")
        if group in _GROUPS:
            state.setdefault(group, {})[field] = array
        else:
            state[name] = array
    return state
