"""Loading a model from a checkpoint. The optimizers' state, which is most of the file, is passed over."""

from typing import NamedTuple

import numpy as np

from logitd.checkpoint import schema
from logitd.checkpoint.contents import Checkpoint, Header
from logitd.checkpoint.series import Checkpoints, Stored
from logitd.compiled.arrays import restored
from logitd.compiled.jit import Array
from logitd.faults import Refusal
from logitd.features.lookup import NUMERIC, whole_lookup
from logitd.features.names import FeatureNames, FieldKeys
from logitd.features.scaling import SCALING
from logitd.model.model import Identity, Model, Which
from logitd.settings.model import ModelSettings, checked

# The arrays of each model's weights, and of its scalings.
_PARAMETERS: dict[Which, tuple[str, str]] = {
    "latest": ("weights", "table.scalings"),
    "best": ("windows.best.weights", "windows.best.scalings"),
}


class Loaded(NamedTuple):
    """A model, and the header of the checkpoint that it came from."""

    model: Model
    header: Header


def load_model(checkpoints: Checkpoints, name: str) -> Loaded:
    """The model that --model names. A damaged checkpoint gives way to the one before, unless it was named."""
    stored = candidate(checkpoints, name)
    found = None if name.isdecimal() else checkpoints.latest(wanted=arrays_needed(name))
    stored, checkpoint = found or (stored, checkpoints.load(stored, arrays_needed(name)))
    return Loaded(take_model(checkpoint, stored.number, name), checkpoint.header)


def candidate(checkpoints: Checkpoints, name: str) -> Stored:
    """The checkpoint that holds the model that --model names, unless it is damaged. None is read."""
    try:
        if name.isdecimal():
            return checkpoints.find(name)
        if stored := checkpoints.stored():
            return stored[-1]
        checkpoints.store.sizes()  # raises if the store itself is missing
    except OSError as error:
        raise Refusal(f"no checkpoint can be read from {checkpoints.store}: {error.strerror}") from None
    raise Refusal(f"{checkpoints.store} holds no checkpoint")


def arrays_needed(name: str) -> set[str]:
    """The arrays that the model of this --model is made from."""
    weights, scalings = _PARAMETERS[_which(name)]
    return {
        weights,
        "table.names",
        *(f"{scalings}.{field}" for field in ("center", "gain", "limit")),
        *(f"table.columns.{field}" for field in ("key", "name_stop", "kind", "bucket")),
        *(
            f"table.numerics.{field}"
            for field in ("column", "bucketed", "mean", "variance", "lowest", "highest")
        ),
    }


def take_model(checkpoint: Checkpoint, number: int, name: str) -> Model:
    """The model that --model names. It empties the checkpoint, so that each array is freed once it is used."""
    state = schema.state_of(checkpoint.arrays)
    checkpoint.arrays.clear()
    weights, scalings = _PARAMETERS[_which(name)]
    columns = state.pop("table.columns")
    keys = np.ascontiguousarray(columns.pop("key"))
    described = np.dtype(
        [("name_stop", np.min_scalar_type(len(state["table.names"]))), ("kind", "u1"), ("bucket", "i2")]
    )
    columns = restored(columns, described)
    numerics = restored(state["table.numerics"], NUMERIC)
    usual_values = _usual_values(state.pop("table.numerics"))
    # The best model may be older than the table. Zeros stand for what came later.
    lookup = whole_lookup(keys, numerics, restored(state.pop(scalings), SCALING, len(numerics)))
    del keys
    model = Model(
        identity=Identity(_which(name), number, checkpoint.header.summary["examples"]),
        settings=checked(ModelSettings, checkpoint.header.settings),
        lookup=lookup,
        weights=restored(state.pop(weights), float, len(columns)),
        names=FeatureNames(state["table.names"], columns, FieldKeys()),
        usual_values=usual_values,
    )
    for array in (*model.lookup, model.weights, model.names.text, model.names.columns):
        array.flags.writeable = False
    return model


def why_useless(model: Model) -> str | None:
    """Why nothing should be predicted with it, if that is so."""
    which, number, examples = model.identity
    if not examples:
        return f"the model of checkpoint {number} has learned nothing yet"
    if which == "best" and not model.weights.any():
        return f"checkpoint {number} has no best model yet, which takes a few hundred examples"
    return None


def ready_to_predict(model: Model, negative_rate: float) -> Model:
    """The model under this --negative-rate. One that is useless is refused."""
    if reason := why_useless(model):
        raise Refusal(reason)
    return model._replace(negative_rate=negative_rate)


def _which(name: str) -> Which:
    return "best" if name == "best" else "latest"


def _usual_values(statistics: dict[str, Array]) -> tuple[tuple[float, float], ...]:
    """Two deviations on either side of the mean, within the values that were seen."""
    mean, variance, lowest, highest = (
        statistics[name][statistics["bucketed"] != 0] for name in ("mean", "variance", "lowest", "highest")
    )
    reach = 2 * np.sqrt(variance)
    low, high = np.clip([mean - reach, mean + reach], lowest, highest).tolist()
    return tuple(zip(low, high, strict=True))
