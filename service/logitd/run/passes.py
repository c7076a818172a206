"""`train --passes`: after a first pass in file order, further ones over the same examples, shuffled.

Each pass is one window, so the objective and the two norms are exact for the model frozen at its start.
"""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from logitd.checkpoint.contents import Rounds
from logitd.decode.batches import Batch, decode_ahead
from logitd.decode.decoder import Decoder
from logitd.messages import Messages, run_of
from logitd.run.training import Training
from logitd.settings.model import Settings
from logitd.sources.files.shuffled import concatenated


def as_one_run(runs: Iterable[Messages]) -> Messages:
    """All the messages that the source could read, so that they can be shuffled across files."""
    whole = concatenated(runs)
    starts, ends = (np.delete(spans, list(whole.refused)) for spans in (whole.starts, whole.ends))
    return run_of(whole.data, starts, ends, starts, syntax=whole.syntax)


def further_passes(
    whole: Messages, training: Training, decoder: Decoder, settings: Settings
) -> Iterator[int]:
    """Yields how many examples it has just learned, wherever a checkpoint could be taken or it could stop."""
    rounds = training.ledger.rounds.setdefault(hashlib.sha256(whole.data.data).hexdigest()[:16], Rounds())
    if rounds.index is None and rounds.done < settings.passes and rounds.stopped_by in (None, "passes"):
        rounds.index = 0
        rounds.stopped_by = None
        training.next_window(opens_set=True)
        training.windows.reset_objective()
    if rounds.index is None:
        return
    while not rounds.stopped_by:
        shuffled = np.random.default_rng([settings.seed, rounds.done]).permutation(len(whole.starts))
        order = shuffled[rounds.index :]
        for batch in _decoded(replace(whole, starts=whole.starts[order], ends=whole.ends[order]), decoder):
            training.learn(batch.examples, batch.examples.size, first_pass=False)
            rounds.index += len(batch.outcomes)
            yield batch.examples.size
        training.next_window(closes_set=True, opens_set=True)
        rounds.done += 1
        rounds.index = 0
        rounds.stopped_by = _reason_to_stop(training, rounds.done, settings)
    for batch in _decoded(whole, decoder):
        training.measure(batch.examples)
    training.windows.close(training.trainer.table.width, whole_set=True)
    training.windows.schedule(training.examples, whole_set=False)
    rounds.index = None
    yield 0


def _decoded(messages: Messages, decoder: Decoder) -> Iterator[Batch]:
    return (item for item in decode_ahead([messages], decoder) if isinstance(item, Batch))


def _reason_to_stop(training: Training, done: int, settings: Settings) -> str | None:
    for norm in ("step_norm", "gradient_norm"):
        size = training.windows.result(norm)
        if size is not None and size <= settings.tolerance:
            return norm
    return "passes" if done >= settings.passes else None
