"""Reading format 1, which held the kernels' records as they lay in memory, and no served weights."""

from logitd.checkpoint import schema
from logitd.checkpoint.contents import Checkpoint, Header
from logitd.compiled.arrays import by_field
from logitd.compiled.jit import Array
from logitd.learn.ensemble import Ensemble
from logitd.settings.model import ModelSettings, checked

# The names that have changed: of arrays, and of the fields of their records.
_ARRAYS = {
    "totals": "progress.totals",
    "recent": "progress.recent",
    "table.census": "table.counts",
    "table.seen": "table.last_seen",
    **{f"{optimizer}.terms": f"{optimizer}.settings" for optimizer in schema.OPTIMIZERS},
    **{f"{optimizer}.pace": f"{optimizer}.step" for optimizer in schema.OPTIMIZERS},
}
_FIELDS = {
    "born": "first_seen",
    "newcomers": "new_features",
    "counted_from": "new_since",
    "turned_away": "refused",
    "dropped": "evicted",
    "census_start": "period_start",
    "sightings": "occurrences",
    "ahead": "above_share",
    "overshoot_squares": "hypergradient_squares",
    "clock": "step_sum",
    "fade": "lag_scale",
    "trace_fade": "trace_scale",
    "pull": "direction",
}


def from_format_1(header: Header, arrays: dict[str, Array]) -> Checkpoint:
    """The same checkpoint in the present schema. The header has not changed."""
    state = {_ARRAYS.get(name, name): _with_present_fields(array) for name, array in arrays.items()}
    width = len(arrays["table.columns"])
    ensemble = Ensemble(checked(ModelSettings, header.settings), state, width)
    return Checkpoint(header, schema.arrays_of(state | {"weights": ensemble.served_weights(width)}))


def _with_present_fields(array: Array) -> Array | dict[str, Array]:
    if not array.dtype.names:
        return array
    return {_FIELDS.get(field, field): part for field, part in by_field(array).items()}
