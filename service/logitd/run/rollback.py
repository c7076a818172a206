"""Going back to a kept checkpoint. It is saved again as the newest, so that nothing is deleted."""

import logging
import time

from logitd.checkpoint.contents import Checkpoint, Header, Ledger
from logitd.checkpoint.retention import Stored
from logitd.checkpoint.series import Checkpoints, number_in
from logitd.faults import Refusal
from logitd.settings.times import time_in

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
    if roll_back_to and not target:
        log.info("--roll-back-to %s was carried out at an earlier start, and is not repeated", roll_back_to)
    ledger.rolled_back_to = roll_back_to
    return _save_again(checkpoints, target, checkpoints.load(target), ledger) if target else latest


def _pending_target(checkpoints: Checkpoints, roll_back_to: str | None, ledger: Ledger) -> Stored | None:
    """The checkpoint that --roll-back-to names, unless that has been done on request before."""
    if roll_back_to is None:
        return None
    number = number_in(roll_back_to)
    requested = [to for to, upto in ledger.rollbacks if (to, upto) not in ledger.automatic_rollbacks]
    if number in requested or (number is None and roll_back_to == ledger.rolled_back_to):
        return None
    try:
        if (moment := time_in(roll_back_to)) is not None:
            return _last_written_by(checkpoints, moment, ledger)
        return checkpoints.find(checkpoints.tag(roll_back_to).number if number is None else number)
    except Refusal as refusal:
        raise Refusal(f"--roll-back-to: {refusal}") from None


def _last_written_by(checkpoints: Checkpoints, moment: float, ledger: Ledger) -> Stored:
    if moment > time.time():
        raise Refusal("that time is in the future; one with no zone is in UTC")
    own = [one for one in checkpoints.stored() if not ledger.is_given_up(one.number)]
    if earlier := [one for one in own if one.time <= moment]:
        return earlier[-1]
    oldest = time.strftime("; the oldest is from %Y-%m-%dT%H:%M:%SZ", time.gmtime(own[0].time)) if own else ""
    raise Refusal(f"{checkpoints.store} has no checkpoint from before that time{oldest}")


def back_before(checkpoints: Checkpoints, examples: int, ledger: Ledger) -> tuple[Stored, Checkpoint] | None:
    """Go back to the last checkpoint of this model's own past that had learned no more than so many examples."""

    def fits(stored: Stored) -> bool:
        header = None if ledger.is_given_up(stored.number) else checkpoints.header(stored)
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
    ledger.rolled_back_to = present.rolled_back_to
    ledger.lineage = present.lineage
    ledger.automatic_rollbacks = present.automatic_rollbacks + [rollback] * is_automatic
    try:
        stored = checkpoints.save(checkpoint)
    except OSError as error:
        raise Refusal(
            f"cannot roll back, since {checkpoints.store} cannot be written: {error.strerror or error}"
        ) from None
    log.warning(
        "Rolled back to checkpoint %d, of %d examples", target.number, checkpoint.header.summary["examples"]
    )
    return stored, checkpoint
