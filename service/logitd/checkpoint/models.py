"""Loading a model from a checkpoint. The optimizers' state, which is most of the file, is passed over."""

from typing import NamedTuple

import numpy as np

from logitd.checkpoint import schema
from logitd.checkpoint.contents import Checkpoint, Header
from logitd.checkpoint.format import Keep, Wanted
from logitd.checkpoint.series import Checkpoints, Stored
from logitd.compiled.arrays import restored
from logitd.compiled.jit import Array
from logitd.faults import Refusal
from logitd.features.lookup import NUMERIC, whole_lookup
from logitd.features.names import FeatureNames, KnownFields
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


def arrays_needed(name: str) -> Wanted:
    """The arrays that the model of this --model is made from.

    Names are as large as all the rest, and scoring needs none. Compressed, two full models fit a small replica.
    """
    weights, scalings = _PARAMETERS[_which(name)]
    statistics = ("column", "bucketed", "mean", "variance", "lowest", "highest")
    plain = [
        weights,
        "table.columns.key",
        *(f"{scalings}.{field}" for field in ("center", "gain", "limit")),
        *(f"table.numerics.{field}" for field in statistics),
    ]
    names = ["table.names", *(f"table.columns.{field}" for field in ("name_stop", "kind", "bucket"))]
    return dict.fromkeys(plain, Keep.PLAIN) | dict.fromkeys(names, Keep.COMPRESSED)


def take_model(checkpoint: Checkpoint, number: int, name: str) -> Model:
    """The model that --model names. It empties the checkpoint, so that each array is freed once it is used."""
    state = schema.state_of(checkpoint.arrays)
    checkpoint.arrays.clear()
    weights_name, scalings_name = _PARAMETERS[_which(name)]
    columns = state["table.columns"]
    numerics = restored(state["table.numerics"], NUMERIC)
    usual_values = _usual_values(state.pop("table.numerics"))
    # The best model may be older than the table. Zeros stand for what came later.
    weights = restored(state.pop(weights_name), float, len(columns["key"]))
    scalings = restored(state.pop(scalings_name), SCALING, len(numerics))
    lookup = whole_lookup(np.ascontiguousarray(columns["key"]), numerics, scalings)
    for array in (*lookup, weights):
        array.flags.writeable = False
    return Model(
        identity=Identity(_which(name), number, checkpoint.header.summary["examples"]),
        settings=checked(ModelSettings, checkpoint.header.settings),
        lookup=lookup,
        weights=weights,
        names=FeatureNames(
            state["table.names"], columns["name_stop"], columns["kind"], columns["bucket"], KnownFields()
        ),
        usual_values=usual_values,
    )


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
