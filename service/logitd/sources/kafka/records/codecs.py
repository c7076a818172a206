"""Decompression into a buffer of ours, which bounds it whatever the input claims."""

import threading
from collections.abc import Callable
from typing import Any

import cramjam
import zstandard
from isal import isal_zlib

_XERIAL, _XERIAL_HEADER = b"\x82SNAPPY\x00", 16
_GZIP_FRAMING = 31
_FAILURES: Any = (KeyError, ValueError, cramjam.DecompressionError, zstandard.ZstdError, isal_zlib.error)
_of_this_thread = threading.local()


def inflate(codec: int, packed: memoryview, room: memoryview) -> int | None:
    """The bytes written; None if they leave no room to spare, or are damaged."""
    try:
        size = _CODECS[codec](packed, room)
    except _FAILURES:
        return None
    return size if size < len(room) else None


def _copy(packed: bytes | memoryview, room: memoryview) -> int:
    room[: len(packed)] = packed
    return len(packed)


def _gzip(packed: bytes | memoryview, room: memoryview) -> int:
    size = 0
    while packed and size < len(room):
        member = isal_zlib.decompressobj(_GZIP_FRAMING)
        size += _copy(member.decompress(packed, len(room) - size), room[size:])
        packed = member.unused_data
    return size


def _snappy(packed: memoryview, room: memoryview) -> int:
    """librdkafka writes one raw block; other producers write xerial's framing."""
    if packed[: len(_XERIAL)] != _XERIAL:
        return int(cramjam.snappy.decompress_raw_into(packed, room))
    size = 0
    start = _XERIAL_HEADER
    while start < len(packed):
        end = start + 4 + int.from_bytes(packed[start : start + 4])
        size += cramjam.snappy.decompress_raw_into(packed[start + 4 : end], room[size:])
        start = end
    return size


def _zstd(packed: memoryview, room: memoryview) -> int:
    if not hasattr(_of_this_thread, "zstd"):
        _of_this_thread.zstd = zstandard.ZstdDecompressor()
    return int(_of_this_thread.zstd.stream_reader(packed, read_across_frames=True).readinto(room))


_CODECS: dict[int, Callable[[memoryview, memoryview], int]] = {
    0: _copy,
    1: _gzip,
    2: _snappy,
    3: cramjam.lz4.decompress_into,
    4: _zstd,
}
