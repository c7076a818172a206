"""Records that answer other records, made into batches with no Python object for each."""

import struct
import time
from typing import NamedTuple

import numpy as np
from crc32c import crc32c
from kafka.record.default_records import DefaultRecordBatchBuilder

from logitd.compiled.jit import Array, at, kernel
from logitd.compiled.primitives import copy_bytes
from logitd.sources.kafka.producer import BatchTerms
from logitd.sources.kafka.records.parse import field_span
from logitd.sources.kafka.records.records import KEY, START, Records
from logitd.sources.kafka.records.varints import write_zigzag

_FORMAT = DefaultRecordBatchBuilder
_OVERHEAD = 20  # at most, of a record beside its key and its value
_LENGTH_ROOM = 5  # for a record's length, which is known only once the rest is written


class Replies(NamedTuple):
    """Reply i has the key of the record `indices[i]`, and the value `data[starts[i]:ends[i]]`."""

    asked: Records
    indices: Array
    data: Array
    starts: Array
    ends: Array

    def part(self, chosen: slice | Array) -> "Replies":
        return self._replace(indices=self.indices[chosen], starts=self.starts[chosen], ends=self.ends[chosen])

    def batch(self, terms: BatchTerms) -> tuple[bytes, int]:
        """A batch of the first few, and how many it holds."""
        keys, key_limits = (self.asked.columns[row][self.indices] for row in (KEY, START))
        sizes = np.cumsum(key_limits - keys + self.ends - self.starts + _OVERHEAD)
        count = max(1, int(sizes.searchsorted(terms.most_bytes - _FORMAT.HEADER_STRUCT.size)))
        batch = np.empty(_FORMAT.HEADER_STRUCT.size + sizes[count - 1], np.uint8)
        size = _write_records(
            batch,
            _FORMAT.HEADER_STRUCT.size,
            self.asked.data,
            keys[:count],
            self.data,
            self.starts,
            self.ends,
        )
        _write_header(batch[:size].data, count, terms)
        return batch[:size].tobytes(), count


def _write_header(batch: memoryview, count: int, terms: BatchTerms) -> None:
    now = int(time.time() * 1000)
    # The base offset, the length, the leader's epoch, the format, the checksum, the attributes and the last offset.
    layout = 0, len(batch) - _FORMAT.AFTER_LEN_OFFSET, -1, 2, 0, 0, count - 1
    producer = terms.producer_id, terms.producer_epoch, terms.sequence
    _FORMAT.HEADER_STRUCT.pack_into(batch, 0, *layout, now, now, *producer, count)
    struct.pack_into(">I", batch, _FORMAT.CRC_OFFSET, crc32c(batch[_FORMAT.ATTRIBUTES_OFFSET :]))


@kernel
def _write_records(
    batch: Array, size: int, asked: Array, keys: Array, data: Array, starts: Array, ends: Array
) -> int:
    """Returns the batch's size. A key is copied with its length, which also tells a null one."""
    for index in range(len(keys)):
        key_size = field_span(asked, keys[index], len(asked))[1] - keys[index]
        value_size = ends[index] - starts[index]
        body = size + _LENGTH_ROOM
        batch[at(body)] = batch[at(body + 1)] = 0  # no attributes, and the batch's own time
        position = write_zigzag(batch, body + 2, index)
        copy_bytes(batch, position, asked, keys[index], key_size)
        position = write_zigzag(batch, position + key_size, value_size)
        copy_bytes(batch, position, data, starts[index], value_size)
        batch[at(position + value_size)] = 0  # no headers
        length = position + value_size + 1 - body
        size = write_zigzag(batch, size, length)
        copy_bytes(batch, size, batch, body, length)
        size += length
    return size
