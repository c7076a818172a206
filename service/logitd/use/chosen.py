"""The model that --model names."""

from pathlib import Path
from typing import Any

from logitd.checkpoint.capture import resume, stored_settings
from logitd.checkpoint.contents import Checkpoint
from logitd.checkpoint.retention import Stored
from logitd.checkpoint.store import Store
from logitd.faults import Refusal
from logitd.learn.lock import FairLock


class Chosen:
    """One model of a checkpoint, ready to score."""

    def __init__(self, number: int, checkpoint: Checkpoint, which: str) -> None:
        self.header, self.settings = checkpoint.header, stored_settings(checkpoint)
        self.trainer, self.lock = resume(checkpoint, self.settings), FairLock()
        self.model = self.trainer.model("best" if which == "best" else "latest")
        self._identity = {
            "which": "best" if which == "best" else "latest",
            "checkpoint": number,
            "examples": self.trainer.examples,
        }

    def identity(self) -> dict[str, Any]:
        return self._identity

    @property
    def emptiness(self) -> str | None:
        """Why it is of no use, if it is not."""
        number = self._identity["checkpoint"]
        if not self.trainer.examples:
            return f"the model of checkpoint {number} has learned nothing yet"
        if self._identity["which"] == "best" and not self.model.weights.any():
            return f"checkpoint {number} has no best model yet, which takes a few hundred examples"
        return None

    def usable(self) -> "Chosen":
        if self.emptiness:
            raise Refusal(self.emptiness)
        return self


def store_at(folder: Path | None) -> Store:
    if folder is None:
        raise Refusal("--state-dir is needed: the folder that `logitd run` or `logitd train` was given")
    return Store(folder)


def candidate(store: Store, which: str) -> Stored:
    """The checkpoint that holds this model, unless it is damaged. Nothing is read."""
    try:
        if which.isdecimal():
            return store.find(which)
        if stored := store.stored():
            return stored[-1]
        cause = (
            "holds no checkpoint" if store.folder.is_dir() else "is not a folder, so there is no checkpoint"
        )
    except OSError as error:
        cause = f"cannot be read: {error.strerror}"
    raise Refusal(f"{store.folder} {cause}")


def choose(store: Store, which: str) -> Chosen:
    stored = candidate(store, which)
    stored, checkpoint = (None if which.isdecimal() else store.latest()) or (stored, store.load(stored))
    return Chosen(stored.number, checkpoint, which)
