"""`train --passes`: after a first pass in file order, further ones over the same examples, shuffled.

Each pass is one window, so the objective and the two norms are exact for the model frozen at its start.
"""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from logitd.checkpoint.contents import Ledger, Rounds
from logitd.decode.decoder import Decoder
from logitd.faults import Refusal
from logitd.learn.trainer import Trainer
from logitd.learn.windows import ENDLESS
from logitd.settings.model import Settings
from logitd.sources.protocol import Cursor, Messages
from logitd.stream.read_ahead import Batch, read_ahead, without


def gathered(runs: Iterable[Messages], skip: tuple[str, ...]) -> Messages:
    """All the messages as one run, in memory."""
    data, starts, ends, syntaxes = bytearray(), [np.zeros(0, np.int64)], [np.zeros(0, np.int64)], set()
    for run in (without(skip, run) for run in runs if len(run.starts)):
        starts.append(np.delete(run.starts, list(run.refused)) + len(data))
        ends.append(np.delete(run.ends, list(run.refused)) + len(data))
        data += run.data.data
        syntaxes.add(run.syntax)
    if len(syntaxes) > 1:
        raise Refusal("--passes cannot mix Vowpal Wabbit or LIBSVM files with files of another format")
    spans = np.concatenate(starts), np.concatenate(ends)
    return Messages(
        "", np.frombuffer(data, np.uint8), *spans, spans[0], Cursor(0), next(iter(syntaxes), "json")
    )


def go_round(
    whole: Messages, trainer: Trainer, decoder: Decoder, ledger: Ledger, settings: Settings
) -> Iterator[int]:
    """Yields how many examples it has just learned, wherever a checkpoint could be taken or it could stop."""
    rounds = ledger.rounds.setdefault(hashlib.sha256(whole.data.data).hexdigest()[:16], Rounds())
    if rounds.index is None and rounds.done < settings.passes and rounds.stopped_by in (None, "passes"):
        rounds.index, rounds.stopped_by = 0, None
        trainer.next_window(opens_set=True)
        trainer.windows.restart_record()
    if rounds.index is None:
        return
    while not rounds.stopped_by:
        order = np.random.default_rng([settings.seed, rounds.done]).permutation(len(whole.starts))[
            rounds.index :
        ]
        for batch in _decoded(replace(whole, starts=whole.starts[order], ends=whole.ends[order]), decoder):
            trainer.learn(batch.examples, batch.examples.size, first_sight=False)
            rounds.index += len(batch.outcomes)
            yield batch.examples.size
        trainer.next_window(closes_set=True, opens_set=True)
        rounds.done, rounds.index = rounds.done + 1, 0
        rounds.stopped_by = _reason_to_stop(trainer, rounds.done, settings)
    for batch in _decoded(whole, decoder):
        trainer.measure(batch.examples)
    trainer.windows.close(trainer.table.width, whole_set=True)
    trainer.windows.schedule(trainer.examples, whole_set=False)
    rounds.index = None
    yield 0


def give_up_passes(trainer: Trainer, ledger: Ledger) -> None:
    """Before new examples are learned: passes that were left unfinished hold a window open that has no end."""
    if trainer.windows.stop == ENDLESS:
        ledger.rounds.clear()
        trainer.next_window()


def _decoded(messages: Messages, decoder: Decoder) -> Iterator[Batch]:
    return (item for item in read_ahead([messages], decoder) if isinstance(item, Batch))


def _reason_to_stop(trainer: Trainer, done: int, settings: Settings) -> str | None:
    for norm in ("step_norm", "gradient_norm"):
        size = trainer.windows.result(norm)
        if size is not None and size <= settings.tolerance:
            return norm
    return "passes" if done >= settings.passes else None
