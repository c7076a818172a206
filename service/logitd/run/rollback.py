"""Going back to a kept checkpoint. It is saved again as the newest, so that nothing is deleted."""

import logging

from logitd.checkpoint.contents import Checkpoint, Ledger
from logitd.checkpoint.series import Checkpoints, Stored, number_in
from logitd.faults import Refusal

log = logging.getLogger(__name__)


def starting_point(checkpoints: Checkpoints, roll_back_to: str | None) -> tuple[Stored, Checkpoint] | None:
    """The checkpoint to go on from. A rollback that it already records is not made again."""
    latest = checkpoints.latest()
    ledger = latest[1].header.ledger if latest else Ledger()
    if roll_back_to is None or any(to == number_in(roll_back_to) for to, _ in ledger.rollbacks):
        return latest
    try:
        target = checkpoints.find(roll_back_to)
    except Refusal as refusal:
        raise Refusal(f"--roll-back-to: {refusal}") from None
    return _save_again(checkpoints, target, checkpoints.load(target), ledger)


def back_before(checkpoints: Checkpoints, examples: int, ledger: Ledger) -> tuple[Stored, Checkpoint] | None:
    """Go back to the last checkpoint of this model's own past that had learned no more than so many examples."""

    def fits(stored: Stored) -> bool:
        given_up = any(to < stored.number <= upto for to, upto in ledger.rollbacks)
        header = None if given_up else checkpoints.header(stored)
        return header is not None and header.summary["examples"] <= examples

    found = checkpoints.latest(fits)
    return found and _save_again(checkpoints, *found, ledger)


def _save_again(
    checkpoints: Checkpoints, target: Stored, checkpoint: Checkpoint, present: Ledger
) -> tuple[Stored, Checkpoint]:
    checkpoint.header.ledger.rollbacks = [
        *present.rollbacks,
        (target.number, checkpoints.stored()[-1].number),
    ]
    try:
        stored = checkpoints.save(checkpoint)
    except OSError as error:
        raise Refusal(
            f"cannot roll back, since {checkpoints.store} cannot be written: {error.strerror}"
        ) from None
    log.warning(
        "Rolled back to checkpoint %d, of %d examples", target.number, checkpoint.header.summary["examples"]
    )
    return stored, checkpoint
