"""All of a model's state, and the order in which a batch goes through it. Not safe between threads."""

import hashlib
from typing import Literal

import numpy as np

from logitd.compiled.arrays import Copier, State, boxed, copied, prefixed, reserved, under, with_room
from logitd.compiled.jit import Array
from logitd.decode.examples import FULL_EXAMPLES, Examples
from logitd.faults import Halt
from logitd.features.rows import Rows, new_rows
from logitd.features.table import Table
from logitd.learn.blend import combine, new_blend
from logitd.learn.descent import Columns
from logitd.learn.member import Member, recipes
from logitd.learn.model import Model, score_all
from logitd.learn.penalties import Penalty
from logitd.learn.progress import RECENT, SCORE, TOTALS, tally_scores
from logitd.learn.windows import Windows
from logitd.settings.learning import LearningSettings

Which = Literal["latest", "best"]
LARGEST_WEIGHT, LARGEST_SUM = 1e140, 1e300  # past these, the next square or sum may not be finite


class Diverged(Halt):
    def __init__(self) -> None:
        advice = (
            "the weights diverged: lower --learning-rate, or start anew without --textbook to scale features"
        )
        super().__init__("diverged", advice)


class Trainer:
    def __init__(self, settings: LearningSettings, state: State | None = None) -> None:
        state = state or {}
        self.settings = settings
        self.table = Table(settings.max_features, settings.textbook, under("table", state))
        room = self.table.room
        self.members = [
            Member(recipe, settings, under(recipe.name, state), room) for recipe in recipes(settings)
        ]
        self.windows = Windows(Penalty(settings.l1, settings.l2), under("windows", state), room)
        self.blend = state.get("blend", new_blend(len(self.members))).copy()
        self._totals = state.get("totals", np.zeros(1, TOTALS)).copy()
        self._recent = with_room(state.get("recent", np.zeros(0, SCORE)), RECENT)
        self.rows: Rows = new_rows()
        self._logits = np.zeros((len(self.members) + 1, FULL_EXAMPLES))
        self._latest = reserved(room, float)

    @property
    def examples(self) -> int:
        return int(self._totals["examples"][0])

    @property
    def recent(self) -> Array:
        return self._recent[: self.examples]

    def mean(self, name: Literal["loss", "positive"]) -> float | None:
        """Over the model's whole life."""
        weight = float(self._totals["weight"][0])
        return float(self._totals[name][0]) / weight if weight else None

    def learn(self, examples: Examples, stop: int, first_sight: bool = True) -> None:
        """Give each of the first `stop` examples its own update."""
        first = 0
        while first < stop:
            seen = self.examples
            count = self.table.encode(examples, first, min(stop, first + self.windows.stop - seen), self.rows)
            tally_scores(self._totals, self._recent, boxed(self.rows), self._update(count), first_sight)
            self.windows.measure(self.rows, count, seen)
            if not self._totals["loss"][0] < LARGEST_SUM:
                raise Diverged
            if seen + count == self.windows.stop:
                self.next_window()
            first += count

    def measure(self, examples: Examples) -> None:
        """Only measure the frozen model on them."""
        self.table.look_up(examples, self.rows)
        self.windows.measure(self.rows, examples.size, self.examples)

    def next_window(self, closes_set: bool = False, opens_set: bool = False) -> None:
        """A window that is a whole finite set has no end but the next call of this."""
        self.windows.close(self.table.width, closes_set)
        if self.table.is_full:
            survivors = self.table.drop_least_used()
            self.windows.keep(survivors)
            for member in self.members:
                member.keep(survivors.columns)
        self.windows.open(self.checked_model(), self.examples, self.table.examples_until_full(), opens_set)

    def model(self, which: Which = "latest") -> Model:
        if which == "best":
            return self.windows.best
        return Model(self._settled(None), copied(self.table.scalings))

    def checked_model(self) -> Model:
        model = self.model()
        if not -LARGEST_WEIGHT < model.weights.min() <= model.weights.max() < LARGEST_WEIGHT:
            raise Diverged
        return model

    def score(self, examples: Examples, model: Model | None = None) -> Array:
        """Their logits, by the latest model unless given another. `rows` then holds them as it scales them."""
        self.table.look_up(examples, self.rows)
        logits = np.zeros(examples.size)
        score_all(model or self.model_for_rows(examples.size), boxed(self.rows), logits)
        return logits

    def columns_of_rows(self, count: int) -> Array:
        columns: Array = self.rows["columns"][: self.rows["heads"]["stop"][count]]
        return columns

    def model_for_rows(self, count: int) -> Model:
        """The latest model, settled only where the first `count` of `rows` need it, and valid for one use."""
        columns = self.columns_of_rows(count)
        self._latest[columns] = self._settled(columns)
        return Model(self._latest, self.table.scalings)

    def state(self, copy: Copier = copied) -> State:
        """With the default `copy`, later learning does not change what this returns."""
        state = {"blend": self.blend.copy(), "totals": self._totals.copy(), "recent": copy(self.recent)}
        state |= prefixed("table", self.table.state(copy))
        state |= prefixed("windows", self.windows.state(self.table.width, copy))
        for member in self.members:
            state |= prefixed(member.name, member.state(self.table.width, copy))
        return state

    def _update(self, count: int) -> Array:
        for member, logits in zip(self.members, self._logits, strict=False):
            member.learn(self.rows, self.table.width, logits[:count])
        if len(self.members) == 1:
            return self._logits[0, :count]
        combine(self.blend, self._logits, boxed(self.rows), self._logits[-1, :count])
        return self._logits[-1, :count]

    def _settled(self, columns: Columns) -> Array:
        weights = np.zeros(self.table.width if columns is None else len(columns))
        for member, coefficient in zip(self.members, self.blend["coefficient"], strict=True):
            member.add_settled(coefficient, columns, weights)
        return weights


def fingerprint(state: State) -> str:
    """A hash of the features, their statistics and the learners' state, in column order."""
    digest = hashlib.sha256()
    for name in sorted(state):
        if name.rpartition(".")[2] in {"blend", "columns", "numerics", "pace", "coordinates"}:
            digest.update(state[name].view(np.uint8).data)
    return digest.hexdigest()[:32]


def warm_up(settings: LearningSettings) -> None:
    """Compile or load every kernel of learning and scoring now, so that none stalls the first batch."""
    trainer, examples = Trainer(settings.model_copy(update={"max_features": 2**16})), Examples()
    examples.heads["weight"][1] = 1.0
    trainer.learn(examples, 1)
    trainer.next_window()
    trainer.score(examples)
    trainer.table.drop_least_used()
    trainer.table.add_slots()
    trainer.state()
