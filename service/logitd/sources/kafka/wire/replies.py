"""Decoding a response without copying its records. Without this, a run from Kafka takes about 5% longer."""

import functools
import types
from collections.abc import Callable
from typing import Any

from kafka.protocol.api_header import ResponseClassRegistry
from kafka.protocol.consumer import FetchResponse

_UUID_BYTES = 16


def decode(request: Any, reply: memoryview) -> Any:
    """The response to `request`, from the bytes after the correlation id."""
    version = request.API_VERSION
    kind = ResponseClassRegistry.get_response_class(request.header)
    if kind.flexible_version_q(version):
        reply = reply[1:]  # the header's count of tagged fields, of which Kafka defines none
    if kind.API_KEY == FetchResponse.API_KEY:
        return _fetch_decoder(version)(reply, 0)[0]
    return kind.decode(reply)


@functools.cache
def _fetch_decoder(version: int) -> Callable[[memoryview, int], tuple[Any, int]]:
    """Our own instance of the library's generated decoder, in which `bytes` leaves long views as they are."""
    flexible = FetchResponse.flexible_version_q(version)
    generated = FetchResponse._struct.compiled_decode_from(version, flexible, flexible, FetchResponse)
    names = {**generated.__globals__, "bytes": lambda view: view if len(view) > _UUID_BYTES else bytes(view)}
    return types.FunctionType(generated.__code__, names)
