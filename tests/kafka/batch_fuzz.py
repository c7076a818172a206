"""Damaged record batches, with their checksums made right again so that the damage reaches the parser.

`NUMBA_BOUNDSCHECK=1 python -m tests.kafka.batch_fuzz COUNT [SEED]` runs that many.
"""

import random
import sys

import crc32c
import numpy as np
from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecordBatchBuilder

from logitd.sources.kafka.errors import DataLoss
from logitd.sources.kafka.records.batches import scan
from logitd.sources.kafka.records.records import END, OFFSET, START
from logitd.sources.kafka.records.runs import runs


def batch(records, first=0, codec=0, gap=1):
    """By kafka-python, from (key, value, headers)."""
    builder = DefaultRecordBatchBuilder(2, codec, False, -1, -1, -1, 2**30)
    for number, record in enumerate(records):
        builder.append(number * gap, 10**12 + number * 10**10, *record)
    return first.to_bytes(8) + builder.build()[8:]


def resealed(encoded):
    length, checksum = (len(encoded) - 12).to_bytes(4), crc32c.crc32c(encoded[21:]).to_bytes(4)
    return encoded[:8] + length + encoded[12:17] + checksum + encoded[21:]


def ours(encoded, wanted=0):
    data = np.frombuffer(bytearray(encoded), np.uint8)
    for records, _, _ in runs(0, data, scan(data), wanted, strip_frame=False):
        for index, (offset, start, end) in enumerate(records.columns[[OFFSET, START, END]].T.tolist()):
            whole = records.record(index)
            assert records.data[start:end].tobytes() == (whole.value or b"")
            yield offset, *whole


def theirs(encoded):
    return [(r.offset, r.key, r.value, r.headers) for each in MemoryRecords(encoded) for r in each]


def fuzz(count, seed):
    """How many were read, and how many refused. What we read must be what kafka-python reads."""
    chance, refused = random.Random(seed), 0
    records = [(b"key", b"value " * 9, [("name", b"x")]), (None, None, []), (b"", b"v" * 130, [])]
    sound = [batch(records, codec=codec) for codec in (0, 0, 0, 0, 0, 0, 1, 2, 3, 4)]
    for _ in range(count):
        damaged = bytearray(chance.choice(sound))
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(21, len(damaged))
            damaged[at : at + chance.choice([0, 1, 1, 1, 3])] = chance.choice(
                [b"\xff", b"\1", chance.randbytes(1)]
            )
        encoded = resealed(bytes(damaged))
        try:
            found = list(ours(encoded))
        except DataLoss:
            refused += 1
            continue
        try:
            expected = theirs(encoded) if found else []
        except Exception:  # it is stricter about header names, and about a compressed stream's trailer
            continue
        assert found == expected, encoded.hex()
    return count - refused, refused


if __name__ == "__main__":
    print("read {}, refused {}".format(*fuzz(int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0)))
