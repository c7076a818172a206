"""Going back to a kept checkpoint. It is saved again as the newest, so that nothing is deleted."""

import logging

from logitd.checkpoint.contents import Checkpoint, Header, Ledger
from logitd.checkpoint.series import Checkpoints, Stored, number_in
from logitd.faults import Refusal

log = logging.getLogger(__name__)


def starting_header(checkpoints: Checkpoints, roll_back_to: str | None) -> Header | None:
    """The header of the checkpoint to go on from, for its settings."""
    latest = next(filter(None, map(checkpoints.header, reversed(checkpoints.stored()))), None)
    target = _pending_target(checkpoints, roll_back_to, latest.ledger if latest else Ledger())
    return checkpoints.header(target) if target else latest


def starting_point(checkpoints: Checkpoints, roll_back_to: str | None) -> tuple[Stored, Checkpoint] | None:
    """The checkpoint to go on from."""
    latest = checkpoints.latest()
    ledger = latest[1].header.ledger if latest else Ledger()
    target = _pending_target(checkpoints, roll_back_to, ledger)
    return _save_again(checkpoints, target, checkpoints.load(target), ledger) if target else latest


def _pending_target(checkpoints: Checkpoints, roll_back_to: str | None, ledger: Ledger) -> Stored | None:
    """The checkpoint that --roll-back-to names, unless that has been done on request before."""
    requested = [to for to, upto in ledger.rollbacks if (to, upto) not in ledger.automatic_rollbacks]
    if roll_back_to is None or number_in(roll_back_to) in requested:
        return None
    try:
        return checkpoints.find(roll_back_to)
    except Refusal as refusal:
        raise Refusal(f"--roll-back-to: {refusal}") from None


def back_before(checkpoints: Checkpoints, examples: int, ledger: Ledger) -> tuple[Stored, Checkpoint] | None:
    """Go back to the last checkpoint of this model's own past that had learned no more than so many examples."""

    def fits(stored: Stored) -> bool:
        given_up = any(to < stored.number <= upto for to, upto in ledger.rollbacks)
        header = None if given_up else checkpoints.header(stored)
        return header is not None and header.summary["examples"] <= examples

    found = checkpoints.latest(fits)
    return found and _save_again(checkpoints, *found, ledger, is_automatic=True)


def _save_again(
    checkpoints: Checkpoints,
    target: Stored,
    checkpoint: Checkpoint,
    present: Ledger,
    is_automatic: bool = False,
) -> tuple[Stored, Checkpoint]:
    rollback = (target.number, checkpoints.stored()[-1].number)
    ledger = checkpoint.header.ledger
    ledger.rollbacks = [*present.rollbacks, rollback]
    ledger.automatic_rollbacks = present.automatic_rollbacks + [rollback] * is_automatic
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
