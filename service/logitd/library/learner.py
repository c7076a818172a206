"""`logitd.Learner`: the worker's model, fed from Python."""

import sys
from collections.abc import Iterable
from contextlib import closing
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import Any, Self

import numpy as np

from logitd.checkpoint.capture import capture, resume
from logitd.checkpoint.contents import Checkpoint, Ledger
from logitd.checkpoint.store import Store
from logitd.compiled.jit import Array
from logitd.decode.examples import Examples
from logitd.faults import Halt, Refusal
from logitd.learn.logistic import to_probabilities
from logitd.learn.trainer import Trainer
from logitd.library.arguments import as_value_error
from logitd.library.reader import Reader
from logitd.library.rows import RUN, Runs, for_rows, messages_in
from logitd.settings.model import ModelSettings, checked
from logitd.sources.protocol import Messages
from logitd.stream.passes import give_up_passes

MOST_WAITING = 2**18  # bytes of rows that `learn_one` has taken and not yet learned
COLUMNS_PER_ROW = 8  # so many of a model's columns are copied in the time that one row is checked


class Learner:
    """An online logistic regression. Its settings are the worker's, such as `optimizer="auto"` or `l2=1e-6`.

    A row is a dict, a list or an array, read by the rules for a message's `features`. A call with a bad row
    raises ValueError and learns nothing. Threads may share one Learner.
    """

    def __init__(self, **settings: Any) -> None:
        self._begin(settings, None, set())

    @classmethod
    def load(cls, state_dir: str | PathLike[str], **changes: Any) -> Self:
        """The latest checkpoint of a worker or a Learner, with its settings but for these changes."""
        store = Store(Path(state_dir).resolve())
        present, found = store.stored(), store.latest()
        if not found:
            raise Refusal(f"{state_dir} has no checkpoint")
        learner = cls.__new__(cls)
        learner._begin(changes, found[1], {one.path for one in [*present, found[0]]})
        return learner

    def save(self, state_dir: str | PathLike[str], replace: bool = False) -> Path:
        """Write a checkpoint for a worker to go on from. Only `replace` puts it on top of another's work."""
        store = Store(Path(state_dir).resolve())
        with self._lock:
            checkpoint = self._checkpoint()
            with store.lock():
                for newest in store.stored()[-1:]:
                    if newest.path not in self._own_files and not replace:
                        raise Refusal(
                            f"{newest.path} holds learning that this Learner lacks: load it first, "
                            "save to another folder, or pass replace=True"
                        )
                path = store.save(checkpoint).path
                self._own_files.add(path)
                store.thin(sys.maxsize)  # by age alone: the budget is the worker's to set
        return path

    def learn_one(self, features: Any, label: Any, weight: float = 1) -> None:
        """The row is checked now. It is learned with those after it, or before anything is next read."""
        message = {"label": label, "features": features}
        if weight != 1:
            message[self._weight_key] = weight
        with self._lock:
            self._last_is_decoded = False
            if not (text := self._labelled.read_one(message)):
                self._ledger.skipped += 1
                return
            self._last_is_decoded = True
            self._waiting += text
            self._waiting_ends.append(len(self._waiting))
            if len(self._waiting) > MOST_WAITING or self._halt:
                self._catch_up()

    def learn_many(self, rows: Any, labels: Any, weights: Any = None) -> None:
        """Each row gets its own update, in order: of dicts, a 2-D array, a sparse matrix or a DataFrame."""
        given = {} if weights is None else {self._weight_key: weights}
        runs = Runs({"label": labels, "features": rows, **given})
        with self._lock:
            self._catch_up()
            before = self._trainer.examples
            if runs.rows > max(RUN, self._trainer.table.width / COLUMNS_PER_ROW):
                self._learn_or_undo(runs)
            else:
                self._check_and_learn(list(runs))
            self._ledger.skipped += runs.rows - (self._trainer.examples - before)

    def predict_one(self, features: Any) -> float:
        """The probability of a positive label, by the model that the worker would serve."""
        with self._lock:
            self._catch_up()
            self._unlabelled.read_one({"features": features})
            return float(self._predict(self._unlabelled.examples)[0])

    def predict_many(self, rows: Any) -> Array:
        runs = Runs({"features": rows})
        with self._lock:
            self._catch_up()
            return np.concatenate([np.zeros(0), *map(self._predict, self._unlabelled.read(runs))])

    def summary(self) -> dict[str, Any]:
        """The model's whole life, as `--json` prints it."""
        with self._lock:
            return self._checkpoint().header.summary

    @property
    def fingerprint(self) -> str:
        return str(self.summary()["fingerprint"])

    @property
    def settings(self) -> dict[str, Any]:
        return self._settings.model_dump()

    def __repr__(self) -> str:
        chosen = self._settings.model_dump(exclude_defaults=True)
        return f"Learner({', '.join(f'{name}={value!r}' for name, value in chosen.items())})"

    def __getstate__(self) -> Checkpoint:
        """For copy and pickle, which would part arrays from their views."""
        with self._lock:
            return self._checkpoint()

    def __setstate__(self, checkpoint: Checkpoint) -> None:
        self._begin({}, checkpoint, set())

    def _begin(self, changes: dict[str, Any], checkpoint: Checkpoint | None, own_files: set[Path]) -> None:
        with as_value_error():
            stored = checkpoint.header.settings if checkpoint else {}
            self._settings = checked(ModelSettings, stored | changes)
            self._trainer: Trainer = resume(checkpoint, self._settings)
        self._ledger = checkpoint.header.ledger if checkpoint else Ledger()
        self._history = checkpoint.header.history if checkpoint else {}
        reading, examples = for_rows(self._settings), Examples()
        self._labelled, self._unlabelled = Reader(reading, True, examples), Reader(reading, False, examples)
        self._weight_key = reading.weight_field or "weight"
        self._own_files, self._lock = own_files, Lock()
        self._waiting, self._waiting_ends, self._last_is_decoded = bytearray(), list[int](), False
        self._halt: Halt | None = None

    def _catch_up(self) -> None:
        text, ends, self._waiting, self._waiting_ends = self._waiting, self._waiting_ends, bytearray(), []
        if self._halt:
            raise self._halt
        if len(ends) == 1 and self._last_is_decoded:
            self._learn([self._labelled.examples])
        elif ends:
            self._learn(self._labelled.read([messages_in(np.frombuffer(text, np.uint8), np.array(ends))]))

    def _learn(self, batches: Iterable[Examples]) -> None:
        try:
            for examples in batches:
                if examples.size:
                    give_up_passes(self._trainer, self._ledger)
                self._trainer.learn(examples, examples.size)
        except Halt as halt:
            self._halt = halt
            raise

    def _check_and_learn(self, runs: list[Messages]) -> None:
        batches = list(self._labelled.read(runs))
        self._learn(batches if len(batches) <= 2 else self._labelled.read(runs))

    def _learn_or_undo(self, runs: Runs) -> None:
        """For so many rows that copying the model is quicker than checking them all first."""
        state, ledger = self._trainer.state(), self._ledger.model_copy(deep=True)
        try:
            with closing(self._labelled.read_ahead(runs)) as batches:
                self._learn(batches)
        except BaseException:
            self._trainer, self._ledger = Trainer(self._settings, state), ledger
            raise

    def _predict(self, examples: Examples) -> Array:
        scores = self._trainer.score(examples)
        if not to_probabilities(scores, 0.0):
            self._trainer.checked_model()
        return scores

    def _checkpoint(self) -> Checkpoint:
        self._catch_up()
        return capture(self._trainer, self._settings, self._ledger, self._history)()
