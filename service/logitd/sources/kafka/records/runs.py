"""One partition's fetched batches, as runs of records."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from logitd.compiled.jit import Array
from logitd.messages import Cursor
from logitd.sources.kafka.errors import DataLoss
from logitd.sources.kafka.records.codecs import decompress
from logitd.sources.kafka.records.parse import parse_records
from logitd.sources.kafka.records.records import OFFSET, Records, gathered
from logitd.threads import Splitter

BATCH_BYTES = 64 * 2**20  # the most that one batch may unpack to
RUN_BYTES = 2 * 2**20
_BUFFER_SIZES = (RUN_BYTES * 3 // 2, 16 * 2**20, BATCH_BYTES + 1)
_DAMAGED = "are in a batch that is damaged, or in a message format from before Kafka 0.11"
_TOO_LARGE = f"are in a batch that is damaged, or unpacks to more than {BATCH_BYTES >> 20} MiB"


def cursor_after(batch: Array) -> Cursor:
    """The next offset to fetch, with the leader epoch. Offsets have gaps, so it never comes from a count."""
    return Cursor(int(batch["last"]) + 1, str(batch["epoch"]) if batch["epoch"] >= 0 else "")


class Run(NamedTuple):
    records: Records
    after: Cursor  # past any markers and aborted batches that follow them
    batches: Array


def runs(partition: int, data: Array, batches: Array, wanted: int, strip_frame: bool) -> Iterator[Run]:
    """The records from offset `wanted` on. Raises `DataLoss` at a batch that cannot be read."""
    # Event Hubs has answered with batches that end before the offset that was asked for.
    batches = batches[(batches["last"] >= wanted) | ~batches["valid"]]
    splitter = Splitter()
    while len(batches):
        if not batches[0]["valid"]:
            raise _loss(partition, batches[0], wanted, _DAMAGED)
        valid = batches if batches[-1]["valid"] else batches[:-1]
        unpack = partial(_unpack, data, valid, wanted, strip_frame)
        for records, readable, cause in splitter.first_results(unpack, len(valid)):
            if not readable:
                raise _loss(partition, batches[0], wanted, cause)
            after = cursor_after(batches[readable - 1])
            yield Run(records, after, batches[:readable])
            batches = batches[readable:]
            wanted = after.offset


def _unpack(
    data: Array, batches: Array, wanted: int, strip_frame: bool, stretch: slice
) -> tuple[tuple[Records, int, str], int]:
    """The records of the first few batches of a stretch, how many those are, and why if they are none."""
    plain, taken = _decompress_run(data, batches[stretch])
    records, readable = parse_records(plain, taken, wanted, strip_frame)
    return (gathered([records]), readable, _DAMAGED if len(taken) else _TOO_LARGE), readable


def compacted_in(run: Run, start: int) -> int:
    """How many of the offsets from `start` to the run's end hold nothing, not even a marker or aborted record."""
    offsets = run.records.columns[OFFSET]
    missing = run.after.offset - start - (len(offsets) - int(offsets.searchsorted(start)))
    if missing <= 0:
        return 0
    passed = run.batches[run.batches["marker"] | run.batches["aborted"]]
    return missing - int(np.maximum(0, passed["last"] + 1 - np.maximum(passed["first"], start)).sum())


def _loss(partition: int, batch: Array, wanted: int, cause: str) -> DataLoss:
    """The loss of a batch. It begins at `wanted`, so that it has the same name wherever a fetch began."""
    last = max(wanted, int(batch["last"]))
    return DataLoss(partition, wanted, last, cause, cursor_after(batch)._replace(offset=last + 1))


def _decompress_run(data: Array, batches: Array) -> tuple[Array, Array]:
    """Uncompressed bytes for as many of the batches as make a run, and those batches' places in them."""
    batches = batches[: 1 + batches["end"].searchsorted(batches[0]["start"] + RUN_BYTES)]
    if not batches["codec"].any():
        return data, batches
    for size in _BUFFER_SIZES:
        plain = np.empty(size, np.uint8)
        if len(bounds := _fill(plain.data, data.data, batches)) > 1:
            break
    taken = batches[: len(bounds) - 1].copy()
    taken["start"], taken["end"] = bounds[:-1], bounds[1:]
    return plain[: bounds[-1]], taken


def _fill(buffer: memoryview, packed: memoryview, batches: Array) -> list[int]:
    bounds = [0]
    filled = 0
    for start, end, codec, count in zip(
        *(batches[name].data for name in ("start", "end", "codec", "count")), strict=True
    ):
        size = decompress(codec, packed[start:end], buffer[filled:]) if count else 0
        if size is None:
            break
        bounds.append(filled := filled + size)
        if filled >= RUN_BYTES:
            break
    return bounds
