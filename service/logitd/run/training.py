"""A model in training, with all that a checkpoint holds of it. The worker and the library both drive one."""

import uuid
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, Self

import numpy as np

from logitd.checkpoint import schema
from logitd.checkpoint.contents import Checkpoint, Header, Ledger
from logitd.checkpoint.models import names_of
from logitd.checkpoint.settings import check_fits
from logitd.compiled.arrays import Copier, State, copied, prefixed, under
from logitd.compiled.jit import Array
from logitd.decode.examples import Examples
from logitd.evaluate.contributions import by_field_name
from logitd.evaluate.progress import RECENT, Progress
from logitd.evaluate.quality import Scores
from logitd.evaluate.windows import ENDLESS, Windows
from logitd.features.cells import Cut
from logitd.features.search import FIRST_SAMPLE_AT
from logitd.features.table import Unlocked
from logitd.features.terms import OTHER_FIELDS, Draft, Side
from logitd.interrupts import uninterrupted
from logitd.learn.penalties import Penalty
from logitd.learn.trainer import Trainer, fingerprint
from logitd.observe.snapshot import Learning
from logitd.run.gate import doubts_about
from logitd.settings.model import ModelSettings


class Training:
    """Takes each batch through learning and then evaluation, window by window. Not safe between threads."""

    def __init__(
        self, settings: ModelSettings, state: State | None = None, ledger: Ledger | None = None
    ) -> None:
        state = state or {}
        self.settings = settings
        self.ledger = ledger or Ledger()
        if not state:
            self.ledger.lineage = self.ledger.lineage or uuid.uuid4().hex
        self.trainer = Trainer(settings, state)
        self.progress = Progress(under("progress", state))
        self.windows = Windows(
            Penalty(settings.l1, settings.l2), under("windows", state), self.trainer.table.room
        )

    @classmethod
    def resume(cls, settings: ModelSettings, checkpoint: Checkpoint | None) -> Self:
        """Go on from a checkpoint under these settings. A model that has learned nothing takes any."""
        if checkpoint is None or not checkpoint.header.summary["examples"]:
            return cls(settings, None, checkpoint.header.ledger if checkpoint else None)
        check_fits(checkpoint.header, settings, names_of(checkpoint.arrays).field_names)
        return cls(settings, schema.state_of(checkpoint.arrays), checkpoint.header.ledger)

    @property
    def examples(self) -> int:
        """How many updates the model has had."""
        return self.trainer.table.examples

    def learn(
        self,
        examples: Examples,
        stop: int,
        first_pass: bool = True,
        scores: list[Scores] | None = None,
        unlocked: Unlocked = nullcontext,
    ) -> None:
        """Give each of the first `stop` examples its own update. Their scores are added to `scores`."""
        if stop and first_pass and self.windows.stop == ENDLESS:  # further passes were left unfinished
            self.ledger.rounds.clear()
            self.next_window()
        table = self.trainer.table
        first = 0
        while first < stop:
            self._do_what_is_due(first_pass, unlocked)  # again, in case it was interrupted
            seen = self.examples
            until = min(stop, first + min(self.windows.stop, table.review_at) - seen)
            steps = self.trainer.learn(examples, first, until, first_pass, unlocked)
            self.progress.add(steps, seen, first_pass)
            if scores is not None:
                scores.append(_scores(steps))
            periods = self.progress.labels.periods
            self.windows.measure(
                table, examples, first, steps["weight"].copy(), seen, periods, self.trainer.rows
            )
            first += len(steps)
            self._do_what_is_due(first_pass, unlocked)
            if first < stop:
                with unlocked():
                    pass  # so that nobody waits for the whole batch

    def measure(self, examples: Examples) -> None:
        """Measure the frozen model on them, and learn nothing."""
        trainer = self.trainer
        weights = trainer.ensemble.tempered(examples.heads["weight"][1 : examples.size + 1].copy())
        self.windows.measure(
            trainer.table, examples, 0, weights, self.examples, self.progress.labels.periods, trainer.rows
        )

    def next_window(
        self, closes_set: bool = False, opens_set: bool = False, unlocked: Unlocked = nullcontext
    ) -> None:
        """Close the window, make room, and freeze the model. One over a whole finite set ends only by this."""
        table = self.trainer.table
        self.windows.close(table.width, closes_set)
        self.progress.labels.renew_periods(RECENT)
        if table.is_full:
            self.windows.keep(self.trainer.evict())
        with unlocked():
            frozen = self.trainer.parameters()
        self.windows.open(frozen, self.examples, table.examples_until_full(), opens_set)

    def state(self, copy: Copier = copied) -> State:
        """With the default `copy`, later learning does not change what this returns."""
        return (
            self.trainer.state(copy)
            | prefixed("progress", self.progress.state(copy))
            | prefixed("windows", self.windows.state(self.trainer.table.width, copy))
        )

    def capture(self, history: dict[str, Any], copy: Copier = copied) -> Callable[[], Checkpoint]:
        """Copy all that may change. What is returned finishes the checkpoint, and may do so on any thread."""
        state = {"weights": self.trainer.parameters().weights} | self.state(copy)
        summary = self._summary()
        ledger = self.ledger.model_copy(deep=True)
        learning = self.snapshot()

        def finish() -> Checkpoint:
            header = Header(
                summary=summary | {"fingerprint": fingerprint(state)},
                settings=self.settings.for_checkpoint(),
                ledger=ledger,
                history=history,
                doubts=doubts_about(learning),
            )
            return Checkpoint(header, schema.arrays_of(state))

        return finish

    def snapshot(self) -> Learning:
        """What the metrics and the live page show of the model."""
        table = self.trainer.table
        ensemble = self.trainer.ensemble
        windows = self.windows
        nonzero = windows.result("nonzero")
        return Learning(
            optimizer=self.settings.optimizer,
            examples=self.examples,
            log_loss=self.progress.log_loss,
            label_rate=self.progress.label_rate,
            recent=_scores(self.progress.recent),
            frozen=_scores(windows.measured),
            objective=windows.result("objective"),
            best_objective=windows.result("best_objective"),
            gradient_norm=windows.result("gradient_norm"),
            step_norm=windows.result("step_norm"),
            step_size=ensemble.optimizers[0].step_size if self.examples else None,
            nonzero_weights=None if nonzero is None else int(nonzero),
            features=table.width - 1,
            max_features=self.settings.max_features,
            dropped_features=table.evicted,
            members=ensemble.members(),
            label_shift=self.progress.labels.shift,
        )

    def effects_by_field(self) -> dict[str, float]:
        """How far each common field has lately moved the logit."""
        layout = self.trainer.table.layout
        return by_field_name(layout, self.windows.effects(layout.terms))

    def _do_what_is_due(self, first_pass: bool, unlocked: Unlocked) -> None:
        table = self.trainer.table
        seen = self.examples
        if seen < min(table.review_at, self.windows.stop):
            return
        with uninterrupted():
            if seen >= table.review_at:
                self.trainer.review(
                    self.windows.effects(table.layout.terms), first_pass, self.windows.seen_share, unlocked
                )
            if seen >= self.windows.stop:
                self.next_window(unlocked=unlocked)

    def _summary(self) -> dict[str, Any]:
        results = ("objective", "best_objective", "gradient_norm", "step_norm")
        summary: dict[str, Any] = {
            "examples": self.examples,
            "rejected": sum(self.ledger.rejected.values()),
            "rejected_by_reason": dict(self.ledger.rejected),
            "skipped": self.ledger.skipped,
            "features": self.trainer.table.width - 1,
            "label_rate": self.progress.label_rate,
            "log_loss": self.progress.log_loss,
            **{name: self.windows.result(name) for name in results},
        }
        for rounds in list(self.ledger.rounds.values())[-1:]:
            summary |= {"passes": rounds.done, "stopped_by": rounds.stopped_by}
        return summary


def small_training(settings: ModelSettings) -> Training:
    """A throwaway one that runs the same kernels as one with these settings."""
    return Training(settings.model_copy(update={"max_features": 2**16}))


def warm_up(settings: ModelSettings) -> None:
    """Compile or load every kernel of learning now, so that none stalls the first batch."""
    training = small_training(settings)
    examples = Examples()
    count = 4 * FIRST_SAMPLE_AT  # enough for a review and a search
    examples.heads["weight"][1 : count + 1] = 1.0
    training.learn(examples, count)
    Draft(training.trainer.table.layout).derived([Side(OTHER_FIELDS, Cut.CATEGORY)])
    training.next_window()
    training.trainer.evict()
    training.trainer.table.add_slots()
    training.state(np.asarray)


def _scores(ring: Array) -> Scores:
    return Scores(ring["logit"].copy(), ring["label"].copy(), ring["weight"].copy())
