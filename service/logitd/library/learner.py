"""`logitd.Learner`: the worker's model, fed from Python."""

import io
import math
import sys
from collections.abc import Iterable
from contextlib import closing
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import Any, Self

import numpy as np

from logitd.checkpoint import format
from logitd.checkpoint.contents import Checkpoint, Header, Ledger
from logitd.checkpoint.migration import from_format_1
from logitd.checkpoint.series import Checkpoints, checkpoints_at
from logitd.compiled.jit import Array
from logitd.decode.examples import Examples
from logitd.faults import Halt, Refusal
from logitd.interrupts import uninterrupted
from logitd.library.arguments import as_value_error
from logitd.library.reader import BUFFERS, RowReader
from logitd.library.rows import RUN, Runs, for_rows, names_its_fields, one_row
from logitd.messages import Messages, run_of_texts
from logitd.model.recognition import recognise, unknown_fields, unknown_text
from logitd.model.scorer import Scorer
from logitd.read_ahead import read_ahead
from logitd.run.training import Training
from logitd.settings.model import ModelSettings, checked
from logitd.settings.state import folder_or_bucket

MOST_WAITING = 2**18  # bytes of rows that `learn_one` has taken and not yet learned
EXAMPLES_PER_FIELD = 10  # with so many, a row of only new fields is taken for a mistake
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
        checkpoints = _checkpoints_at(state_dir)
        present = checkpoints.stored()
        found = checkpoints.latest()
        if not found:
            raise Refusal(f"{state_dir} has no checkpoint")
        learner = cls.__new__(cls)
        learner._begin(changes, found[1], set(map(checkpoints.describe, [*present, found[0]])))
        return learner

    def save(self, state_dir: str | PathLike[str], replace: bool = False) -> Path | str:
        """Write a checkpoint for a worker to go on from. Only `replace` puts it on top of another's work."""
        checkpoints = _checkpoints_at(state_dir)
        with self._lock:
            checkpoint = self._checkpoint()
            with checkpoints.store.lock():
                for newest in checkpoints.stored()[-1:]:
                    if checkpoints.describe(newest) not in self._own_files and not replace:
                        raise Refusal(
                            f"{checkpoints.describe(newest)} holds learning that this Learner lacks: "
                            "load it first, save to another folder, or pass replace=True"
                        )
                path = checkpoints.describe(checkpoints.save(checkpoint))
                self._own_files.add(path)
                checkpoints.thin(sys.maxsize)  # by age alone: the budget is the worker's to set
        return folder_or_bucket(path)

    def learn_one(self, features: Any, label: Any, weight: float = 1) -> None:
        """The row is checked now. It is learned with those after it, or before anything is next read."""
        message = {"label": label, "features": one_row(features)}
        if weight != 1:
            message[self._weight_key] = weight
        with self._lock:
            self._last_is_decoded = False
            if not (text := self._labelled.read_one(message)):
                self._training.ledger.skipped += 1
                return
            self._last_is_decoded = True
            self._waiting.append(text)
            self._waiting_bytes += len(text)
            if self._waiting_bytes > MOST_WAITING or self._halt:
                self._learn_waiting()

    def learn_many(self, rows: Any, labels: Any, weights: Any = None) -> None:
        """Each row gets its own update, in order: of dicts, a 2-D array, a sparse matrix or a data frame."""
        given = {} if weights is None else {self._weight_key: weights}
        runs = Runs({"label": labels, "features": rows, **given})
        with self._lock:
            self._learn_waiting()
            before = self._training.examples
            if runs.rows > max(RUN, self._training.trainer.table.width / COLUMNS_PER_ROW):
                self._learn_or_undo(runs)
            else:
                self._check_and_learn(list(runs))
            self._training.ledger.skipped += runs.rows - (self._training.examples - before)

    def predict_one(self, features: Any) -> float:
        """The probability of a positive label, by the model that the worker would serve."""
        with self._lock:
            self._learn_waiting()
            row = one_row(features)
            self._unlabelled.read_one({"features": row})
            probability: float = self._predict(self._unlabelled.last_one, names_its_fields(row)).item()
            if math.isnan(probability):
                self._training.trainer.parameters()  # raises if the weights are to blame
            return probability

    def predict_many(self, rows: Any) -> Array:
        """A probability for each row, of any kind that `learn_many` takes."""
        runs = Runs({"features": rows})
        with self._lock:
            self._learn_waiting()
            parts = (
                self._predict(examples, runs.name_their_fields) for examples in self._unlabelled.read(runs)
            )
            probabilities = np.concatenate([np.zeros(0), *parts])
            if np.isnan(probabilities).any():
                self._training.trainer.parameters()
            return probabilities

    def summary(self) -> dict[str, Any]:
        """The model's whole life, as `--json` prints it."""
        with self._lock:
            return self._checkpoint().header.summary

    @property
    def fingerprint(self) -> str:
        """A hash of the learned state."""
        return str(self.summary()["fingerprint"])

    @property
    def settings(self) -> dict[str, Any]:
        """All of them, defaults included."""
        return self._settings.model_dump()

    def __repr__(self) -> str:
        chosen = self._settings.model_dump(exclude_defaults=True)
        return f"Learner({', '.join(f'{name}={value!r}' for name, value in chosen.items())})"

    def __getstate__(self) -> bytes:
        """A copy or a pickle is a checkpoint, so that later releases can read it."""
        file = io.BytesIO()
        with self._lock:
            format.write(self._checkpoint(), file)
        return file.getvalue()

    def __setstate__(self, saved: bytes | Checkpoint) -> None:
        if isinstance(saved, bytes):
            self._begin({}, format.read(io.BytesIO(saved)), set())
        else:  # a pickle of format 1 held the object itself
            header = Header.model_validate(
                vars(saved.header) | {"ledger": Ledger(**vars(saved.header.ledger))}
            )
            self._begin({}, from_format_1(header, vars(saved)["state"]), set())

    def _begin(self, changes: dict[str, Any], checkpoint: Checkpoint | None, own_files: set[str]) -> None:
        with as_value_error():
            stored = checkpoint.header.settings if checkpoint else {}
            self._settings = checked(ModelSettings, stored | changes)
            self._training = Training.resume(self._settings, checkpoint)
        self._history = checkpoint.header.history if checkpoint else {}
        self._reading = for_rows(self._settings)
        self._labelled = RowReader(self._reading, labelled=True)
        self._unlabelled = RowReader(self._reading, labelled=False)
        self._weight_key = self._reading.weight_field or "weight"
        self._scorer = Scorer()
        self._own_files = own_files
        self._lock = Lock()
        self._waiting: list[bytes] = []  # rows that `learn_one` has checked
        self._waiting_bytes = 0
        self._last_is_decoded = False
        self._halt: Halt | None = None

    def _learn_waiting(self) -> None:
        texts = self._waiting
        self._waiting = []
        self._waiting_bytes = 0
        if self._halt:
            raise self._halt
        if len(texts) == 1 and self._last_is_decoded:
            self._learn([self._labelled.last_one])
        elif texts:
            with uninterrupted():  # these rows were accepted, and are held nowhere else
                self._learn(self._labelled.read([run_of_texts(texts)]))

    def _learn(self, batches: Iterable[Examples]) -> None:
        try:
            for examples in batches:
                self._training.learn(examples, examples.size)
        except Halt as halt:
            self._halt = halt
            raise

    def _check_and_learn(self, runs: list[Messages]) -> None:
        batches = list(self._labelled.read(runs))
        self._learn(batches if len(batches) <= BUFFERS else self._labelled.read(runs))

    def _learn_or_undo(self, runs: Runs) -> None:
        """For so many rows that copying the model is quicker than checking them all first."""
        state = self._training.state()
        ledger = self._training.ledger.model_copy(deep=True)
        try:
            with closing(read_ahead(self._labelled.read(runs), BUFFERS)) as batches:
                self._learn(filter(None, batches))
        except BaseException:
            self._training = Training(self._settings, state, ledger)
            self._labelled = RowReader(self._reading, labelled=True)  # the other thread may still be using it
            raise

    def _predict(self, examples: Examples, may_be_new: bool) -> Array:
        """Rows that name their own fields `may_be_new` altogether, while the model is still meeting new fields."""
        model = self._training.trainer.live_model()
        found = recognise(model.names, examples)
        if not found.all_have_known and (is_strange := found.has_only_unknown).any():
            fields = len(model.names.field_keys())
            if fields and not (may_be_new and model.identity.examples < EXAMPLES_PER_FIELD * fields):
                row = int(is_strange.argmax())
                cause = unknown_text(model.names, unknown_fields(model.names, examples, row, row + 1))
                raise ValueError(
                    f"a row has no field that was learned: {cause}. Give rows as they were learned"
                )
        return self._scorer.probabilities(model, examples)

    def _checkpoint(self) -> Checkpoint:
        self._learn_waiting()
        return self._training.capture(self._history)()


def _checkpoints_at(state_dir: str | PathLike[str]) -> Checkpoints:
    """Under one spelling, so that a file is known by its path."""
    place = folder_or_bucket(state_dir)
    return checkpoints_at(place.resolve() if isinstance(place, Path) else place)
