"""The arrays of a checkpoint: one for each quantity, by name, in a type that is stated here.

Kernels keep several quantities side by side in a record, in whatever order and types are fastest. A file knows
nothing of that. The array `table.numerics.size` holds the field `size` of the state's `table.numerics`, and
writing a quantity that is not listed here is an error. To change this file is to change the format.
"""

from logitd.compiled.arrays import State, by_field
from logitd.compiled.jit import Array

_COUNT, _FLOAT = "<i8", "<f8"


def _all(kind: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), kind)


_SCALINGS = (
    _all(_FLOAT, "center gain limit")
    | {"grid_level": "<i2"}
    | _all("?", "has_grid bucketed centred skips_zero")
)
_TERMS = (
    {"key": "<u8", "name_length": "<u4", "fields": "<u2", "levels": "<i2"}
    | _all("u1", "cuts sides")
    | _all("?", "crossed sparse implied closed is_time")
)
_SCORES = _all(_FLOAT, "logit label weight cost")
_MODELS = ("table", "windows.best", "windows.frozen")  # each has scalings and terms of its own

# Each optimizer has these, under its own name. Its coordinates have only what its rule and penalties need.
_OPTIMIZER: dict[str, dict[str, str]] = {
    "settings": {"schedule": _COUNT} | _all(_FLOAT, "rate l1 l2"),
    "step": {"steps": _COUNT}
    | _all(_FLOAT, "step_size mean_factor curvature step_sum lag_scale trace_scale"),
    "groups": _all(_FLOAT, "factor hypergradient squares"),
    "coordinates": _all(_FLOAT, "raw lag trace moved snapshot seen credit step_sum scale")
    | _all(_FLOAT, "velocity velocity_mass squares mean mean_mass square square_mass"),
}
OPTIMIZERS = ("sgd", "momentum", "adagrad", "adam", "adagrad_slow", "adagrad_averaged")

_GROUPS: dict[str, dict[str, str]] = {
    # By column. Column 0 is the intercept.
    "table.columns": {"key": "<u8", "name_stop": _COUNT, "kind": "u1", "bucket": "<i2", "first_seen": "<u4"},
    # By numeric feature. Number 0 is unused.
    "table.numerics": _all("<u4", "column off_scale")
    | _all(_FLOAT, "count size center spread lowest highest"),
    **{f"{model}.scalings": _SCALINGS for model in _MODELS},
    # By term.
    **{f"{model}.terms": _TERMS for model in _MODELS},
    "table.survey.tallies": _all(_FLOAT, "examples with_number with_category uncrossable")
    | _all(_COUNT, "values new returns since"),
    "windows.contributions": {"key": "<u8", "examples": _COUNT} | _all(_FLOAT, "sum squares share"),
    # The samples for the next review and the next search.
    "table.survey.newcomers": _all("<u8", "key feature") | {"sparse": "?"},
    "table.survey.candidates": _TERMS,
    "table.survey.errors": _all(_FLOAT, "gradient curvature"),
    # The last scores.
    "progress.recent": _SCORES,
    "windows.measured": _SCORES,
    # By input of the blend.
    "blend": _all(
        _FLOAT, "coefficient in_snapshot covariance prior mean_logit loss importance logit direction"
    ),
    # One value each.
    "table.counts": _all(_COUNT, "examples columns numerics new_features new_since refused evicted"),
    "table.survey.counts": _all(_COUNT, "review_at search_at newcomers newcomer_examples")
    | _all(_COUNT, "searches candidates coded errors")
    | _all(_FLOAT, "tally_period newcomer_period search_period"),
    "norms": _all(_COUNT, "examples snapshot snapshot_at")
    | _all(_FLOAT, "row_square weight weighted_weight highest_weight unit"),
    "progress.totals": {"examples": _COUNT} | _all(_FLOAT, "weight loss positive"),
    "progress.labels": _all(_COUNT, "examples shift debt")
    | _all(_FLOAT, "usual recent swing_square importance surplus positive_period negative_period"),
    "windows.window": _all(_COUNT, "stop measured")
    | _all(_FLOAT, "sample_period weight frozen_cost best_cost frozen_penalty best_penalty l1 l2")
    | _all(_FLOAT, "objective best_objective gradient_norm step_norm nonzero"),
    **{f"{optimizer}.{name}": fields for optimizer in OPTIMIZERS for name, fields in _OPTIMIZER.items()},
}

TYPES = {
    "weights": _FLOAT,  # of the latest model, as it is served
    "table.names": "u1",
    "table.last_seen": "<u4",
    "table.survey.values": _FLOAT,
    "table.survey.codes": "<u2",
    **{f"{model}.term_names": "u1" for model in _MODELS},
    **_all(_FLOAT, "windows.best.weights windows.frozen.weights windows.gradient"),
    **{f"{group}.{field}": kind for group, fields in _GROUPS.items() for field, kind in fields.items()},
}


def names_under(*prefixes: str) -> list[str]:
    """The arrays that have one of these names, or that are parts of one."""
    return [name for name in TYPES if any(f"{name}.".startswith(f"{prefix}.") for prefix in prefixes)]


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
