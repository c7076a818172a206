"""Loading a model from a checkpoint. The optimizers' state, which is most of the file, is passed over."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from logitd.checkpoint import schema
from logitd.checkpoint.contents import Checkpoint, Header
from logitd.checkpoint.format import Keep, Wanted
from logitd.checkpoint.retention import Stored
from logitd.checkpoint.series import Checkpoints
from logitd.compiled.arrays import make_read_only, restored, under
from logitd.compiled.jit import Array
from logitd.evaluate.contributions import CONTRIBUTION, deviations
from logitd.faults import Refusal, Unavailable
from logitd.features.lookup import NUMERIC, whole_lookup
from logitd.features.names import FeatureNames, KnownFields
from logitd.features.scaling import SCALING
from logitd.features.terms import restored_layout
from logitd.model.model import Identity, Model, Which
from logitd.model.strongest import Usage
from logitd.settings.model import ModelSettings, checked
from logitd.settings.use import NEWEST

log = logging.getLogger(__name__)
# The array of each model's weights, and the prefix of those of its scalings and terms.
_PARAMETERS: dict[Which, tuple[str, str]] = {
    "latest": ("weights", "table"),
    "best": ("windows.best.weights", "windows.best"),
}
_SEEN = [f"{optimizer}.coordinates.seen" for optimizer in schema.OPTIMIZERS]
USAGE_ARRAYS = [
    *_SEEN,
    *schema.names_under("windows.contributions", "table.numerics.lowest", "table.numerics.highest"),
]


class Loaded(NamedTuple):
    """A model, and the header of the checkpoint that it came from."""

    model: Model
    header: Header
    others: dict[str, Array]  # the further arrays that were asked for


class Choice(NamedTuple):
    """Where a model is."""

    stored: Stored
    which: Which


def load_model(checkpoints: Checkpoints, name: str, others: Sequence[str] = ()) -> Loaded:
    """The model that --model names. A damaged checkpoint gives way to the one before, unless it was named."""
    return load_choice(checkpoints, candidate(checkpoints, name), name in NEWEST, others)


def load_choice(
    checkpoints: Checkpoints, choice: Choice, may_fall_back: bool, others: Sequence[str] = ()
) -> Loaded:
    wanted = {**arrays_needed(choice.which), **dict.fromkeys(others, Keep.PLAIN)}
    found = checkpoints.latest(wanted=wanted) if may_fall_back else None
    stored, checkpoint = found or (choice.stored, checkpoints.load(choice.stored, wanted))
    arrays = {other: checkpoint.arrays[other] for other in others if other in checkpoint.arrays}
    return Loaded(take_model(checkpoint, stored.number, choice.which), checkpoint.header, arrays)


def usage_of(model: Model, arrays: dict[str, Array]) -> Usage:
    """From the USAGE_ARRAYS of the model's checkpoint. One of format 1 has no counts and no contributions."""
    state = schema.state_of(arrays)
    contributions = restored(state.get("windows.contributions", np.zeros(0, CONTRIBUTION)), CONTRIBUTION)
    return Usage(
        seen=next((arrays[name] for name in _SEEN if name in arrays), np.zeros(len(model.weights))),
        lowest=state["table.numerics"]["lowest"],
        highest=state["table.numerics"]["highest"],
        effects=deviations(contributions, model.lookup.layout.terms),
    )


def candidate(checkpoints: Checkpoints, name: str) -> Choice:
    """The checkpoint that holds the model that --model names, unless it is damaged. None is read."""
    try:
        if name.isdecimal():
            return Choice(checkpoints.find(int(name)), "latest")
        if name not in NEWEST:
            tag = checkpoints.tag(name)
            return Choice(checkpoints.find(tag.number), tag.which)
        if stored := checkpoints.stored():
            return Choice(stored[-1], which_of(name))
        checkpoints.store.sizes()  # raises if the store itself is missing
    except Unavailable:
        raise
    except OSError as error:
        raise Refusal(f"no checkpoint can be read from {checkpoints.store}: {error.strerror}") from None
    raise Refusal(f"{checkpoints.store} holds no checkpoint")


def last_undoubted(checkpoints: Checkpoints, seconds: float) -> Stored:
    """The newest checkpoint that nothing speaks against, of those from so long before the very newest."""
    stored = checkpoints.stored()
    ledger = None
    for one in reversed(stored):
        if stored[-1].time - one.time <= seconds and (header := checkpoints.header(one)):
            ledger = ledger or header.ledger
            if header.summary["examples"] and not (header.doubts or ledger.is_given_up(one.number)):
                return one
    raise Refusal(f"{checkpoints.store} has no recent checkpoint that is beyond doubt")


def arrays_needed(which: Which) -> Wanted:
    """The arrays that this model of a checkpoint is made from.

    Names are as large as all the rest, and scoring needs none. Compressed, two full models fit a small replica.
    """
    weights, prefix = _PARAMETERS[which]
    own = schema.names_under(*(f"{prefix}.{part}" for part in ("scalings", "terms", "term_names")))
    plain = [weights, "table.columns.key", "table.numerics.column", *own]
    names = ["table.names", *(f"table.columns.{field}" for field in ("name_stop", "kind", "bucket"))]
    return dict.fromkeys(plain, Keep.PLAIN) | dict.fromkeys(names, Keep.COMPRESSED)


def take_model(checkpoint: Checkpoint, number: int, which: Which) -> Model:
    """One of its two models. It empties the checkpoint, so that each array is freed once it is used."""
    names = names_of(checkpoint.arrays)
    state = schema.state_of(checkpoint.arrays)
    checkpoint.arrays.clear()
    weights_name, prefix = _PARAMETERS[which]
    columns = state["table.columns"]
    numerics = restored(state.pop("table.numerics"), NUMERIC)
    # The best model may be older than the table. Zeros stand for what came later.
    weights = restored(state.pop(weights_name), float, len(columns["key"]))
    scalings = restored(state.pop(f"{prefix}.scalings"), SCALING, len(numerics))
    lookup = whole_lookup(
        np.ascontiguousarray(columns["key"]), numerics, scalings, restored_layout(under(prefix, state))
    )
    make_read_only(lookup.slots, numerics, scalings, weights)
    return Model(
        identity=Identity(which, number, checkpoint.header.summary["examples"]),
        settings=checked(ModelSettings, checkpoint.header.settings),
        lookup=lookup,
        weights=weights,
        names=names,
    )


def names_of(arrays: dict[str, Array]) -> FeatureNames:
    """The names of the features in a checkpoint's arrays."""
    stops, kinds, buckets = (arrays[f"table.columns.{field}"] for field in ("name_stop", "kind", "bucket"))
    return FeatureNames(arrays["table.names"], stops, kinds, buckets, KnownFields())


def why_useless(model: Model) -> str | None:
    """Why nothing should be predicted with it, if that is so."""
    which, number, examples = model.identity
    if not examples:
        return f"the model of checkpoint {number} has learned nothing yet"
    if which == "best" and not model.weights.any():
        return f"checkpoint {number} has no best model yet, which takes a few hundred examples"
    return None


def ready_to_predict(model: Model, negative_rate: float | None) -> Model:
    """The model under its own --negative-rate, or under this one. One that is useless is refused."""
    if reason := why_useless(model):
        raise Refusal(reason)
    if negative_rate in (None, model.settings.negative_rate):
        return model
    log.warning(
        "Predicting with --negative-rate %s, not the model's %s", negative_rate, model.settings.negative_rate
    )
    return model._replace(settings=model.settings.model_copy(update={"negative_rate": negative_rate}))


def which_of(name: str) -> Which:
    return "best" if name == "best" else "latest"
