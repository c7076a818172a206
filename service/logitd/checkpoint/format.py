"""The checkpoint file. Every version keeps its first line and its last four bytes.

logitd checkpoint 1\\n | the header as JSON\\n | the arrays' names as JSON\\n | each array as .npy | CRC-32C
"""

import io
import json
import re
from typing import BinaryIO

import numpy as np
from crc32c import crc32c

from logitd.checkpoint.contents import Checkpoint, Header
from logitd.faults import Refusal

VERSION = 1
_CHUNK = 2**21


class Damaged(Exception):
    """The bytes are not what was written."""


def write(checkpoint: Checkpoint, file: BinaryIO) -> None:
    checksum = 0

    def put(piece: bytes | memoryview) -> None:
        nonlocal checksum
        for chunk in (piece[start : start + _CHUNK] for start in range(0, len(piece), _CHUNK)):
            checksum = crc32c(chunk, checksum)
            file.write(chunk)

    put(f"logitd checkpoint {VERSION}\n{checkpoint.header.model_dump_json()}\n".encode())
    put(f"{json.dumps(list(checkpoint.state))}\n".encode())
    for array in checkpoint.state.values():
        preamble = io.BytesIO()
        np.lib.format.write_array_header_1_0(preamble, np.lib.format.header_data_from_array_1_0(array))
        put(preamble.getvalue())
        put(array.view(np.uint8).data)
    file.write(checksum.to_bytes(4, "little"))


def read(file: BinaryIO) -> Checkpoint:
    _verify(file)
    header = read_header(file)
    return Checkpoint(
        header, {name: np.load(file, allow_pickle=False) for name in json.loads(file.readline())}
    )


def read_header(file: BinaryIO) -> Header:
    """Quick, since it leaves the checksum unchecked."""
    first_line = re.fullmatch(rb"logitd checkpoint (\d+)\n", file.readline(64))
    if first_line and int(first_line[1]) > VERSION:
        raise Refusal(
            f"the checkpoint has format {int(first_line[1])}, and this logitd reads up to {VERSION}: "
            "upgrade logitd, or give another --state-dir"
        )
    try:
        return Header.model_validate_json(file.readline() if first_line else b"")
    except ValueError:
        raise Damaged("it has no readable header") from None


def _verify(file: BinaryIO) -> None:
    checksum, left = 0, file.seek(0, io.SEEK_END) - 4
    file.seek(0)
    while left > 0 and (chunk := file.read(min(left, _CHUNK))):
        checksum, left = crc32c(chunk, checksum), left - len(chunk)
    if file.read() != checksum.to_bytes(4, "little"):
        raise Damaged("its checksum is wrong")
    file.seek(0)
