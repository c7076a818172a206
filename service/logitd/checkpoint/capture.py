"""Between a model in memory and a checkpoint."""

from collections.abc import Callable
from typing import Any

from logitd.checkpoint.contents import Checkpoint, Header, Ledger
from logitd.checkpoint.terms import check_fits, terms_of
from logitd.compiled.arrays import Copier, copied
from logitd.learn.trainer import Trainer, fingerprint
from logitd.settings.model import ModelSettings, checked


def capture(
    trainer: Trainer, settings: ModelSettings, ledger: Ledger, history: dict[str, Any], copy: Copier = copied
) -> Callable[[], Checkpoint]:
    """Copy all that may change. What is returned finishes the checkpoint, and may do so on any thread."""
    trainer.checked_model()
    state, summary, ledger = trainer.state(copy), _summary(trainer, ledger), ledger.model_copy(deep=True)

    def finish() -> Checkpoint:
        whole = summary | {"fingerprint": fingerprint(state)}
        return Checkpoint(
            Header(summary=whole, settings=terms_of(settings), ledger=ledger, history=history), state
        )

    return finish


def resume(checkpoint: Checkpoint | None, settings: ModelSettings) -> Trainer:
    """To learn on under these settings. A model that has learned nothing takes any."""
    if checkpoint is None or not checkpoint.header.summary["examples"]:
        return Trainer(settings)
    check_fits(checkpoint, settings)
    return Trainer(settings, checkpoint.state)


def stored_settings(checkpoint: Checkpoint) -> ModelSettings:
    return checked(ModelSettings, checkpoint.header.settings)


def _summary(trainer: Trainer, ledger: Ledger) -> dict[str, Any]:
    results = ("objective", "best_objective", "gradient_norm", "step_norm")
    summary: dict[str, Any] = {
        "examples": trainer.examples,
        "rejected": sum(ledger.rejected.values()),
        "rejected_by_reason": dict(ledger.rejected),
        "skipped": ledger.skipped,
        "features": trainer.table.width - 1,
        "label_rate": trainer.mean("positive"),
        "log_loss": trainer.mean("loss"),
        **{name: trainer.windows.result(name) for name in results},
    }
    for rounds in list(ledger.rounds.values())[-1:]:
        summary |= {"passes": rounds.done, "stopped_by": rounds.stopped_by}
    return summary
