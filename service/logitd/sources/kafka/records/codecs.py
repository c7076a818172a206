"""Decompression into a buffer of ours, which bounds it whatever the input claims."""

import threading
from collections.abc import Callable
from typing import Any

import cramjam
import zstandard
from isal import isal_zlib

_XERIAL = b"\x82SNAPPY\x00"
_XERIAL_HEADER = 16
_GZIP_FRAMING = 31
_FAILURES: Any = (KeyError, ValueError, cramjam.DecompressionError, zstandard.ZstdError, isal_zlib.error)
_of_this_thread = threading.local()


def decompress(codec: int, compressed: memoryview, buffer: memoryview) -> int | None:
    """Decompress into `buffer`, and return the size; None if the data is damaged or fills the buffer."""
    try:
        size = _CODECS[codec](compressed, buffer)
    except _FAILURES:
        return None
    return size if size < len(buffer) else None


def _copy(compressed: bytes | memoryview, buffer: memoryview) -> int:
    buffer[: len(compressed)] = compressed
    return len(compressed)


def _gzip(compressed: bytes | memoryview, buffer: memoryview) -> int:
    size = 0
    while compressed and size < len(buffer):
        member = isal_zlib.decompressobj(_GZIP_FRAMING)
        size += _copy(member.decompress(compressed, len(buffer) - size), buffer[size:])
        compressed = member.unused_data
    return size


def _snappy(compressed: memoryview, buffer: memoryview) -> int:
    """librdkafka writes one raw block; other producers write xerial's framing."""
    if compressed[: len(_XERIAL)] != _XERIAL:
        return int(cramjam.snappy.decompress_raw_into(compressed, buffer))
    size = 0
    start = _XERIAL_HEADER
    while start < len(compressed):
        end = start + 4 + int.from_bytes(compressed[start : start + 4])
        size += cramjam.snappy.decompress_raw_into(compressed[start + 4 : end], buffer[size:])
        start = end
    return size


def _zstd(compressed: memoryview, buffer: memoryview) -> int:
    if not hasattr(_of_this_thread, "zstd"):
        _of_this_thread.zstd = zstandard.ZstdDecompressor()
    return int(_of_this_thread.zstd.stream_reader(compressed, read_across_frames=True).readinto(buffer))


_CODECS: dict[int, Callable[[memoryview, memoryview], int]] = {
    0: _copy,
    1: _gzip,
    2: _snappy,
    3: cramjam.lz4.decompress_into,
    4: _zstd,
}
