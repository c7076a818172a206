"""A model's state, as a snapshot shows it."""

from logitd.compiled.jit import Array
from logitd.learn.trainer import Trainer
from logitd.observe.snapshot import Learning, Member, Scores


def describe(trainer: Trainer) -> Learning:
    windows, nonzero = trainer.windows, trainer.windows.result("nonzero")
    members = [
        Member(
            member.name,
            part["loss"] / part["importance"] if part["importance"] else None,
            part["coefficient"],
        )
        for member, part in zip(trainer.members, trainer.blend, strict=True)
    ]
    return Learning(
        optimizer=trainer.settings.optimizer,
        examples=trainer.examples,
        log_loss=trainer.mean("loss"),
        label_rate=trainer.mean("positive"),
        recent=_scores(trainer.recent),
        frozen=_scores(windows.measured),
        objective=windows.result("objective"),
        best_objective=windows.result("best_objective"),
        gradient_norm=windows.result("gradient_norm"),
        step_norm=windows.result("step_norm"),
        step_size=trainer.members[0].step_size if trainer.examples else None,
        nonzero_weights=None if nonzero is None else int(nonzero),
        features=trainer.table.width - 1,
        max_features=trainer.settings.max_features,
        dropped_features=trainer.table.dropped,
        members=tuple(members) if len(members) > 1 else (),
    )


def _scores(ring: Array) -> Scores:
    return Scores(ring["logit"].copy(), ring["label"].copy(), ring["weight"].copy())
