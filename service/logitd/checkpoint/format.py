"""The checkpoint file. Every version keeps its first line and its last four bytes.

logitd checkpoint 2\\n | the header as JSON\\n | the arrays' names as JSON\\n | each array as .npy | CRC-32C
"""

import io
import json
import math
import re
from collections import deque
from collections.abc import Iterator, Mapping
from enum import Enum, auto
from tokenize import TokenError
from typing import Any, BinaryIO

import numpy as np
from crc32c import crc32c

from logitd.checkpoint import schema
from logitd.checkpoint.compressed import BLOCK_BYTES, CompressedArray
from logitd.checkpoint.contents import Checkpoint, Header
from logitd.compiled.jit import Array
from logitd.faults import Refusal

VERSION = 2
_CHUNK = 2**21  # bytes
_CHUNK_VALUES = 2**18
COMPRESSED_FROM = 2**20  # values
_INTACT = 0x48674BC7  # the CRC-32C of any bytes followed by their own CRC-32C


class Keep(Enum):
    """How a reader wants an array."""

    PLAIN = auto()
    COMPRESSED = auto()  # if it is large


Wanted = Mapping[str, Keep]
EVERYTHING: Wanted = dict.fromkeys(schema.TYPES, Keep.PLAIN)


class Damaged(Exception):
    """The bytes are not what was written."""


def write(checkpoint: Checkpoint, file: BinaryIO) -> None:
    """Arrays are converted to the schema's types a chunk at a time, so this takes little memory."""
    checksum = 0

    def put(piece: bytes | memoryview) -> None:
        nonlocal checksum
        checksum = crc32c(piece, checksum)
        file.write(piece)

    put(f"logitd checkpoint {VERSION}\n{checkpoint.header.model_dump_json()}\n".encode())
    put(f"{json.dumps(list(checkpoint.arrays))}\n".encode())
    for name, array in checkpoint.arrays.items():
        kind = np.dtype(schema.TYPES[name])
        preamble = io.BytesIO()
        np.lib.format.write_array_header_1_0(
            preamble, {"descr": kind.str, "fortran_order": False, "shape": array.shape}
        )
        put(preamble.getvalue())
        for start in range(0, len(array), _CHUNK_VALUES):
            put(_bytes_of(np.ascontiguousarray(array[start : start + _CHUNK_VALUES], kind)))
    file.write(checksum.to_bytes(4, "little"))


def read(file: BinaryIO, wanted: Wanted = EVERYTHING) -> Checkpoint:
    """Verify the whole file in one pass from start to end, and keep only the wanted arrays."""
    stream = _Checksummed(file)
    try:
        version, header = _read_start(stream)
        names = json.loads(stream.readline())
        found = {
            name: _read_array(stream, Keep.PLAIN if version == 1 else wanted.get(name)) for name in names
        }
    except (Refusal, Damaged, ValueError, TypeError, SyntaxError, TokenError, MemoryError):
        stream.verify()  # whatever went wrong, damage is the cause if there is any
        raise
    stream.verify()
    arrays = {name: array for name, array in found.items() if array is not None}
    if version == 1:
        from logitd.checkpoint.migration import from_format_1

        arrays = from_format_1(header, arrays).arrays
    return Checkpoint(header, {name: array for name, array in arrays.items() if name in wanted})


def read_header(file: BinaryIO) -> Header:
    """Quick, since it leaves the checksum unchecked."""
    return _read_start(_Checksummed(file))[1]


class _Checksummed:
    """Reads a file, and keeps the checksum of all that it has read."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self._checksum = 0

    def read(self, size: int) -> bytes:
        return self._counted(self._file.read(size))

    def readline(self, limit: int = -1) -> bytes:
        return self._counted(self._file.readline(limit))

    def fill(self, room: memoryview) -> None:
        while room:
            if not (count := self._file.readinto(room[:_CHUNK])):
                raise Damaged("it is cut off")
            self._checksum = crc32c(room[:count], self._checksum)
            room = room[count:]

    def blocks(self, size: int, block_size: int) -> Iterator[memoryview]:
        """The next `size` bytes. Each block is overwritten by the next."""
        room = memoryview(bytearray(min(size, block_size)))
        for start in range(0, size, block_size):
            self.fill(room[: size - start])
            yield room[: size - start]

    def verify(self) -> None:
        """Read to the end, and raise Damaged unless the checksum there is right."""
        while self.read(_CHUNK):
            pass
        if self._checksum != _INTACT:
            raise Damaged("its checksum is wrong") from None

    def _counted(self, data: bytes) -> bytes:
        self._checksum = crc32c(data, self._checksum)
        return data


def _read_start(stream: _Checksummed) -> tuple[int, Header]:
    first_line = re.fullmatch(rb"logitd checkpoint (\d+)\n", stream.readline(64))
    version = int(first_line[1]) if first_line else 0
    if version > VERSION:
        raise Refusal(
            f"the checkpoint has format {version}, and this logitd reads up to {VERSION}: "
            "upgrade logitd, or give another --state-dir"
        )
    try:
        return version, Header.model_validate_json(stream.readline() if version else b"")
    except ValueError:
        raise Damaged("it has no readable header") from None


def _read_array(stream: Any, keep: Keep | None) -> Any:
    np.lib.format.read_magic(stream)
    shape, _, kind = np.lib.format.read_array_header_1_0(stream)
    if kind.hasobject:
        raise Damaged("it holds Python objects")
    length = math.prod(shape)
    if keep is None:
        deque(stream.blocks(length * kind.itemsize, _CHUNK), maxlen=0)
        return None
    if keep is Keep.COMPRESSED and length >= COMPRESSED_FROM:
        return CompressedArray(stream.blocks(length * kind.itemsize, BLOCK_BYTES), kind, length)
    array = np.empty(shape, kind)
    stream.fill(_bytes_of(array))
    return array


def _bytes_of(array: Array) -> memoryview:
    return array.reshape(-1).view(np.uint8).data
