"""Messages that a shard sends on to the driver: those that it holds back, and those that it has rejected."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import accumulate, chain, repeat
from typing import Any, NamedTuple

import numpy as np

from logitd.compiled.jit import Array
from logitd.decode.batches import Batch
from logitd.messages import Messages
from logitd.outcomes import Outcome


class _Originals(dict[int, Any]):
    """The Kafka records of the rejected messages, for the dead-letter topic."""

    def record(self, index: int) -> Any:
        return self[index]


class Parcel(NamedTuple):
    """Messages that can be pickled, since they refer to nothing of their source."""

    messages: Messages
    labels: Array | None  # for each message, if they come from a join

    def opened(self) -> Messages:
        labels = self.labels
        return (
            self.messages
            if labels is None
            else replace(self.messages, labeller=lambda indices, _: labels[indices])
        )


def parcel_of(batch: Batch, rows: Array, labels: Array | None = None) -> Parcel:
    """These of a batch's messages. The rejected ones stay rejected, with their hints."""
    whole, indices = batch.messages, batch.first + rows
    part = replace(whole, starts=whole.starts[indices], ends=whole.ends[indices])
    if whole.table is None:
        part = part.with_texts(
            [
                whole.data[start:end].tobytes()
                for start, end in zip(part.starts.tolist(), part.ends.tolist(), strict=True)
            ]
        )
    rejected = {
        place: Outcome(batch.outcomes[rows[place]])
        for place in np.flatnonzero(batch.outcomes[rows] > Outcome.SKIPPED).tolist()
    }
    messages = Messages(
        part.data,
        part.starts,
        part.ends,
        whole.offsets[indices],
        whole.owners[indices],
        whole.partitions,
        whole.syntax,
        refused={place: outcome.name for place, outcome in rejected.items()},
        hints={place: whole.hint(indices[place], outcome.reason) for place, outcome in rejected.items()},
        stamps=None if whole.stamps is None else whole.stamps[:, indices],
        raw=whole.raw and _Originals({place: whole.raw.record(indices[place]) for place in rejected}),
        table=whole.table,
        read_before=None if whole.read_before is None else whole.read_before[indices],
    )
    return Parcel(messages, labels)


def in_time_order(by_shard: list[list[Parcel]]) -> list[Parcel]:
    """A topic's parcels as one. Each shard's messages keep their order, and equal times are spread evenly."""
    parcels = [parcel for own in by_shard for parcel in own]
    runs = [parcel.messages for parcel in parcels]
    if not runs or runs[0].stamps is None:
        return parcels
    stamps = [[run.stamps for run, _ in own if run.stamps is not None] for own in by_shard]
    clocks = [np.maximum.accumulate(np.concatenate(own, axis=1)[0]) for own in stamps if own]
    spreads = [(np.arange(len(clock)) + 0.5) / len(clock) for clock in clocks]
    order = np.lexsort((np.concatenate(spreads), np.concatenate(clocks)))
    places = np.argsort(order)
    firsts = np.cumsum([0, *(len(run.offsets) for run in runs)])

    def arrays(parts: Iterable[Array], shifts: Iterable[int] = repeat(0)) -> Array:
        shifted = [part + shift if shift else part for part, shift in zip(parts, shifts, strict=False)]
        return np.concatenate(shifted, axis=-1)[..., order]

    def by_index(name: str) -> dict[int, Any]:
        return {
            int(places[first + index]): value
            for run, first in zip(runs, firsts, strict=False)
            for index, value in getattr(run, name).items()
        }

    data_starts = list(accumulate((len(run.data) for run in runs), initial=0))
    read_before = [
        np.zeros(len(run.offsets), np.bool_) if run.read_before is None else run.read_before for run in runs
    ]
    messages = Messages(
        np.concatenate([run.data for run in runs]),
        arrays((run.starts for run in runs), data_starts),
        arrays((run.ends for run in runs), data_starts),
        arrays(run.offsets for run in runs),
        arrays((run.owners for run in runs), accumulate((len(run.partitions) for run in runs), initial=0)),
        tuple(partition for run in runs for partition in run.partitions),
        runs[0].syntax,
        refused=by_index("refused"),
        hints=by_index("hints"),
        stamps=arrays(chain(*stamps)),
        raw=_Originals(by_index("raw")),
        read_before=arrays(read_before),
    )
    labels = [parcel.labels for parcel in parcels if parcel.labels is not None]
    return [Parcel(messages, arrays(labels) if labels else None)]
