"""The headers of the record batches in a fetched record set (message format 2)."""

from collections.abc import Sequence

import numpy as np

from logitd.compiled.jit import Array, Record, at, inline, kernel
from logitd.sources.kafka.records.checksum import checksum

# Where each field of a header begins. The length counts from the epoch, and the checksum from the attributes.
_LENGTH, _EPOCH, _MAGIC, _CRC, _ATTRIBUTES, _LAST_DELTA = 8, 12, 16, 17, 21, 23
_BASE_TIMESTAMP, _MAX_TIMESTAMP, _PRODUCER, _COUNT, _RECORDS = 27, 35, 43, 57, 61
_CODEC_BITS = 7
_APPEND_TIME_BIT = 8
_TRANSACTIONAL_BIT = 16
_CONTROL_BIT = 32
_SHORTEST = 26  # of a message in an older format

BATCH = np.dtype(
    [
        ("first", np.int64),  # offsets; either may have been compacted away
        ("last", np.int64),
        ("start", np.int64),  # the bytes of its records
        ("end", np.int64),
        ("timestamp", np.int64),  # to which each record adds its own part, unless the broker set it
        ("producer", np.int64),  # -1 outside a transaction
        ("epoch", np.int32),
        ("count", np.int32),  # of the records to read: 0 for a marker or an aborted batch
        ("codec", np.uint8),
        ("has_append_time", np.bool_),
        ("marker", np.bool_),
        ("aborted", np.bool_),
        ("valid", np.bool_),
    ],
    align=True,
)


def scan(data: Array) -> Array:
    """A `BATCH` row for each whole batch, up to and including the first invalid one."""
    tables = []
    position = 0
    while True:
        table = np.empty(4096, BATCH)
        count, position = _scan(data, position, table)
        tables.append(table[:count])
        if count < len(table) or not table[-1]["valid"]:
            return np.concatenate(tables) if len(tables) > 1 else tables[0]


def drop_aborted(batches: Array, aborted: Sequence[tuple[int, int]]) -> None:
    """Empty the batches of aborted transactions: from each (first offset, producer) to its next marker."""
    coming = sorted(aborted, reverse=True)
    aborting = set()
    (suspects,) = np.isin(batches["producer"], [producer for _, producer in aborted]).nonzero()
    dropped = []
    for index, (last, producer, marker) in zip(
        suspects, batches[["last", "producer", "marker"]][suspects].tolist(), strict=True
    ):
        while coming and coming[-1][0] <= last:
            aborting.add(coming.pop()[1])
        if marker:
            aborting.discard(producer)
        elif producer in aborting:
            dropped.append(index)
    batches["count"][dropped] = 0
    batches["aborted"][dropped] = True


@inline
def _number(data: Array, start: int, size: int) -> int:
    """A big-endian integer; unsigned unless it has eight bytes."""
    value = 0
    for index in range(size):
        value = (value << 8) | data[at(start + index)]
    return value


@inline
def _read_header(data: Array, start: int, end: int, batch: Record) -> None:
    attributes = _number(data, start + _ATTRIBUTES, 2)
    batch.last = batch.first + _number(data, start + _LAST_DELTA, 4)
    batch.start, batch.end = start + _RECORDS, end
    batch.has_append_time = attributes & _APPEND_TIME_BIT != 0
    batch.timestamp = _number(data, start + (_MAX_TIMESTAMP if batch.has_append_time else _BASE_TIMESTAMP), 8)
    batch.producer = _number(data, start + _PRODUCER, 8) if attributes & _TRANSACTIONAL_BIT else -1
    batch.codec = attributes & _CODEC_BITS
    batch.marker = attributes & _CONTROL_BIT != 0
    batch.aborted = False
    batch.count = 0 if batch.marker else _number(data, start + _COUNT, 4)
    intact = checksum(data, start + _ATTRIBUTES, end) == _number(data, start + _CRC, 4)
    batch.valid = intact and batch.count >= 0


@kernel
def _scan(data: Array, start: int, batches: Array) -> tuple[int, int]:
    count = 0
    while count < len(batches) and start + _SHORTEST <= len(data):
        end = start + _EPOCH + _number(data, start + _LENGTH, 4)
        if end > len(data):
            break
        batch = batches[at(count)]
        count += 1
        batch.first = batch.last = _number(data, start, 8)
        batch.epoch = _number(data, start + _EPOCH, 4)
        batch.valid = False
        if end >= start + _RECORDS and data[at(start + _MAGIC)] == 2:
            _read_header(data, start, end, batch)
        if not batch.valid:
            if end + _LENGTH <= len(data):  # its own last offset may be what was damaged
                batch.last = max(batch.first, _number(data, end, 8) - 1)
            break
        start = end
    return count, start
