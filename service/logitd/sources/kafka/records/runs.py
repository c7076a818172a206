"""One partition's fetched batches, as runs of messages."""

from collections.abc import Iterator

import numpy as np

from logitd.compiled.jit import Array
from logitd.messages import Cursor, Messages, Syntax
from logitd.outcomes import Outcome
from logitd.sources.kafka.errors import DataLoss
from logitd.sources.kafka.records.codecs import decompress
from logitd.sources.kafka.records.parse import parse_records

BATCH_BYTES = 64 * 2**20  # the most that one batch may unpack to
RUN_BYTES = 2 * 2**20
_BUFFER_SIZES = (RUN_BYTES * 3 // 2, 16 * 2**20, BATCH_BYTES + 1)
_DAMAGED = "are in a batch that is damaged, or in a message format from before Kafka 0.11"
_TOO_LARGE = f"are in a batch that is damaged, or unpacks to more than {BATCH_BYTES >> 20} MiB"


def cursor_after(batch: Array) -> Cursor:
    """The next offset to fetch, with the leader epoch. Offsets have gaps, so it never comes from a count."""
    return Cursor(int(batch["last"]) + 1, str(batch["epoch"]) if batch["epoch"] >= 0 else "")


def runs(
    partition: int, data: Array, batches: Array, wanted: int, syntax: Syntax, strip_frame: bool
) -> Iterator[Messages]:
    """The messages from offset `wanted` on. Raises `DataLoss` at a batch that cannot be read."""
    while len(batches):
        if not batches[0]["valid"]:
            raise _loss(partition, batches[0], wanted, _DAMAGED)
        plain, taken = _decompress_run(data, batches if batches[-1]["valid"] else batches[:-1])
        records, readable = parse_records(plain, taken, wanted, strip_frame)
        if not readable:
            raise _loss(partition, batches[0], wanted, _DAMAGED if len(taken) else _TOO_LARGE)
        last = batches[readable - 1]
        batches = batches[readable:]
        (empty,) = (records.starts == records.ends).nonzero()
        not_null = empty[plain[records.starts[empty] - 1] == 0]  # the length before a tombstone is -1
        yield Messages(
            str(partition),
            plain,
            records.starts,
            records.ends,
            records.offsets,
            cursor_after(last),
            syntax,
            refused=dict.fromkeys(not_null.tolist(), Outcome.MALFORMED.name),
            timestamp=int(last["timestamp"]) / 1000 if last["timestamp"] > 0 else None,
            origin=f"partition {partition}",
            raw=records,
        )
        wanted = cursor_after(last).offset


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
    used = plain[: bounds[-1]]
    is_short = len(used) < RUN_BYTES // 8  # a short run must not pin a whole buffer
    return used.copy() if is_short else used, taken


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
